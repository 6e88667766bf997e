//! Decoding a datatype into the arguments of its constructor.

use volley_datatype::{Constructor, Datatype as Map, Distribution, FortranKind, Lengths, Order, Unit};

use crate::consts::Combiner;
use crate::prelude::*;

/// A constructor's arguments, sorted into the arrays of `MPI_Type_get_contents`.
struct Contents<'a> {
    combiner: Combiner,
    /// The large-count constructors report every count and displacement in `large_counts`.
    is_large: bool,
    integers: Vec<i64>,
    addresses: Vec<i64>,
    large_counts: Vec<i64>,
    datatypes: &'a [Map],
}

impl<'a> Contents<'a> {
    fn of(map: &'a Map, form: Form) -> Result<Self> {
        let mut contents = Self {
            combiner: Combiner::Named,
            is_large: map.has_large_counts(),
            integers: Vec::new(),
            addresses: Vec::new(),
            large_counts: Vec::new(),
            datatypes: &[],
        };
        ensure!(form.is_large() || !contents.is_large, ERR_TYPE, "the datatype was made by a large-count constructor";
            "decode it with MPI_Type_get_envelope_c and MPI_Type_get_contents_c");
        if let Some(constructor) = map.constructor() {
            contents.combiner = contents.add(constructor, form);
            contents.datatypes = constructor.datatypes();
        }
        Ok(contents)
    }

    /// Adds numbers that the plain constructor takes as `MPI_Aint` if they are in bytes, and otherwise as `int`.
    fn amounts(&mut self, unit: Unit, amounts: impl IntoIterator<Item = i64>) {
        match unit {
            _ if self.is_large => self.large_counts.extend(amounts),
            Unit::Bytes => self.addresses.extend(amounts),
            Unit::Extents => self.integers.extend(amounts),
        }
    }

    fn counts(&mut self, counts: impl IntoIterator<Item = i64>) {
        self.amounts(Unit::Extents, counts);
    }

    fn blocks(&mut self, lengths: &[i64], displacements: &[i64], unit: Unit) {
        self.counts([displacements.len() as i64]);
        self.counts(lengths.iter().copied());
        self.amounts(unit, displacements.iter().copied());
    }

    fn order(&mut self, order: Order, form: Form) {
        let order = if order == Order::C { consts::ORDER_C } else { consts::ORDER_FORTRAN };
        self.integers.push(form.export(Kind::Order, order));
    }

