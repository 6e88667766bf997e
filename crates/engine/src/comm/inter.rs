//! Joining two groups in an intercommunicator, and merging them.

use std::sync::Arc;

use super::meeting::meet;
use super::{Comm, Group, Traffic};
use crate::{Channel, Engine, Error, ErrorClass, JobId, Process, Result};

/// How a group's leader reaches the leader of another group.
#[derive(Clone, Copy)]
pub struct Bridge<'a> {
    pub(super) channel: &'a Channel,
    pub(super) leader: i32,
    pub(super) tag: i32,
}

impl<'a> Bridge<'a> {
    /// To a peer of `comm`, apart from the program's own messages.
    pub fn new(comm: &'a Comm, leader: u32, tag: i32) -> Self {
        Bridge { channel: comm.channel(Traffic::Construction), leader: leader as i32, tag }
    }
}

impl Comm {
    /// The intercommunicator of this group and the one across the bridge, which only `leader` has.
    pub async fn join(&self, leader: u32, bridge: Option<Bridge<'_>>) -> Result<Arc<Comm>> {
        self.require_intra()?;
        let (engine, collective) = (self.engine(), self.collective());
        let (mut context, mut names) = (engine.new_context(), Vec::new());
        if let Some(bridge) = bridge {
            context = context.min(bridge.trade(&[context]).await?[0]);
            let own: Vec<_> = self.group.processes().map(|process| [process.job.0, process.rank]).collect();
            names = bridge.trade(&own).await?;
        }
        let context = collective.bcast_value(context, leader).await?;
        let names = collective.bcast_vec(names, leader).await?;
        let remote: Group = names.iter().map(|&[job, rank]| Process { job: JobId(job), rank }).collect();
        if let Some(rank) = self.group.processes().position(|process| remote.contains(process)) {
            return Err(overlap(rank as u32));
        }
        if self.group.processes().chain(remote.processes()).any(|process| !engine.directory.is_own(process)) {
            // The two sides may hold jobs that have never met.
            let (mut contacts, listening) = self.gather_contacts(collective, leader).await?;
            if let Some(bridge) = bridge {
                contacts = bridge.trade(&contacts).await?;
            }
            engine.directory.learn(&collective.bcast_vec(contacts, leader).await?);
            listening?;
        }
        Ok(Comm::new(engine.clone(), context, self.group.clone(), self.rank, Some(remote)))
    }

    /// Like [`join`](Self::join), for groups with no communicator. Only `leader` knows the `other_leader`.
    /// If it has an error instead, its whole group fails.
    pub async fn join_groups(
        engine: &Arc<Engine>,
        group: &Group,
        leader: u32,
        other_leader: Result<Option<Process>>,
        tag: &[u8],
    ) -> Result<Option<Arc<Comm>>> {
        let Some(local) = meet(engine, group, ("side", tag)).await? else { return Ok(None) };
        let me = engine.process();
        let other_leader = other_leader.and_then(|other| match other.and_then(|other| group.rank_of(other)) {
            Some(rank) => Err(overlap(rank)),
            None => Ok(other),
        });
        let leaders = match local.collective().agree("local group", other_leader).await? {
            Some(other) => meet(engine, &Group::of(&[me.min(other), me.max(other)]), ("leaders", tag)).await?,
            None => None,
        };
        let bridge = leaders.as_ref().map(|leaders| Bridge::new(leaders, 1 - leaders.rank, 0));
        local.join(leader, bridge).await.map(Some)
    }

    /// The intracommunicator of both groups, in which the side that asks to be `high` comes last.
    pub async fn merge(&self, high: bool) -> Result<Arc<Comm>> {
        let remote = self.require_inter()?;
        let litter = self.next_litter();
        let wishes = self.gather_from_all(u8::from(high)).await?;
        let comes_first = (wishes.local[0], self.group.process(0)) < (wishes.remote[0], remote.process(0));
        let group = if comes_first { self.group.union(remote) } else { remote.union(&self.group) };
        Ok(litter.child(group, None, None).expect("this process is a member"))
    }
}

#[cold]
fn overlap(rank: u32) -> Error {
    Error::new(ErrorClass::Group, format!("rank {rank} of the local group is in the remote group too"))
        .with_cure("join disjoint groups, and name a remote leader outside the local one")
}
