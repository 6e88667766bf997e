//! The standard's collective operations, and where each goes for its algorithm.
//!
//! The most frequent ones take a short cut to the desk of a communicator that is a single team. Their other paths are
//! boxed, which keeps the futures small.

mod movement;
mod reductions;

pub use movement::{Allgather, Alltoall, Barrier, Bcast, Gather, NeighborExchange, Scatter};
pub use reductions::{Allreduce, Reduce, ReduceScatter, Scan};

/// Builds a future out of line, so that its size does not count towards the caller's stack frame.
#[inline(never)]
fn boxed<F: Future>(make: impl FnOnce() -> F) -> std::pin::Pin<Box<F>> {
    Box::pin(make())
}
