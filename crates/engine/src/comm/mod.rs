//! Communicators, and the groups and contexts that they are made of.

mod context;
mod group;

use std::sync::{Arc, OnceLock};

pub use context::{Context, Traffic};
pub use group::Group;

use crate::{Channel, Engine, Process, coll};

/// A communicator. It dereferences to the channel of the program's own messages.
pub struct Comm {
    program: Channel,
    rank: u32,
    group: Group,
    is_inter: bool,
    context: Context,
    /// The channels of the other kinds of traffic, opened on first use.
    internal: [OnceLock<Channel>; 4],
    pub(crate) collectives: coll::State,
}

impl Comm {
    /// A communicator in which this process is `rank` of `group`; an intercommunicator if there is a `remote` group.
    pub fn new(engine: Arc<Engine>, context: Context, group: Group, rank: u32, remote: Option<Group>) -> Arc<Comm> {
        let is_inter = remote.is_some();
        let program = Channel::open(engine, context, rank as i32, remote.unwrap_or_else(|| group.clone()));
        let (internal, collectives) = Default::default();
        Arc::new(Comm { program, rank, group, is_inter, context, internal, collectives })
    }

    /// `MPI_COMM_WORLD`. An engine has one.
    pub fn world(engine: &Arc<Engine>) -> Arc<Comm> {
        let me = engine.process();
        let group = Group::consecutive(Process { rank: 0, ..me }, engine.job_size());
        Comm::new(engine.clone(), Context::of_world(me.job), group, me.rank, None)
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

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.is_inter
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
}

impl std::ops::Deref for Comm {
    type Target = Channel;

    #[inline(always)]
    fn deref(&self) -> &Channel {
        &self.program
    }
}
