//! Collective operations. Each function serves the blocking, the nonblocking and the persistent procedure.

mod blocks;
pub(crate) mod everyone;
pub(crate) mod neighbors;
pub(crate) mod ops;
pub(crate) mod reductions;
pub(crate) mod rooted;

use volley_datatype::Buffer;
use volley_engine::coll::Operation;

use crate::prelude::*;

impl Launch {
    #[inline(always)]
    fn collective(self, comm: &Comm, operation: impl Operation) -> Result {
        match self {
            Self::Blocking { .. } => Ok(comm.inner.perform(&operation)?),
            Self::Nonblocking { request } => request.transient(comm.inner.start(operation)?),
            Self::Persistent { request, .. } => {
                let persistent = comm.inner.persist(operation);
                request.persistent(comm.handle, move || Ok(persistent.start()?))
            }
        }
    }
}

impl Root {
    /// As the engine takes it.
    #[inline(always)]
    fn number(self) -> i32 {
        match self {
            Self::Rank(rank) => rank as i32,
            Self::Here => volley_engine::ROOT,
            Self::Null => volley_engine::PROC_NULL,
        }
    }

    #[inline(always)]
    fn is_this_rank(self, comm: &Comm) -> bool {
        if comm.is_inter() { self == Self::Here } else { self == Self::Rank(comm.inner.rank()) }
    }

    /// Whether this rank is among those that the root deals with.
    #[inline(always)]
    fn involves_own_block(self) -> bool {
        matches!(self, Self::Rank(_))
    }
}

/// Checks what a rank sends against what it receives from itself. `None` is `MPI_IN_PLACE`.
#[inline(always)]
fn check_apart(comm: &Comm, one: Option<&Buffer>, other: impl FnOnce() -> Buffer) -> Result {
    match one {
        None => {
            ensure!(!comm.is_inter(), ERR_BUFFER, "MPI_IN_PLACE has no meaning on an intercommunicator";
                "pass separate buffers for sending and receiving");
        }
        Some(one) if !comm.is_inter() => {
            ensure!(!are_aliased(one, &other()), ERR_BUFFER, "the send buffer and the receive buffer are the same memory";
                "pass MPI_IN_PLACE, or separate buffers");
        }
        Some(_) => {}
    }
    Ok(())
}

/// Buffers with gaps may start together and still interleave.
#[inline(always)]
fn are_aliased(one: &Buffer, other: &Buffer) -> bool {
    one.placement().0 == other.placement().0
        && one.placement().1.or(other.placement().1).is_none()
        && one.len().min(other.len()) > 0
}
