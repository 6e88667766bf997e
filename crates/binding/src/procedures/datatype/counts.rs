//! The size of a message in items or elements. A status itself counts bytes.

use crate::prelude::*;

#[inline(always)]
pub fn get_count(status: Status, datatype: &Datatype, count: Out<Option<u64>>) -> Result {
    let size = datatype.map.size() as u64;
    // An empty message holds no items even of an empty type, and any other holds no whole number of them.
    count.set_or_undefined(status.bytes.is_multiple_of(size).then(|| status.bytes / size.max(1)))
}

pub fn get_elements(status: Status, datatype: &Datatype, count: Out<Option<usize>>) -> Result {
    count.set_or_undefined(datatype.map.elements_in(status.bytes as usize))
}
pub use self::get_elements as get_elements_x;

pub fn status_set_elements(status: StatusRef, datatype: &Datatype, count: usize) -> Result {
    let bytes = datatype.map.size_of_elements(count).filter(|&bytes| i64::try_from(bytes).is_ok());
    let bytes = bytes.ok_or_else(|| error!(ERR_COUNT, "no message of this datatype can hold {count} elements"))?;
    status.set(Status { bytes: bytes as u64, ..status.get()? });
    Ok(())
}
pub use self::status_set_elements as status_set_elements_x;
