//! What the ranks of one job share on one machine. Any thread may use it without a lock.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, OnceLock};

use super::cross_memory::Cookie;
use super::mailbox::Mailbox;
use super::porter::{Caller, Porter};
use super::primitives::register_for_heavy_fences;
use super::{Bell, Mapping, Region, RemoteMemory, ShareKey, Shm};
use crate::Peer;

/// The node's memory is the first thing that its first rank offers.
const NODE_MEMORY: ShareKey = ShareKey(0);

/// What a rank must know to join its node.
pub struct NodePlan {
    pub job: u32,
    pub secret: [u8; 32],
    pub me: Peer,
    /// The node's ranks, ascending. A rank's place in this list is its seat.
    pub peers: Vec<Peer>,
    /// The size of each rank's [`Node::commons`].
    pub commons: usize,
    /// Whether to let peers use cross-memory attach.
    pub single_copy: bool,
    pub launcher_pid: Option<u32>,
}

/// Why [`Node::await_visit`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    /// A peer waits for this rank to make progress.
    Urged,
    Other,
}

/// The memory and sockets that join the ranks of one machine.
pub struct Node {
    memory: Region,
    mailbox_size: usize,
    peers: Vec<Peer>,
    own_seat: usize,
    porter: Porter,
    remote_memories: Vec<OnceLock<Option<RemoteMemory>>>,
    cookie: Option<Cookie>,
    _mapping: Mapping,
}

impl Node {
    /// Called by all of the node's ranks together; `barrier` returns once each of them has called it.
    /// Call it before starting any thread: with threads, registering for `membarrier` takes milliseconds.
    pub fn join(plan: NodePlan, barrier: impl FnOnce() -> io::Result<()>) -> io::Result<(Arc<Node>, Shm)> {
        let NodePlan { job, secret, me, peers, commons, single_copy, launcher_pid } = plan;
        let own_seat = peers.binary_search(&me).expect("a rank is on its own node");
        let mailbox_size = Mailbox::size(commons);
        let has_heavy_fences = register_for_heavy_fences();
        let porter = Porter::open(job, me, secret)?;
        barrier()?;
        let mapping = if own_seat == 0 {
            host_memory(&porter, mailbox_size * peers.len(), peers.len() - 1)?
        } else {
            Mapping::open(porter.fetch(peers[0], NODE_MEMORY)?)?
        };
        mapping.leave_out_of_dumps()?;

        // SAFETY: the node keeps the mapping, and whoever holds a part of it keeps the node.
        let memory = unsafe { mapping.region() };
        let remote_memories = vec![OnceLock::new(); peers.len()];
        let mut node =
            Node { memory, mailbox_size, peers, own_seat, porter, remote_memories, cookie: None, _mapping: mapping };
        node.own_mailbox().0.prefer_own_numa_node();
        if !has_heavy_fences {
            (0..node.peers.len()).for_each(|seat| node.bell(seat).make_writers_fence());
        }
        if single_copy && !super::valgrind::is_running() {
            node.cookie = Some(Cookie::publish(node.own_mailbox().identity(), launcher_pid)?);
        }
        let node = Arc::new(node);
        // SAFETY: this is the node's only endpoint.
        Ok((node.clone(), unsafe { Shm::new(node) }))
    }

    /// The node's ranks, by seat.
    #[inline]
    pub fn peers(&self) -> &[Peer] {
        &self.peers
    }

    /// This rank's seat.
    #[inline]
    pub fn own_seat(&self) -> usize {
        self.own_seat
    }

    /// `None` for a peer on another node.
    pub fn seat_of(&self, peer: Peer) -> Option<usize> {
        self.peers.binary_search(&peer).ok()
    }

    pub(super) fn mailbox(&self, seat: usize) -> Mailbox {
        Mailbox(self.memory.part(seat * self.mailbox_size, self.mailbox_size))
    }

    pub(super) fn own_mailbox(&self) -> Mailbox {
        self.mailbox(self.own_seat)
    }

    /// A rank's bell. Keep the node while you use it.
    pub fn bell(&self, seat: usize) -> Bell {
        self.mailbox(seat).bell()
    }

    /// The whole pages, on a rank's NUMA node, that the layer above lays out. Keep the node while you use them.
    pub fn commons(&self, seat: usize) -> Region {
        self.mailbox(seat).commons()
    }

    /// The private memory of a rank that has been heard from, if cross-memory attach works on it.
    pub fn remote_memory(&self, seat: usize) -> Option<RemoteMemory> {
        self.cookie.as_ref()?;
        *self.remote_memories[seat].get_or_init(|| RemoteMemory::verify(self.mailbox(seat).identity()))
    }

    /// Lets the node's ranks [`fetch`](Self::fetch) the memory of [`Mapping::create`] until it is withdrawn.
    pub fn offer(&self, memory: OwnedFd) -> ShareKey {
        self.porter.offer(memory)
    }

    /// Ends an offer. Those who have fetched the memory keep it.
    pub fn withdraw(&self, key: ShareKey) {
        self.porter.withdraw(key);
    }

    /// Maps memory that another rank offers. That rank's service thread answers, whatever its program is doing.
    pub fn fetch(&self, seat: usize, key: ShareKey) -> io::Result<Mapping> {
        Mapping::open(self.porter.fetch(self.peers[seat], key)?)
    }

    /// Asks a rank's service thread to make progress, in case its program is computing.
    pub fn urge(&self, seat: usize) {
        // ORDERING(urged): pairs with the swap in `await_visit`, after which the peer sees what we have sent.
        if self.mailbox(seat).urged().swap(1, AcqRel) == 0 {
            self.porter.knock(self.peers[seat]);
        }
    }

    /// For the service thread: sleeps until somebody calls, and answers a request for memory.
    pub fn await_visit(&self) -> io::Result<Visit> {
        self.porter.answer()?;
        Ok(if self.own_mailbox().urged().swap(0, AcqRel) == 0 { Visit::Other } else { Visit::Urged })
    }

    /// Readable when [`await_visit`](Self::await_visit) would return at once.
    pub fn visitors(&self) -> BorrowedFd<'_> {
        self.porter.socket()
    }

    /// Makes this rank's own [`await_visit`](Self::await_visit) return.
    pub fn interrupt_service(&self) {
        self.porter.knock(self.peers[self.own_seat]);
    }
}

/// Creates the node's memory and hands it to each of the other ranks.
fn host_memory(porter: &Porter, size: usize, mut guests: usize) -> io::Result<Mapping> {
    let (mapping, file) = Mapping::create(size)?;
    assert_eq!(porter.offer(file), NODE_MEMORY);
    while guests > 0 {
        guests -= usize::from(porter.answer()? == Caller::Served);
    }
    porter.withdraw(NODE_MEMORY);
    Ok(mapping)
}
