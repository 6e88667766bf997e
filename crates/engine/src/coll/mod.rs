//! Collective operations.

mod blocks;
mod values;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use blocks::Blocks;
pub use values::Plain;
use volley_datatype::Buffer;

use crate::comm::Traffic;
use crate::{Channel, Comm, MAX_TAG, Result};

/// How much shared memory each rank sets aside for collectives.
pub(crate) const COMMONS_SIZE: usize = 0;

/// What a communicator keeps for its collectives.
#[derive(Default)]
pub(crate) struct State {
    started: AtomicU32,
}

/// A place in the order of a communicator's collectives.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(i32);

/// Any number of exchanges, one after the other, that count as one collective operation.
#[derive(Clone, Copy)]
pub struct Collective<'a> {
    comm: &'a Comm,
    channel: &'a Channel,
    tag: i32,
}

impl Comm {
    /// Takes the next place in the order of collectives, for a task to [`resume`](Self::resume).
    pub fn ticket(&self) -> Ticket {
        Ticket(self.collectives.started.fetch_add(1, Relaxed) as i32 & MAX_TAG)
    }

    pub fn resume(&self, ticket: Ticket) -> Collective<'_> {
        Collective { comm: self, channel: self.channel(Traffic::Collective), tag: ticket.0 }
    }

    /// Starts the next collective operation.
    pub fn collective(&self) -> Collective<'_> {
        self.resume(self.ticket())
    }

    pub fn barrier(&self) -> impl Future<Output = Result<()>> {
        self.collective().barrier()
    }
}

impl Collective<'_> {
    /// The same operation among the local group of an intercommunicator.
    pub fn local(self) -> Self {
        if self.comm.is_inter() { Collective { channel: self.comm.channel(Traffic::Local), ..self } } else { self }
    }

    fn rank(self) -> u32 {
        self.comm.rank()
    }

    fn peers(self) -> u32 {
        self.channel.peers().size()
    }

    async fn exchange(self, sent: impl Fn(u32) -> Option<Buffer>, got: impl Fn(u32) -> Option<Buffer>) -> Result<()> {
        let mut pending = Vec::new();
        for peer in 0..self.peers() {
            pending.extend(got(peer).map(|data| self.channel.receiving(&data, peer as i32, self.tag)).transpose()?);
            pending.extend(sent(peer).map(|data| self.channel.sending(&data, peer as i32, self.tag)).transpose()?);
        }
        for pending in pending {
            pending.await?;
        }
        Ok(())
    }

    pub async fn barrier(self) -> Result<()> {
        self.exchange(|_| Some(Buffer::EMPTY), |_| Some(Buffer::EMPTY)).await
    }

    pub async fn bcast(self, data: &Buffer, root: u32) -> Result<()> {
        let edge = |from, to| (from == root && to != root).then(|| data.clone());
        self.exchange(|peer| edge(self.rank(), peer), |peer| edge(peer, self.rank())).await
    }

    pub async fn gather(self, own: &Buffer, all: &Blocks, root: u32) -> Result<()> {
        self.exchange(|peer| (peer == root).then(|| own.clone()), |peer| (self.rank() == root).then(|| all.get(peer)))
            .await
    }

    pub async fn allgather(self, own: &Buffer, all: &Blocks) -> Result<()> {
        self.allgatherv(own, all).await
    }

    pub async fn allgatherv(self, own: &Buffer, all: &Blocks) -> Result<()> {
        self.exchange(|_| Some(own.clone()), |peer| Some(all.get(peer))).await
    }

    pub async fn alltoall(self, sent: &Blocks, received: &Blocks) -> Result<()> {
        self.alltoallv(sent, received).await
    }

    pub async fn alltoallv(self, sent: &Blocks, received: &Blocks) -> Result<()> {
        self.exchange(|peer| Some(sent.get(peer)), |peer| Some(received.get(peer))).await
    }
}
