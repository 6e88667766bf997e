//! A communicator's rank and size.

use crate::prelude::*;

#[inline(always)]
pub fn comm_rank(comm: &Comm, rank: Out<u32>) -> Result {
    rank.set(comm.inner.rank())
}

#[inline(always)]
pub fn comm_size(comm: &Comm, size: Out<u32>) -> Result {
    size.set(comm.inner.size())
}
