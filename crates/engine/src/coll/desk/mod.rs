//! Algorithms on shared memory, for a team of ranks on one node.
//!
//! Each member has a desk, on which it posts and the others read. Costs are for p ranks and n bytes: a step is one
//! handover of a cache line, or a round of context switches where ranks outnumber cores.

mod devices;
mod exchange;
#[cfg(test)]
mod model;
mod one_to_all;
mod pieces;
mod pool;
mod reduce_scatter;
mod rooted;
pub(super) mod short;
mod sitting;
mod sliced_reduce;
mod slots;
mod whole_reduce;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub(super) use exchange::{allgather, alltoall, barrier};
pub(super) use one_to_all::bcast;
use pool::{CELL, CELLS, SLOTS, Surface, WORLD_DESKS};
pub(crate) use pool::{COMMONS_SIZE, Pool};
pub(super) use reduce_scatter::reduce_scatter;
pub(super) use rooted::{Part, gather, scatter};
use volley_transport::shm::Bell;

use super::signature::Signature;
use super::span::{Scratch, Span};
use super::team::Team;
use super::{Blocks, Reduction, messages};
use crate::{Comm, Engine, Group, Result};

type Slots = slots::Slots<Surface, SLOTS, CELLS>;

/// Stands for the number of a desk that could not be had.
const NO_DESK: u32 = u32::MAX;
/// Copying this many bytes costs as much as a further step.
const STEP_COST: usize = 4 << 10;

/// One member's view of its team's desks. It serves one operation at a time.
pub struct Desk {
    slots: Slots,
    /// Where the next operation starts.
    next_step: AtomicU64,
    /// Where the last operation started in which this member only read.
    last_one_way: AtomicU64,
    /// For each cell, a bit that says whether the members of a team of two use each other's.
    traded: AtomicU32,
    /// Whether a member has had long data on a GPU.
    has_devices: AtomicBool,
    /// Those of the other members.
    bells: Box<[Bell]>,
    rank: u32,
    size: u32,
    crowded: bool,
    /// Whether its operations are nonblocking, so that a member may have started one and left.
    is_in_background: bool,
    ranks_in_comm: Box<[u32]>,
    group: Group,
    context: crate::Context,
    /// Keeps the memory mapped.
    engine: Arc<Engine>,
}

impl Desk {
    /// The desk that `MPI_COMM_WORLD` has for one of its tiers from the start.
    pub(super) fn of_world(comm: &Comm, team: Team, tier: u32) -> Option<Desk> {
        assert!(tier < WORLD_DESKS);
        Some(Desk::new(comm, team, surfaces(comm, team, |_| tier)?))
    }

    /// Agrees on desks with the other members. Either all get one or none does.
    pub(super) async fn arrange(comm: &Comm, team: Team<'_>) -> Result<Option<Desk>> {
        const LEN: usize = size_of::<u32>();
        let engine = comm.engine();
        let own = surfaces(comm, team, |_| 0).and_then(|_| engine.desks.take(engine, team.size));
        let scratch = Scratch::new(team.size as usize * LEN)?;
        let all = Blocks::packed(scratch.span().into(), LEN);
        all.get(team.rank).unpack(0, &own.unwrap_or(NO_DESK).to_ne_bytes());
        messages::allgather(team, None, &all).await?;
        let number = |member| {
            let mut bytes = [0; LEN];
            all.get(member).pack(0, &mut bytes);
            u32::from_ne_bytes(bytes)
        };
        if (0..team.size).any(|member| number(member) == NO_DESK) {
            own.inspect(|&own| engine.desks.put_back(own));
            return Ok(None);
        }
        Ok(surfaces(comm, team, number).map(|surfaces| Desk::new(comm, team, surfaces)))
    }

    fn new(comm: &Comm, team: Team, surfaces: Box<[Surface]>) -> Desk {
        let engine = comm.engine().clone();
        let ranks_in_comm: Box<[u32]> = (0..team.size).map(|member| team.rank_in_comm(member)).collect();
        let bell = |&rank: &u32| Some(engine.node()?.bell(engine.seat_of(comm.group().process(rank))?));
        Desk {
            slots: Slots::new(surfaces, team.rank),
            next_step: AtomicU64::new(slots::ROUND),
            last_one_way: AtomicU64::new(0),
            traded: AtomicU32::new(0),
            has_devices: AtomicBool::new(false),
            bells: ranks_in_comm.iter().filter(|&&rank| rank != comm.rank()).filter_map(bell).collect(),
            rank: team.rank,
            size: team.size,
            crowded: engine.job().crowded(),
            is_in_background: !team.is_blocking(),
            ranks_in_comm,
            group: comm.group().clone(),
            context: comm.context(),
            engine,
        }
    }

