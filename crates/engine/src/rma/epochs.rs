//! Which epochs are open, and the calls of active-target synchronization.
//!
//! Operations may take effect as soon as they are called, so an epoch opens only once its targets are ready.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use hashbrown::HashMap;
use volley_datatype::Buffer;

use super::LockKind;
use super::window::{Target, Window};
use crate::{Error, ErrorClass, Group, Mode, Request, Result};

/// Tags on the window's own communicator. Messages keep their order, which keeps successive epochs apart.
pub(crate) const POSTED: i32 = 0;
const COMPLETED: i32 = 1;

/// A lock that this process holds or is waiting for.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub kind: LockKind,
    /// False if the program has promised that nobody else wants it.
    pub is_taken: bool,
}

/// The epoch in which this process is an origin. A fence's is not among them, because any other may replace it.
#[derive(Default)]
pub(super) enum Access {
    #[default]
    None,
    Started(Vec<u32>),
    Locked(HashMap<u32, Held>),
    LockedAll {
        is_taken: bool,
    },
}

#[derive(Default)]
pub(crate) struct Epochs {
    pub(super) access: Access,
    /// After a post, the receives of the origins that have not been seen to complete.
    exposure: Option<Vec<Request>>,
}

#[cold]
pub(super) fn out_of_turn(cause: impl Into<String>, cure: &str) -> Error {
    Error::new(ErrorClass::RmaSync, cause).with_cure(cure)
}

impl Epochs {
    /// Those of a window's `size` ranks whose locks this process holds or is waiting for.
    pub fn locked_targets(&self, size: u32) -> Vec<u32> {
        match &self.access {
            Access::Locked(locks) => locks.iter().filter(|(_, held)| held.is_taken).map(|(&rank, _)| rank).collect(),
            Access::LockedAll { is_taken: true } => (0..size).collect(),
            _ => Vec::new(),
        }
    }

    #[inline]
    pub fn require_no_access(&self) -> Result<()> {
        let (opener, closer) = match self.access {
            Access::None => return Ok(()),
            Access::Started(_) => ("MPI_Win_start", "MPI_Win_complete"),
            Access::Locked(_) => ("MPI_Win_lock", "MPI_Win_unlock"),
            Access::LockedAll { .. } => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        };
        Err(still_open(opener, closer))
    }

    #[inline]
    fn require_no_exposure(&self) -> Result<()> {
        if self.exposure.is_some() { Err(still_open("MPI_Win_post", "MPI_Win_wait")) } else { Ok(()) }
    }
}

#[cold]
fn still_open(opener: &str, closer: &str) -> Error {
    out_of_turn(format!("the epoch of {opener} is still open on this window"), &format!("call {closer} first"))
}

impl Window {
    /// Waits for the orders that `last` picks from each target.
    pub(super) async fn settle_all(&self, last: fn(&Target) -> &AtomicU64) {
        if self.has_sent.load(Relaxed) {
            for (targets, word) in self.targets.chunks(64).zip(&self.unsettled) {
                // ORDERING(settled): pairs with the Release in `set_unsettled`.
                let mut bits = word.load(Acquire);
                while let Some(target) = targets.get(bits.trailing_zeros() as usize) {
                    self.settle(target, last(target)).await;
                    bits &= bits - 1;
                }
            }
        }
    }

    /// Fails unless every epoch but a fence's is closed.
    #[inline]
    pub fn require_idle(&self) -> Result<()> {
        let epochs = self.epochs.lock();
        epochs.require_no_access().and_then(|()| epochs.require_no_exposure())
    }

    /// Completes the operations of all ranks, and opens an epoch for more if `goes_on`.
    /// A window may be dropped after a fence that does not.
    #[inline]
    pub async fn fence(&self, goes_on: bool) -> Result<()> {
        self.require_idle()?;
        self.settle_all(|target| &target.last_order).await;
        self.comm.barrier().await?;
        self.is_open.store(goes_on, Relaxed);
        self.take_fault()
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        let stranger =
            |rank| Error::new(ErrorClass::Group, format!("rank {rank} of the group is not in the window's group"));
        group
            .processes()
            .enumerate()
            .map(|(rank, process)| self.group().rank_of(process).ok_or_else(|| stranger(rank)))
            .collect()
    }

    fn tell(&self, ranks: &[u32], tag: i32) -> Result<()> {
        let tell = |&rank| self.engine().free(self.comm.isend(&Buffer::EMPTY, rank as i32, tag, Mode::Standard)?);
        ranks.iter().try_for_each(tell)
    }

    /// Lets `origins` access this rank. Without `check`, none of them has started yet, and none will check.
    pub fn post(&self, origins: &Group, check: bool) -> Result<()> {
        let ranks = self.ranks_of(origins)?;
        let mut epochs = self.epochs.lock();
        epochs.require_no_exposure()?;
        let receives = ranks.iter().map(|&rank| self.comm.irecv(&Buffer::EMPTY, rank as i32, COMPLETED));
        epochs.exposure = Some(receives.collect::<Result<_>>()?);
        drop(epochs);
        if check { self.tell(&ranks, POSTED) } else { Ok(()) }
    }

    /// Opens an epoch for access to `targets`. Without `check`, all of them have posted already.
    pub async fn start(&self, targets: &Group, check: bool) -> Result<()> {
        let ranks = self.ranks_of(targets)?;
        {
            let mut epochs = self.epochs.lock();
            epochs.require_no_access()?;
            epochs.access = Access::Started(ranks.clone());
        }
        self.is_open.store(false, Relaxed);
        for rank in ranks {
            if check {
                self.comm.receiving(&Buffer::EMPTY, rank as i32, POSTED)?.await?;
            }
            self.targets[rank as usize].is_open.store(true, Relaxed);
        }
        Ok(())
    }

    pub async fn complete(&self) -> Result<()> {
        let ranks = {
            let access = &mut self.epochs.lock().access;
            let Access::Started(ranks) = access else {
                return Err(out_of_turn(
                    "no epoch of MPI_Win_start is open on this window",
                    "call MPI_Win_start first",
                ));
            };
            let ranks = std::mem::take(ranks);
            *access = Access::None;
            ranks
        };
        for target in ranks.iter().map(|&rank| &self.targets[rank as usize]) {
            target.is_open.store(false, Relaxed);
            self.settle(target, &target.last_order).await;
        }
        self.tell(&ranks, COMPLETED)?;
        self.take_fault()
    }

    /// Ends the epoch of [`post`](Self::post) if all its origins have completed. Makes no progress.
    pub fn try_end_exposure(&self) -> Result<bool> {
        let exposure = &mut self.epochs.lock().exposure;
        let Some(receives) = exposure else {
            return Err(out_of_turn("no epoch of MPI_Win_post is open on this window", "call MPI_Win_post first"));
        };
        while let Some(&last) = receives.last() {
            if self.engine().take(last)?.is_none() {
                return Ok(false);
            }
            receives.pop();
        }
        *exposure = None;
        Ok(true)
    }
}
