//! One-sided communication.
//!
//! An origin reaches each target of a [`Window`] by the best of three routes:
//!
//! - **Mapped.** The memory comes from the target's shared [`heap`], and the origin loads and stores itself.
//! - **Cross-memory attach**, for a neighbour's private memory. A short operation first goes to the target as an
//!   *errand*, a message that the origin takes back if the target is not polling.
//! - **Messages**, which work over any transport and are carried out by the target's progress loop.
//!
//! A window on a GPU has [its own](device) mapped route. All obey the one lock and the one gate
//! in the target's control block, so they can be mixed freely.
//! On a fast network, contiguous puts and gets, which need no gate, go by [`rdma`] in place of messages.

mod access;
mod create;
mod cross;
mod device;
mod epochs;
mod exposure;
mod heap;
mod locking;
mod messages;
mod operation;
mod rdma;
mod regions;
mod shared;
mod short_cut;
#[cfg(test)]
mod tests;
mod update;
mod window;

pub use access::{Finish, Remote};
pub use create::Storage;
pub(crate) use epochs::{Epochs, POSTED};
pub use heap::Extents;
pub(crate) use heap::Heap;
pub use locking::Reach;
pub(crate) use messages::{Dispatcher, FIRST_KIND};
pub use shared::lock::LockKind;
pub use window::{Flavor, Part, Window};
