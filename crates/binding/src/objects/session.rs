//! Sessions.

use crate::handle::object;
use crate::prelude::*;

pub struct Session {
    pub errhandler: HandlerSlot,
}

object!(Session);
