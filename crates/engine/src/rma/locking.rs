//! Passive-target synchronization: locks and flushes.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::task::Poll;

use super::epochs::{Access, Held, out_of_turn};
use super::messages::wire::Locking;
use super::window::{Target, Window};
use super::{Dispatcher, LockKind};
use crate::hangs::Clue;
use crate::{Error, PROC_NULL, Result};

/// A flush with nothing to wait for still makes progress this often, in case the program is polling for a value that
/// only comes once this rank has served its peers.
const FLUSHES_BETWEEN_POLLS: u32 = 16;

/// What a flush waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The origin's buffers are free, and hold their results.
    Origin,
    /// The operations have taken effect at the target, too.
    Target,
}

impl Reach {
    #[inline(always)]
    fn mark(self) -> fn(&Target) -> &AtomicU64 {
        match self {
            Reach::Origin => |target| &target.last_holder,
            Reach::Target => |target| &target.last_order,
        }
    }
}

impl Window {
    fn ask(&self, target: &Target, locking: Locking) {
        self.order(target, |dispatcher, _| dispatcher.send_locking(target.address, locking));
    }

    async fn acquire(&self, target: &Target, kind: LockKind) {
        let rank = target.address.rank;
        let note = || self.engine().note(move || Clue::Lock { context: self.comm.context(), target: rank });
        let Some(control) = &target.control else {
            self.ask(target, Locking::Lock(kind));
            let is_granted = |dispatcher: &mut Dispatcher| {
                note();
                dispatcher.take_grant(self.hosting.number, rank)
            };
            return self.hear_from(target, is_granted).await;
        };
        let ticket = control.lock().request(kind);
        let is_granted = || control.lock().is_granted(ticket, control.waiter());
        std::future::poll_fn(|_| {
            if is_granted() {
                return Poll::Ready(());
            }
            note();
            Poll::Pending
        })
        .await;
    }

    /// Releases a lock behind the operations that it protects. The target's last order must then be settled.
    async fn release(&self, target: &Target, kind: LockKind) {
        // A target takes orders in sequence, but goes on reading for a long get after it has taken the next one.
        let reach = if target.control.is_some() { Reach::Target } else { Reach::Origin };
        self.settle(target, reach.mark()(target)).await;
        match &target.control {
            Some(control) if !control.unlock(kind, self.engine().node().map(AsRef::as_ref)) => {}
            Some(_) => self.ask(target, Locking::Review),
            None => self.ask(target, Locking::Unlock(kind)),
        }
    }

    /// Opens an epoch for one target. Without `check`, the program promises that no other lock conflicts.
    pub async fn lock(&self, rank: i32, kind: LockKind, check: bool) -> Result<()> {
        if rank == PROC_NULL {
            return Ok(());
        }
        let target = self.target(rank)?;
        {
            let epochs = &mut *self.epochs.lock();
            if !matches!(epochs.access, Access::Locked(_)) {
                epochs.require_no_access()?;
                epochs.access = Access::Locked(Default::default());
                self.is_open.store(false, Relaxed);
                self.is_passive.store(true, Relaxed);
            }
            if let Access::Locked(locks) = &mut epochs.access
                && locks.try_insert(rank as u32, Held { kind, is_taken: check }).is_err()
            {
                return Err(out_of_turn(
                    format!("this process has already locked rank {rank}"),
                    "call MPI_Win_unlock first",
                ));
            }
        }
        if check {
            self.acquire(target, kind).await;
        }
        target.is_open.store(true, Relaxed);
        self.refresh();
        Ok(())
    }

    pub async fn unlock(&self, rank: i32) -> Result<()> {
        if rank == PROC_NULL {
            return Ok(());
        }
        let target = self.target(rank)?;
        let held = {
            let access = &mut self.epochs.lock().access;
            let Access::Locked(locks) = access else { return Err(not_locked(rank)) };
            let held = target.is_open.load(Relaxed).then(|| locks.remove(&(rank as u32))).flatten();
            let held = held.ok_or_else(|| not_locked(rank))?;
            target.is_open.store(false, Relaxed);
            if locks.is_empty() {
                *access = Access::None;
                self.is_passive.store(false, Relaxed);
            }
            held
        };
        if held.is_taken {
            self.release(target, held.kind).await;
        }
        self.settle(target, &target.last_order).await;
        self.refresh();
        self.take_fault()
    }

    /// Takes every rank's lock shared.
    ///
    /// To wait for one lock while holding a higher rank's could close a cycle through exclusive lockers in the
    /// queues. So all are tried at once, and those above the first that is busy are given back before waiting for it.
    pub async fn lock_all(&self, check: bool) -> Result<()> {
        {
            let mut epochs = self.epochs.lock();
            epochs.require_no_access()?;
            epochs.access = Access::LockedAll { is_taken: check };
        }
        let mut rest = if check { &self.targets[..] } else { &[] };
        while let Some(busy) = self.try_locks(rest).await {
            self.acquire(&rest[busy], LockKind::Shared).await;
            rest = &rest[busy + 1..];
        }
        self.is_open.store(true, Relaxed);
        self.is_passive.store(true, Relaxed);
        self.refresh();
        Ok(())
    }

