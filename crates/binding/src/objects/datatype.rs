//! Datatypes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::Predefined;

use crate::handle::object;
use crate::prelude::*;

pub struct Datatype {
    pub map: volley_datatype::Datatype,
    pub committed: AtomicBool,
    pub name: Name,
}

object!(Datatype {
    fn predefined(handle: Handle) -> Option<Self> {
        let name = handle.name()?;
        let predefined = Predefined::ALL.into_iter().find(|predefined| predefined.name() == name)?;
        Some(Self { map: predefined.into(), committed: true.into(), name: Name::new(name) })
    }
});

impl Datatype {
    #[inline(always)]
    pub fn require_committed(&self) -> Result {
        ensure!(self.committed.load(Relaxed), ERR_TYPE, "the datatype is not committed"; "call MPI_Type_commit on it first");
        Ok(())
    }
}
