//! Lets one function serve the blocking, nonblocking and persistent procedure of an operation.

use super::{Out, StatusRef};
use crate::handle::Handle;
use crate::objects::Info;

/// Which of them was called, with the arguments in which they differ.
pub enum Launch {
    /// `status` is ignored where the procedure has none.
    Blocking {
        status: StatusRef,
    },
    Nonblocking {
        request: Out<Handle>,
    },
    Persistent {
        request: Out<Handle>,
        info: Option<&'static Info>,
    },
}