    /// The other members, starting after this one, so that all read different desks at first.
    #[inline(always)]
    fn others(&self) -> impl Iterator<Item = u32> + use<> {
        let (rank, size) = (self.rank, self.size);
        (rank + 1..rank + size).map(move |member| if member < size { member } else { member - size })
    }

    #[inline(always)]
    fn first_other(&self) -> u32 {
        self.others().next().unwrap_or(0)
    }

    /// This member's place among the [`others`](Self::others) of `member`.
    #[inline(always)]
    fn place_with(&self, member: u32) -> u32 {
        (if self.rank > member { self.rank } else { self.rank + self.size }) - member - 1
    }

    /// Fills a post with some bytes of each other member's block.
    #[inline(always)]
    fn deal(&self, post: Span, blocks: &Blocks, bytes: Range<usize>) {
        let joined = blocks.joined(self.rank + 1..self.size, &bytes).zip(blocks.joined(0..self.rank, &bytes));
        if let Some((above, below)) = joined {
            let (front, back) = post.split(above.len());
            front.pack_shared(&above.into(), 0);
            return back.pack_shared(&below.into(), 0);
        }
        for (member, place) in self.others().zip(0..) {
            post.block(place, bytes.len()).pack_shared(&blocks.get(member), bytes.start);
        }
    }

    /// Notes an awaited member, whose service thread is called on if the wait grows long.
    #[inline(always)]
    fn miss(&self, member: u32) {
        if self.is_in_background {
            let process = self.group.process(self.ranks_in_comm[member as usize]);
            self.engine.seat_of(process).inspect(|&seat| self.engine.desks.miss(seat));
        }
    }

    #[inline(always)]
    pub(super) fn rank(&self) -> u32 {
        self.rank
    }

    /// Whether [`reduce`] can take `len` bytes whatever the other members' datatypes are: the items are predefined, or
    /// the data is too short to be cut.
    #[inline(always)]
    pub fn takes_at_once(&self, reduction: &Reduction, len: usize) -> bool {
        reduction.op().is_some() || len <= pieces::NEVER_CUT && !self.should_slice(len)
    }

    /// The reduction as all members can cut it, if a post has room for one of its items for each of them.
    pub(super) async fn adapt(
        &self,
        signature: Signature,
        reduction: &Reduction,
        len: usize,
    ) -> Result<Option<Reduction>> {
        if self.takes_at_once(reduction, len) {
            return Ok(Some(reduction.clone()));
        }
        let signature = signature.with_data(len, reduction.op());
        let agree = |common, word| {
            Box::pin(async move { whole_reduce::reduce(self, signature, &common, word, Some(word), None).await })
        };
        Ok(Some(reduction.with_common_unit(agree).await?).filter(|common| common.unit() <= CELL / self.size as usize))
    }

    /// Whether a reduction is done sooner if each member computes a slice of it.
    #[inline(always)]
    fn should_slice(&self, len: usize) -> bool {
        let step_cost = if self.crowded { 16 * STEP_COST } else { 2 * STEP_COST };
        len.saturating_mul(self.size as usize - 2) > step_cost
    }
}

fn surfaces(comm: &Comm, team: Team, number: impl Fn(u32) -> u32) -> Option<Box<[Surface]>> {
    let owner = |member| comm.group().process(team.rank_in_comm(member));
    (0..team.size).map(|member| Surface::of(comm.engine(), owner(member), number(member))).collect()
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.slots.members().iter().for_each(Surface::release);
    }
}

/// The members that get an `output` are the `root`, or all if there is none. It may be their `input`.
#[inline(always)]
pub(super) async fn reduce(
    desk: &Desk,
    signature: Signature,
    reduction: &Reduction,
    (input, output): (Span<'_>, Option<Span<'_>>),
    root: Option<u32>,
) -> Result<()> {
    let signature = signature.with_data(input.len(), reduction.op());
    if desk.should_slice(input.len()) {
        Box::pin(sliced_reduce::reduce(desk, signature, reduction, input, output)).await
    } else {
        whole_reduce::reduce(desk, signature, reduction, input, output, root).await
    }
}
