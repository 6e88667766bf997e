//! One run of an operation: its place among the communicator's collectives, and its turn at the desks.

use std::future::poll_fn;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Poll;

use super::desk::Desk;
use super::signature::{Kind, Signature, Tag};
use super::team::Team;
use super::tiers::{Tier, Tiers};
use crate::{Comm, Context, Result};

/// Operations that start in one order on all ranks, and so can share desks: a communicator's blocking ones, its
/// nonblocking ones, or the runs of one persistent operation. Those that may use a desk run one after the other.
#[derive(Default)]
pub(super) struct Lane {
    /// Only the thread that starts an operation writes this.
    turns_given: AtomicU64,
    turns_ended: AtomicU64,
    tiers: OnceLock<Tiers>,
}

/// What an operation takes when it starts, before it is first polled.
#[derive(Clone, Copy)]
pub(super) struct Place {
    tag: Tag,
    signature: Signature,
    turn: Option<u64>,
}

impl Lane {
    #[inline(always)]
    pub fn join(&self, comm: &Comm, tag: Tag, kind: Kind, root: u32) -> Place {
        let takes_turn = kind.uses_desks()
            && !comm.is_inter()
            && self.tiers.get_or_init(|| arrange_tiers(comm, tag)).may_have_desks();
        let turn = takes_turn.then(|| self.turns_given.load(Relaxed));
        turn.inspect(|turn| self.turns_given.store(turn + 1, Relaxed));
        Place { tag, signature: Signature::new(kind, root), turn }
    }

    /// The desk of a single team, if no operation is under way. One that ends before its call returns needs no turn.
    #[inline(always)]
    pub fn idle_desk(&self) -> Option<&Desk> {
        // ORDERING(turn): as in `Call::begin`.
        self.tiers.get()?.sole_desk().filter(|_| self.turns_ended.load(Acquire) == self.turns_given.load(Relaxed))
    }
}

#[cold]
fn arrange_tiers(comm: &Comm, tag: Tag) -> Tiers {
    let tiers = Tiers::new(comm);
    let is_world = comm.context() == Context::of_world(comm.engine().process().job);
    if is_world && tag.is_blocking() { tiers.with_desks_of_world(comm, Team::local(comm, tag)) } else { tiers }
}

/// An operation that is running. Dropping it ends its turn.
pub struct Call<'a> {
    pub(super) comm: &'a Comm,
    pub(super) tag: Tag,
    pub(super) signature: Signature,
    lane: &'a Lane,
    turn: Option<u64>,
}

impl<'a> Call<'a> {
    /// Waits until the lane's earlier operations have ended.
    #[inline(always)]
    pub(super) fn begin(comm: &'a Comm, lane: &'a Lane, place: Place) -> impl Future<Output = Self> {
        let Place { tag, signature, turn } = place;
        poll_fn(move |_| {
            // ORDERING(turn): pairs with the Release in `drop`, so we see the desks as the last operation left them.
            if turn.is_some_and(|turn| turn != lane.turns_ended.load(Acquire)) {
                return Poll::Pending;
            }
            Poll::Ready(Call { comm, tag, signature, lane, turn })
        })
    }

    /// The local group.
    pub(super) fn team(&self) -> Team<'a> {
        Team::local(self.comm, self.tag)
    }

    /// The remote group if there is one, and otherwise the local group.
    pub(super) fn peers(&self) -> Team<'a> {
        Team::peers(self.comm, self.tag)
    }

    pub(super) fn tiers(&self) -> &'a Tiers {
        self.lane.tiers.get().expect("an operation that uses tiers has arranged them")
    }

    /// The desk of a communicator that is a single team, once it has one.
    #[inline(always)]
    pub(super) fn sole_desk(&self) -> Option<&'a Desk> {
        self.turn.and(self.lane.tiers.get())?.sole_desk()
    }

    pub(super) async fn desk_of<'b>(&self, tier: &'b Tier) -> Result<Option<&'b Desk>> {
        tier.desk(self.comm, self.team()).await
    }

    /// Like [`sole_desk`](Self::sole_desk), but counts a use towards getting one.
    #[inline(always)]
    pub(super) async fn seek_sole_desk(&self) -> Result<Option<&'a Desk>> {
        match self.turn.and_then(|_| self.tiers().sole()) {
            Some(_) if let Some(desk) = self.sole_desk() => Ok(Some(desk)),
            Some(tier) => self.desk_of(tier).await,
            None => Ok(None),
        }
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(turn) = self.turn {
            // ORDERING(turn): pairs with the Acquire in `begin`.
            self.lane.turns_ended.store(turn + 1, Release);
        }
    }
}
