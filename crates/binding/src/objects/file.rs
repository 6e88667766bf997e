//! Files.

use crate::handle::object;
use crate::prelude::*;

pub struct File {
    pub errhandler: HandlerSlot,
}

object!(File);
