//! Communicators, and the groups, contexts and topologies that they are made of.

mod cartesian;
mod context;
mod dims;
mod exchange;
mod graph;
mod group;
mod hardware;
mod inter;
mod meeting;
mod split;
#[cfg(test)]
mod tests;
mod topology;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use cartesian::{Dimension, Grid};
pub use context::{Context, Traffic};
pub use dims::fill_dims;
pub use graph::{Edge, Graph, Weights};
pub use group::{Group, Likeness};
pub use hardware::{Criterion, Resource};
pub use inter::Bridge;
pub use topology::{Neighbors, Shape};

use crate::monitor::Listing;
use crate::{Channel, Engine, Error, ErrorClass, Process, Result, coll};
use topology::Topology;

/// A communicator. It dereferences to the channel of the program's own messages.
///
/// Its constructors are collective: all members call them in one order, even those that send no message.
pub struct Comm {
    program: Channel,
    rank: u32,
    group: Group,
    context: Context,
    is_inter: bool,
    topology: Option<Arc<Topology>>,
    /// How many constructors have been called on it.
    litters: AtomicU64,
    /// The channels of the other kinds of traffic, opened on first use.
    internal: [OnceLock<Channel>; 4],
    pub(crate) collectives: coll::State,
    pub(crate) listing: Listing,
    pub(crate) role: OnceLock<crate::hangs::Role>,
}

/// The communicators that one call of a constructor makes.
#[derive(Clone, Copy)]
struct Litter<'a> {
    parent: &'a Comm,
    number: u64,
}

impl Litter<'_> {
    /// The child of `group`, if this process is a member.
    ///
    /// The context stands for the groups too. Ranks that number the members differently must never meet: each would
    /// take what one peer says of its memory to be true of another.
    fn child(self, group: Group, remote: Option<Group>, topology: Option<Arc<Topology>>) -> Option<Arc<Comm>> {
        let engine = self.parent.engine();
        let rank = group.rank_of(engine.process())?;
        let groups = match &remote {
            Some(remote) if remote.process(0) < group.process(0) => (remote, Some(&group)),
            _ => (&group, remote.as_ref()),
        };
        let context = self.parent.context.derive((self.number, groups));
        Some(Comm::assemble(engine.clone(), context, group, rank, remote, topology))
    }

    /// The only child, which has all of the parent's members. The parent's context already stands for those.
    fn twin(self, topology: Option<Arc<Topology>>) -> Arc<Comm> {
        let parent = self.parent;
        let (context, remote) = (parent.context.derive(self.number), parent.remote_group().cloned());
        Comm::assemble(parent.engine().clone(), context, parent.group.clone(), parent.rank, remote, topology)
    }
}

impl Comm {
    /// A communicator in which this process is `rank` of `group`; an intercommunicator if there is a `remote` group.
    pub fn new(engine: Arc<Engine>, context: Context, group: Group, rank: u32, remote: Option<Group>) -> Arc<Comm> {
        Comm::assemble(engine, context, group, rank, remote, None)
    }

    fn assemble(
        engine: Arc<Engine>,
        context: Context,
        group: Group,
        rank: u32,
        remote: Option<Group>,
        topology: Option<Arc<Topology>>,
    ) -> Arc<Comm> {
        let comm = Arc::new(Comm {
            is_inter: remote.is_some(),
            program: Channel::open(engine, context, rank as i32, remote.unwrap_or_else(|| group.clone())),
            rank,
            group,
            context,
            topology,
            litters: AtomicU64::new(0),
            internal: Default::default(),
            collectives: Default::default(),
            listing: Listing::default(),
            role: OnceLock::new(),
        });
        comm.engine().state.lock().messaging.introduce(&comm);
        comm
    }

    /// `MPI_COMM_WORLD`. An engine has one.
    pub fn world(engine: &Arc<Engine>) -> Arc<Comm> {
        let me = engine.process();
        Comm::new(engine.clone(), Context::of_world(me.job), engine.job_group(), me.rank, None)
    }

    /// `MPI_COMM_SELF`. An engine has one.
    pub fn only_self(engine: &Arc<Engine>) -> Arc<Comm> {
        let me = engine.process();
        Comm::new(engine.clone(), Context::of_self(me), Group::consecutive(me, 1), 0, None)
    }

    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The size of the local group. Messages go to `peers()`, which is the remote group of an intercommunicator.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// The local group.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.group
    }

    pub fn remote_group(&self) -> Option<&Group> {
        self.is_inter().then(|| self.peers())
    }

    #[inline]
    pub fn context(&self) -> Context {
        self.context
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.is_inter
    }

    /// Refuses an intercommunicator.
    pub fn require_intra(&self) -> Result<()> {
        if self.is_inter() {
            return Err(Error::new(ErrorClass::Comm, "this call does not take an intercommunicator")
                .with_cure("pass an intracommunicator; MPI_Intercomm_merge makes one"));
        }
        Ok(())
    }

    /// The remote group. Refuses an intracommunicator.
    pub fn require_inter(&self) -> Result<&Group> {
        self.remote_group().ok_or_else(|| {
            Error::new(ErrorClass::Comm, "this call needs an intercommunicator, and was given an intracommunicator")
                .with_cure("ask MPI_Comm_test_inter first")
        })
    }

    /// The channel for one kind of traffic.
    #[inline]
    pub fn channel(&self, traffic: Traffic) -> &Channel {
        let Some(index) = (traffic as usize).checked_sub(1) else { return &self.program };
        self.internal[index].get_or_init(|| {
            let peers = if traffic == Traffic::Local { &self.group } else { self.peers() };
            Channel::open(self.engine().clone(), self.context.with(traffic), self.rank as i32, peers.clone())
        })
    }

    fn next_litter(&self) -> Litter<'_> {
        Litter { parent: self, number: self.litters.fetch_add(1, Relaxed) }
    }

    /// A communicator with the same groups and topology. It costs no message and constant memory.
    pub fn dup(&self) -> Arc<Comm> {
        self.next_litter().twin(self.topology.clone())
    }

    /// A duplicate for the library's own messages.
    pub fn private_dup(&self) -> Arc<Comm> {
        let twin = self.dup();
        twin.make_internal();
        twin
    }

    /// How alike the local and the remote groups are.
    pub fn likeness(&self, other: &Comm) -> Likeness {
        if self.is_inter() != other.is_inter() {
            return Likeness::Different;
        }
        self.group.likeness(&other.group).max(self.peers().likeness(other.peers()))
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        self.unlist();
    }
}

impl std::ops::Deref for Comm {
    type Target = Channel;

    #[inline(always)]
    fn deref(&self) -> &Channel {
        &self.program
    }
}

impl Engine {
    /// All processes of this job.
    pub fn job_group(&self) -> Group {
        Group::consecutive(Process { rank: 0, ..self.process() }, self.job_size())
    }
}