    fn add(&mut self, constructor: &Constructor, form: Form) -> Combiner {
        let by_unit = |unit, in_extents, in_bytes| if unit == Unit::Bytes { in_bytes } else { in_extents };
        match *constructor {
            Constructor::Dup { .. } => Combiner::Dup,
            Constructor::Contiguous { count, .. } => {
                self.counts([count]);
                Combiner::Contiguous
            }
            Constructor::Vector { count, length, stride, unit, .. } => {
                self.counts([count, length]);
                self.amounts(unit, [stride]);
                by_unit(unit, Combiner::Vector, Combiner::Hvector)
            }
            Constructor::Indexed { lengths: Lengths::Each(ref lengths), ref displacements, unit, .. } => {
                self.blocks(lengths, displacements, unit);
                by_unit(unit, Combiner::Indexed, Combiner::Hindexed)
            }
            Constructor::Indexed { lengths: Lengths::Same(length), ref displacements, unit, .. } => {
                self.blocks(&[length], displacements, unit);
                by_unit(unit, Combiner::IndexedBlock, Combiner::HindexedBlock)
            }
            Constructor::Struct { ref lengths, ref displacements, .. } => {
                self.blocks(lengths, displacements, Unit::Bytes);
                Combiner::Struct
            }
            Constructor::Resized { lb, extent, .. } => {
                self.amounts(Unit::Bytes, [lb, extent]);
                Combiner::Resized
            }
            Constructor::Subarray { ref dimensions, order, .. } => {
                self.integers.push(dimensions.len() as i64);
                self.counts(dimensions.iter().map(|dimension| dimension.size));
                self.counts(dimensions.iter().map(|dimension| dimension.length));
                self.counts(dimensions.iter().map(|dimension| dimension.start));
                self.order(order, form);
                Combiner::Subarray
            }
            Constructor::Darray { processes, rank, ref dimensions, order, .. } => {
                let default_block = form.export(Kind::Darg, consts::DISTRIBUTE_DFLT_DARG);
                self.integers.extend([processes, rank, dimensions.len() as i64]);
                self.counts(dimensions.iter().map(|dimension| dimension.size));
                self.integers.extend(dimensions.iter().map(|dimension| export(dimension.distribution, form)));
                self.integers.extend(dimensions.iter().map(|dimension| dimension.block.unwrap_or(default_block)));
                self.integers.extend(dimensions.iter().map(|dimension| dimension.processes));
                self.order(order, form);
                Combiner::Darray
            }
            Constructor::Fortran(kind) => {
                let (combiner, digits): (_, &[_]) = match kind {
                    FortranKind::Integer { range } => (Combiner::F90Integer, &[Some(range)]),
                    FortranKind::Real { precision, range } => (Combiner::F90Real, &[precision, range]),
                    FortranKind::Complex { precision, range } => (Combiner::F90Complex, &[precision, range]),
                };
                self.integers.extend(digits.iter().map(|digits| i64::from(digits.unwrap_or(consts::UNDEFINED))));
                combiner
            }
        }
    }
}

fn export(distribution: Distribution, form: Form) -> Word {
    let constant = match distribution {
        Distribution::None => consts::DISTRIBUTE_NONE,
        Distribution::Block => consts::DISTRIBUTE_BLOCK,
        Distribution::Cyclic => consts::DISTRIBUTE_CYCLIC,
    };
    form.export(Kind::Distribution, constant)
}

pub fn type_get_envelope(
    form: Form,
    datatype: &Datatype,
    num_integers: Out<usize>,
    num_addresses: Out<usize>,
    num_large_counts: Later<Out<usize>>,
    num_datatypes: Out<usize>,
    combiner: Out<Combiner>,
) -> Result {
    let contents = Contents::of(&datatype.map, form)?;
    if form.is_large() {
        num_large_counts.get()?.set(contents.large_counts.len())?;
    }
    num_integers.set(contents.integers.len())?;
    num_addresses.set(contents.addresses.len())?;
    num_datatypes.set(contents.datatypes.len())?;
    combiner.set(contents.combiner)
}

pub fn type_get_contents(
    form: Form,
    datatype: &Datatype,
    array_of_integers: Array<i64>,
    array_of_addresses: Array<i64>,
    array_of_large_counts: Array<i64>,
    array_of_datatypes: Array<Handle>,
) -> Result {
    let Contents { combiner, integers, addresses, large_counts, datatypes, .. } = Contents::of(&datatype.map, form)?;
    ensure!(combiner != Combiner::Named, ERR_TYPE, "a named datatype has no contents";
        "check for MPI_COMBINER_NAMED with MPI_Type_get_envelope first");
    let numbers =
        [(array_of_integers, integers), (array_of_addresses, addresses), (array_of_large_counts, large_counts)];
    numbers.iter().try_for_each(|(array, values)| require_room(array, values.len()))?;
    require_room(&array_of_datatypes, datatypes.len())?;
    numbers.into_iter().try_for_each(|(array, values)| array.write(values))?;
    datatypes.iter().enumerate().try_for_each(|(index, map)| array_of_datatypes.set(index, Datatype::handle_to(map)?))
}

fn require_room<T>(array: &Array<T>, needed: usize) -> Result {
    ensure!(array.len() >= needed, ERR_ARG, "{} has room for {}, but needs {needed}", array.arg().name(), array.len();
        "size the arrays with MPI_Type_get_envelope");
    Ok(())
}
