//! Sessions.

use crate::handle::object;
use crate::prelude::*;

pub struct Session {
    pub errhandler: HandlerSlot,
    pub send_buffer: SendBufferSlot,
}

object!(Session);