    /// Takes the locks up to the first that is busy, and returns its index.
    async fn try_locks(&self, targets: &[Target]) -> Option<usize> {
        let try_lock = |target: &Target| match &target.control {
            Some(control) => control.lock().try_shared(),
            None => {
                self.ask(target, Locking::Try);
                true
            }
        };
        let mut busy = targets.iter().position(|target| !try_lock(target));
        for (index, target) in targets[..busy.unwrap_or(targets.len())].iter().enumerate() {
            let mut is_taken = true;
            if target.control.is_none() {
                self.settle(target, &target.last_order).await;
                let rank = target.address.rank;
                is_taken =
                    self.engine().with_dispatcher(|dispatcher, _| dispatcher.take_grant(self.hosting.number, rank));
            }
            match busy {
                Some(first) if first < index && is_taken => self.release(target, LockKind::Shared).await,
                Some(first) if first < index => {}
                _ if !is_taken => busy = Some(index),
                _ => {}
            }
        }
        busy
    }

    pub async fn unlock_all(&self) -> Result<()> {
        let is_taken = {
            let access = &mut self.epochs.lock().access;
            let Access::LockedAll { is_taken } = *access else {
                return Err(out_of_turn(
                    "no epoch of MPI_Win_lock_all is open on this window",
                    "call MPI_Win_lock_all first",
                ));
            };
            *access = Access::None;
            self.is_open.store(false, Relaxed);
            self.is_passive.store(false, Relaxed);
            is_taken
        };
        for target in self.targets.iter().filter(|_| is_taken) {
            self.release(target, LockKind::Shared).await;
        }
        self.settle_all(Reach::Target.mark()).await;
        self.refresh();
        self.take_fault()
    }

    /// Blocks until the operations on one target have got so far.
    #[inline(always)]
    pub fn flush(&self, rank: i32, reach: Reach) -> Result<()> {
        if rank == PROC_NULL {
            return Ok(());
        }
        let target = self.target(rank)?;
        if !self.is_passive.load(Relaxed) || !self.may_access(target) {
            return Err(not_locked(rank));
        }
        // ORDERING(settled): pairs with the Release in `settle`.
        if reach.mark()(target).load(Acquire) != 0 {
            return self.await_flush(target, reach);
        }
        self.finish_flush(reach);
        Ok(())
    }

    /// Awaits what a flush would block for.
    pub async fn reaching(&self, rank: i32, reach: Reach) -> Result<()> {
        let target = self.target(rank)?;
        self.settle(target, reach.mark()(target)).await;
        Ok(())
    }

    #[inline(never)]
    fn await_flush(&self, target: &Target, reach: Reach) -> Result<()> {
        self.engine().block_on(self.settle(target, reach.mark()(target)));
        self.finish_flush(reach);
        self.take_fault()
    }

    /// Blocks until the operations on one target have done with the origin's buffers, in any kind of epoch.
    pub fn await_buffers(&self, rank: i32) -> Result<()> {
        let target = self.target(rank)?;
        self.engine().block_on(self.settle(target, &target.last_holder));
        Ok(())
    }

    /// Blocks until the operations on all targets have got so far.
    pub fn flush_all(&self, reach: Reach) -> Result<()> {
        if !self.is_passive.load(Relaxed) {
            return Err(out_of_turn(
                "this process holds no lock on the window",
                "call MPI_Win_lock or MPI_Win_lock_all first",
            ));
        }
        self.engine().block_on(self.settle_all(reach.mark()));
        self.finish_flush(reach);
        self.take_fault()
    }

    #[inline(always)]
    fn finish_flush(&self, reach: Reach) {
        // Stores have taken effect only when this thread's later loads can no longer pass them.
        if reach == Reach::Target && self.has_stored.load(Acquire) {
            self.has_stored.store(false, Relaxed);
            fence(SeqCst);
        } else {
            fence(AcqRel);
        }
        // A count that two threads lose between them only delays a poll.
        let count = self.flushes.load(Relaxed).wrapping_add(1);
        self.flushes.store(count, Relaxed);
        if count.is_multiple_of(FLUSHES_BETWEEN_POLLS) {
            self.engine().progress();
        }
    }

    /// At the ends of an epoch, the program's own stores count too.
    fn refresh(&self) {
        self.note_stores();
        self.finish_flush(Reach::Target);
    }

    /// Orders this thread's loads and stores with the operations on the window, and serves other ranks.
    pub fn sync(&self) {
        fence(SeqCst);
        self.engine().progress();
    }
}

#[cold]
fn not_locked(rank: i32) -> Error {
    out_of_turn(
        format!("this process has not locked rank {rank} with MPI_Win_lock"),
        "lock it first; MPI_Win_lock_all allows flushes too, and ends with MPI_Win_unlock_all",
    )
}
