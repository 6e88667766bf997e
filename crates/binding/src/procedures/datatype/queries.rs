//! A datatype's size, bounds and name.

use crate::prelude::*;

pub fn type_size(datatype: &Datatype, size: Out<usize>) -> Result {
    size.set_or_undefined(datatype.map.size())
}
pub use self::type_size as type_size_x;

pub fn type_get_extent(datatype: &Datatype, lb: Out<isize>, extent: Out<isize>) -> Result {
    lb.set(datatype.map.lb())?;
    extent.set(datatype.map.extent())
}
pub use self::type_get_extent as type_get_extent_x;

pub fn type_get_true_extent(datatype: &Datatype, true_lb: Out<isize>, true_extent: Out<isize>) -> Result {
    true_lb.set(datatype.map.true_lb())?;
    true_extent.set(datatype.map.true_extent())
}
pub use self::type_get_true_extent as type_get_true_extent_x;

pub fn type_get_name(datatype: Option<&Datatype>, type_name: Text, resultlen: Out<usize>) -> Result {
    let name = datatype.map_or_else(|| Datatype::NULL.to_string().into(), |datatype| datatype.name.get());
    resultlen.set(type_name.set(name)?)
}

pub fn type_set_name(datatype: &Datatype, type_name: &[u8]) -> Result {
    datatype.name.set(type_name);
    Ok(())
}

pub fn type_extent(datatype: &Datatype, extent: Out<isize>) -> Result {
    extent.set(datatype.map.extent())
}

pub fn type_lb(datatype: &Datatype, displacement: Out<isize>) -> Result {
    displacement.set(datatype.map.lb())
}

pub fn type_ub(datatype: &Datatype, displacement: Out<isize>) -> Result {
    displacement.set(datatype.map.lb() + datatype.map.extent())
}
