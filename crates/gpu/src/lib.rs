//! Recognises, copies and reduces CUDA memory.
//!
//! [`locate`] gives a buffer its [`Device`](volley_datatype::Device), after which the copy engine moves its data like
//! any other. This crate uses the driver only once the program has loaded it, and works only in contexts that hold
//! the program's memory. Its state belongs to the process, as the driver's does.

mod context;
mod conveyor;
mod detour;
mod driver;
mod ipc;
mod launch;
mod loader;
mod locate;
mod pool;
mod ptx;
mod resident;
mod sweeper;

pub use context::{Gpu, Mark};
pub use driver::on_failure;
pub use ipc::Offer;
pub use launch::Reducer;
pub use loader::{disable, is_possible, is_supported};
pub use locate::{is_on_device, locate, locate_runs};
pub use resident::{Direct, direct};
pub use sweeper::release_all;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
