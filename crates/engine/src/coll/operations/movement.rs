//! Operations that only move data. `is_even` says that all blocks have one length, as in the forms without a v or w.

use volley_datatype::Buffer;

use super::boxed;
use crate::coll::call::Call;
use crate::coll::desk::{Desk, Part};
use crate::coll::signature::{Kind, Signature};
use crate::coll::span::Span;
use crate::coll::{Blocks, Operation, across, desk, messages, tiered};
use crate::{PROC_NULL, Result};

pub struct Barrier;

impl Operation for Barrier {
    fn kind(&self) -> Kind {
        Kind::Barrier
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        Some(desk::short::barrier(desk, signature))
    }

    #[inline(always)]
    async fn run(&self, call: &Call<'_>) -> Result<()> {
        match call.sole_desk() {
            Some(desk) => desk::barrier(desk, call.signature).await,
            None if call.comm.is_inter() => boxed(|| across::barrier(call.comm, call.tag)).await,
            None => boxed(|| tiered::barrier(call)).await,
        }
    }
}

pub struct Bcast {
    pub data: Buffer,
    pub root: i32,
}

impl Operation for Bcast {
    fn kind(&self) -> Kind {
        Kind::Bcast
    }

    fn size(&self) -> usize {
        self.data.len()
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        desk::short::bcast(desk, signature, Span::of(&self.data)?, self.root as u32)
    }

    fn root(&self) -> i32 {
        self.root
    }

    #[inline(always)]
    async fn run(&self, call: &Call<'_>) -> Result<()> {
        let Bcast { ref data, root } = *self;
        match call.sole_desk().filter(|desk| !desk.votes_on(data.len()) && data.device().is_none()) {
            Some(desk) => desk::bcast(desk, call.signature, data, root as u32).await,
            None if call.comm.is_inter() => boxed(|| across::bcast(call.comm, call.tag, data, root)).await,
            None => boxed(|| tiered::bcast(call, data, root as u32)).await,
        }
    }
}

/// Only the root has `all`. It has no `own` if that is in place, or on an intercommunicator.
pub struct Gather {
    pub own: Option<Buffer>,
    pub all: Option<Blocks>,
    pub root: i32,
    pub is_even: bool,
}

impl Gather {
    #[inline(always)]
    fn part(&self) -> Option<Part<'_>> {
        self.all.as_ref().map(|all| Part::Root(self.own.as_ref(), all)).or(self.own.as_ref().map(Part::Other))
    }

    /// As [`Blocks::sample`].
    #[inline(always)]
    fn sample(&self) -> (usize, bool) {
        let own = || self.own.as_ref().map(|own| (own.len(), own.device().is_some()));
        self.all.as_ref().map(Blocks::sample).or_else(own).unwrap_or_default()
    }
}

impl Operation for Gather {
    fn kind(&self) -> Kind {
        if self.is_even { Kind::Gather } else { Kind::Gatherv }
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.own.as_ref().map(Buffer::len).max(self.all.as_ref().map(Blocks::longest)).unwrap_or(0)
    }

    fn root(&self) -> i32 {
        self.root
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        let part = self.part().filter(|_| self.is_even)?;
        desk::short::run(desk, self.size(), || desk::gather(desk, signature, part))
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        if self.root == PROC_NULL {
            return Ok(());
        }
        let Gather { own, all, root, is_even } = self;
        match desk_for(call, || self.sample(), all.is_none() && call.comm.size() == 2).await?.zip(self.part()) {
            Some(((desk, signature), part)) => desk::gather(desk, signature, part).await,
            None => messages::gather(call.peers(), own.as_ref(), all.as_ref(), *root as u32, *is_even).await,
        }
    }
}

/// A gather, run backwards.
pub struct Scatter(pub Gather);

impl Operation for Scatter {
    fn kind(&self) -> Kind {
        if self.0.is_even { Kind::Scatter } else { Kind::Scatterv }
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn root(&self) -> i32 {
        self.0.root
    }

    #[inline(always)]
    fn short_cut(&self, desk: &Desk, signature: Signature) -> Option<Result<()>> {
        let part = self.0.part().filter(|_| self.0.is_even)?;
        desk::short::run(desk, self.size(), || desk::scatter(desk, signature, part, self.0.root as u32))
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        let Gather { own, all, root, is_even } = &self.0;
        if *root == PROC_NULL {
            return Ok(());
        }
        match desk_for(call, || self.0.sample(), all.is_some()).await?.zip(self.0.part()) {
            Some(((desk, signature), part)) => desk::scatter(desk, signature, part, *root as u32).await,
            None => messages::scatter(call.peers(), own.as_ref(), all.as_ref(), *root as u32, *is_even).await,
        }
    }
}

/// The desk for an operation on blocks whose lengths all ranks know, and the signature to use there. See [`Desk::route`].
#[inline(always)]
async fn desk_for<'a>(
    call: &Call<'a>,
    sample: impl FnOnce() -> (usize, bool),
    is_heard: bool,
) -> Result<Option<(&'a Desk, Signature)>> {
    let Some(desk) = call.seek_sole_desk().await? else { return Ok(None) };
    let (len, is_on_device) = sample();
    Ok(Some(desk).zip(desk.route(call.signature, len, is_on_device, is_heard).await?))
}

/// `own` is `None` if it is in place.
pub struct Allgather {
    pub own: Option<Buffer>,
    pub all: Blocks,
    pub is_even: bool,
}

impl Operation for Allgather {
    fn kind(&self) -> Kind {
        if self.is_even { Kind::Allgather } else { Kind::Allgatherv }
    }

    fn size(&self) -> usize {
        self.all.longest()
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        match desk_for(call, || self.all.sample(), true).await? {
            Some((desk, signature)) => desk::allgather(desk, signature, self.own.as_ref(), &self.all).await,
            None => boxed(|| messages::allgather(call.peers(), self.own.as_ref(), &self.all)).await,
        }
    }
}

/// `sent` is `None` if it is in place.
pub struct Alltoall {
    pub sent: Option<Blocks>,
    pub received: Blocks,
    pub is_even: bool,
}

impl Operation for Alltoall {
    fn kind(&self) -> Kind {
        if self.is_even { Kind::Alltoall } else { Kind::Alltoallv }
    }

    fn size(&self) -> usize {
        self.received.longest()
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        let (sent, received) = (self.sent.as_ref(), &self.received);
        match desk_for(call, || received.sample(), true).await? {
            Some((desk, signature)) => desk::alltoall(desk, signature, sent, received).await,
            None => boxed(|| messages::alltoall(call.peers(), sent, received, self.is_even)).await,
        }
    }
}

/// A block for each destination and from each source of the communicator's topology, which it must have.
pub struct NeighborExchange {
    pub sent: Blocks,
    pub received: Blocks,
}

impl Operation for NeighborExchange {
    fn kind(&self) -> Kind {
        Kind::Neighbors
    }

    fn size(&self) -> usize {
        self.sent.longest().max(self.received.longest())
    }

    async fn run(&self, call: &Call<'_>) -> Result<()> {
        let neighbors = call.comm.neighbors().expect("the communicator has a topology");
        messages::direct::with_neighbors(call.team(), neighbors, &self.sent, &self.received).await
    }
}
