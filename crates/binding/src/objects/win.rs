//! Windows.

use crate::handle::object;
use crate::prelude::*;

pub struct Win {
    pub errhandler: HandlerSlot,
}

object!(Win);
