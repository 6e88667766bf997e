//! What MPI does, apart from any language or ABI.
//!
//! An [`Engine`] is a value with no global state, so tests run thousands of them in one process. Operations of
//! several steps are futures, which [`Engine::block_on`] and [`Engine::spawn`] drive from the progress loop.

pub mod coll;
pub mod comm;
mod directory;
mod dynamic;
mod engine;
mod error;
mod fabric;
mod hangs;
pub mod io;
pub mod monitor;
mod network;
pub mod p2p;
mod progress;
mod request;
pub mod rma;
#[cfg(test)]
mod scale;
#[doc(hidden)]
pub mod sim;
mod tools;

pub use comm::{Comm, Context, Group};
pub use directory::NodeId;
pub use engine::{Engine, abort};
pub use error::{Error, ErrorClass, Result};
pub use hangs::OutsideWork;
pub use p2p::{ANY_SOURCE, ANY_TAG, Channel, MAX_TAG, Message, Mode, PROC_NULL, ROOT, SendBuffer};
pub use p2p::{Notice, Occurrence, event_clock};
pub use progress::{BiasedLock, Pending, Runner};
pub use request::{Completion, Request, Status};
pub use tools::survey;
pub use volley_bootstrap::{JobId, Process};
