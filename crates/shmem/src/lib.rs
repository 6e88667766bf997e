//! OpenSHMEM 1.5 on the engine's windows and collectives.
//!
//! The public routines are generated C (`api/`). Each passes a description of itself, a [`call::Call`], to one of the
//! `volley_shmem_*` functions here, which work by size and kind of element. Those trust the program's own buffers as
//! far as the specification lets them, and check everything that is symmetric.
//!
//! Two windows, locked for good, hold the symmetric memory: the heap and the executable's image. A neighbour's heap
//! is mapped, and is reached by plain loads, stores and atomics without its window.

mod access;
mod atomic;
mod call;
mod collective;
mod environment;
mod heap;
mod image;
mod lifetime;
mod lock;
mod pe;
mod routes;
mod strided;
mod team;
mod watch;

/// Locks a mutex. A panic ends the process, so none is ever poisoned.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
