//! Committing, duplicating and freeing datatypes.

use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::Constructor;

use crate::prelude::*;

/// A type is compiled when it is built, so this only permits its use.
pub fn type_commit(datatype: InOut<Handle>) -> Result {
    datatype.read::<&Datatype>()?.committed.store(true, Relaxed);
    Ok(())
}

pub fn type_dup(oldtype: Handle, newtype: Out<Handle>) -> Result {
    let old = oldtype.get::<Datatype>()?;
    let map = volley_datatype::Datatype::new(Constructor::Dup { old: old.map.clone() })?;
    newtype.create::<Datatype>(Datatype::new(map, old.committed.load(Relaxed)))?;
    Attributes::copy::<Datatype>(oldtype, &newtype)
}

/// Operations in progress, and the types built on this one, hold their own references to what they need.
pub fn type_free(datatype: InOut<Handle>) -> Result {
    if let Some(Constructor::Fortran(kind)) = datatype.read::<&Datatype>()?.map.constructor() {
        return Err(error!(ERR_TYPE, "the datatype of the {kind} is predefined, so it cannot be freed"));
    }
    datatype.free_with_attributes::<Datatype>().map(drop)
}
