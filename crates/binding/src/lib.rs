//! What MPI calls mean, for every ABI and language: argument checks, handles, error handlers and callbacks.
//!
//! `procedures` holds one hand-written function for each MPI procedure. The build finds them, and generates from
//! the procedure table the entry points that convert the caller's arguments to the types that each function asks
//! for (`args`). A face describes its layouts and constants by implementing [`Abi`].

mod abi;
mod args;
mod codes;
pub mod consts;
mod entry;
mod error;
mod fortran;
mod handle;
mod loaded;
mod objects;
mod prelude;
mod procedures;
mod report;
pub mod runtime;
mod table;

// `crates/models` compiles `table.rs` with loom's types in place of these.
use std::sync;

pub use abi::{Abi, CAbi, Limit, Status, Word};
pub use args::Kind;
pub use entry::EntryTable;
pub use fortran::{Sentinel, open_fortran};
pub use handle::Handle;
pub use loaded::{argument_error, load};
pub use runtime::supports_cuda;

/// Locks a mutex. A panic is reported as an MPI error, so a poisoned lock must not spread it to later calls.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
