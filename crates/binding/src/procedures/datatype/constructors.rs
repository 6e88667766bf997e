//! The constructors of derived datatypes.

use volley_datatype::{Constructor, DistributedDimension, Distribution, Lengths, Order, SubarrayDimension, Unit};

use crate::args::{Decode, class};
use crate::prelude::*;

fn create(form: Form, constructor: Constructor, newtype: Out<Handle>) -> Result {
    let map = match form.is_large() {
        true => volley_datatype::Datatype::with_large_counts(constructor),
        false => volley_datatype::Datatype::new(constructor),
    };
    newtype.create::<Datatype>(Datatype::new(map?, false))
}

/// Strides and displacements are in bytes where the procedure declares them as addresses.
fn unit_of(arg: Arg) -> Unit {
    if matches!(arg.kind(), Kind::Extent | Kind::Aint) { Unit::Bytes } else { Unit::Extents }
}

pub fn type_contiguous(form: Form, count: i64, oldtype: &Datatype, newtype: Out<Handle>) -> Result {
    create(form, Constructor::Contiguous { count, old: oldtype.map.clone() }, newtype)
}

pub fn type_vector(
    form: Form,
    count: i64,
    blocklength: i64,
    stride: Arg,
    oldtype: &Datatype,
    newtype: Out<Handle>,
) -> Result {
    let (stride, unit) = (stride.number(), unit_of(stride));
    create(form, Constructor::Vector { count, length: blocklength, stride, unit, old: oldtype.map.clone() }, newtype)
}
pub use self::type_vector as type_create_hvector;

fn indexed(lengths: Lengths, displacements: Array<i64>, oldtype: &Datatype) -> Result<Constructor> {
    let unit = unit_of(displacements.arg());
    Ok(Constructor::Indexed { lengths, displacements: displacements.to_vec()?.into(), unit, old: oldtype.map.clone() })
}

pub fn type_indexed(
    form: Form,
    array_of_blocklengths: Vec<i64>,
    array_of_displacements: Array<i64>,
    oldtype: &Datatype,
    newtype: Out<Handle>,
) -> Result {
    create(form, indexed(Lengths::Each(array_of_blocklengths.into()), array_of_displacements, oldtype)?, newtype)
}
pub use self::type_indexed as type_create_hindexed;

pub fn type_create_indexed_block(
    form: Form,
    blocklength: i64,
    array_of_displacements: Array<i64>,
    oldtype: &Datatype,
    newtype: Out<Handle>,
) -> Result {
    create(form, indexed(Lengths::Same(blocklength), array_of_displacements, oldtype)?, newtype)
}
pub use self::type_create_indexed_block as type_create_hindexed_block;

pub fn type_create_struct(
    form: Form,
    array_of_blocklengths: Vec<i64>,
    array_of_displacements: Vec<i64>,
    array_of_types: Array<Handle>,
    newtype: Out<Handle>,
) -> Result {
    let count = array_of_types.len();
    let (mut lengths, mut displacements, mut types) =
        (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(count));
    // Old programs set the bounds with MPI-1's markers.
    let (mut lb, mut ub) = (None, None);
    for (index, (&length, &at)) in array_of_blocklengths.iter().zip(&array_of_displacements).enumerate() {
        match array_of_types.get(index)? {
            consts::LB | consts::UB if length == 0 => {}
            consts::LB => lb = Some(lb.map_or(at, |lb| at.min(lb))),
            consts::UB => ub = ub.max(Some(at)),
            handle => {
                let datatype = handle.find::<Datatype>();
                types.push(datatype.ok_or_else(|| handle.invalid(Datatype::KIND, "array_of_types"))?.map.clone());
                lengths.push(length);
                displacements.push(at);
            }
        }
    }
    let blocks =
        Constructor::Struct { lengths: lengths.into(), displacements: displacements.into(), types: types.into() };
    if lb.or(ub).is_none() {
        return create(form, blocks, newtype);
    }
    let old = volley_datatype::Datatype::new(blocks)?;
    let (lb, ub) = (lb.unwrap_or(old.lb() as i64), ub.unwrap_or((old.lb() + old.extent()) as i64));
    let extent = ub.checked_sub(lb).ok_or_else(|| error!(ERR_ARG, "MPI_LB and MPI_UB are too far apart"))?;
    create(form, Constructor::Resized { lb, extent, old }, newtype)
}

pub fn type_create_resized(form: Form, oldtype: &Datatype, lb: i64, extent: i64, newtype: Out<Handle>) -> Result {
    create(form, Constructor::Resized { lb, extent, old: oldtype.map.clone() }, newtype)
}

impl From<consts::Order> for Order {
    fn from(order: consts::Order) -> Self {
        if order == consts::Order::C { Self::C } else { Self::Fortran }
    }
}

pub fn type_create_subarray(
    form: Form,
    array_of_sizes: Vec<i64>,
    array_of_subsizes: Vec<i64>,
    array_of_starts: Vec<i64>,
    order: consts::Order,
    oldtype: &Datatype,
    newtype: Out<Handle>,
) -> Result {
    let dimensions = (0..array_of_sizes.len())
        .map(|axis| SubarrayDimension {
            size: array_of_sizes[axis],
            length: array_of_subsizes[axis],
            start: array_of_starts[axis],
        })
        .collect();
    create(form, Constructor::Subarray { dimensions, order: order.into(), old: oldtype.map.clone() }, newtype)
}

/// A distribution's block length, or `None` for `MPI_DISTRIBUTE_DFLT_DARG`.
pub(crate) struct BlockLength(Option<i64>);

impl Decode for BlockLength {
    type Class = class::Number;

    /// Compares in the caller's numbering: the standard ABI's value for the default is a valid length in the others.
    fn decode(arg: Arg) -> Result<Self> {
        let default = arg.form().export(Kind::Darg, consts::DISTRIBUTE_DFLT_DARG);
        Ok(Self(Some(arg.word()).filter(|&length| length != default)))
    }
}

pub fn type_create_darray(
    form: Form,
    size: i64,
    rank: Arg,
    array_of_gsizes: Vec<i64>,
    array_of_distribs: Vec<consts::Distribution>,
    array_of_dargs: Vec<BlockLength>,
    array_of_psizes: Vec<i64>,
    order: consts::Order,
    oldtype: &Datatype,
    newtype: Out<Handle>,
) -> Result {
    let dimension = |axis: usize| DistributedDimension {
        size: array_of_gsizes[axis],
        distribution: match array_of_distribs[axis] {
            consts::Distribution::None => Distribution::None,
            consts::Distribution::Block => Distribution::Block,
            consts::Distribution::Cyclic => Distribution::Cyclic,
        },
        block: array_of_dargs[axis].0,
        processes: array_of_psizes[axis],
    };
    let (dimensions, old) = ((0..array_of_gsizes.len()).map(dimension).collect(), oldtype.map.clone());
    create(
        form,
        Constructor::Darray { processes: size, rank: rank.word(), dimensions, order: order.into(), old },
        newtype,
    )
}

pub use self::{
    type_create_hindexed as type_hindexed, type_create_hvector as type_hvector, type_create_struct as type_struct,
};
