//! Communicators.

use crate::handle::object;
use crate::prelude::*;

pub struct Comm {
    pub handle: Handle,
    pub errhandler: HandlerSlot,
    pub name: Name,
}

object!(Comm);

impl Comm {
    /// How many ranks a message can go to.
    #[inline(always)]
    pub fn peers(&self) -> u32 {
        if self.handle == consts::COMM_SELF { 1 } else { runtime::job().size() }
    }

    pub fn is_inter(&self) -> bool {
        false
    }
}
