//! Lets one function serve the blocking, nonblocking and persistent procedure of an operation.

use super::{Out, StatusRef};
use crate::error::Result;
use crate::handle::Handle;
use crate::objects::{Info, Outcome};
use crate::runtime;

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

impl Launch {
    /// Waits for an operation that has started, or gives the caller its request. It must have no persistent form.
    pub fn finish(self, started: volley_engine::Request) -> Result {
        match self {
            Self::Blocking { status } => Outcome::from(runtime::engine().wait(started)?).deliver(status),
            Self::Nonblocking { request } => request.transient(started),
            Self::Persistent { .. } => unreachable!("a persistent operation does not start when it is made"),
        }
    }
}
