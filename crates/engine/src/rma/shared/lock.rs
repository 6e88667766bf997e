//! The lock of `MPI_Win_lock`: a readers-writer lock that is granted in the order of asking.
//!
//! One word counts requests and another releases, with the exclusive ones in the low half and the shared ones in the
//! high. A ticket is what the requests stood at. An exclusive one is due when all of those are released, and a shared
//! one when the exclusive ones among them are. Nothing here waits: the holder of a ticket asks again when it is woken.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::primitives::{AtomicU64, order_update_before_load};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

impl LockKind {
    fn count(self) -> u64 {
        match self {
            LockKind::Shared => 1 << 32,
            LockKind::Exclusive => 1,
        }
    }
}

/// A place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    kind: LockKind,
    earlier: u64,
}

/// Zeroed memory is a free lock.
#[derive(Default)]
#[repr(C, align(128))]
pub struct TicketLock {
    requests: AtomicU64,
    releases: AtomicU64,
    /// The bits of those who want to hear of the next release.
    waiters: AtomicU64,
}

impl TicketLock {
    /// The ticket must be released once it is due.
    pub fn request(&self, kind: LockKind) -> Ticket {
        Ticket { kind, earlier: self.requests.fetch_add(kind.count(), Relaxed) }
    }

    /// Takes the lock shared if that needs no wait.
    pub fn try_shared(&self) -> bool {
        let kind = LockKind::Shared;
        let take = |earlier: u64| self.is_due(Ticket { kind, earlier }).then(|| earlier.wrapping_add(kind.count()));
        self.requests.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    fn is_due(&self, ticket: Ticket) -> bool {
        // ORDERING(lock-released): pairs with the addition in `release`.
        let releases = self.releases.load(SeqCst);
        match ticket.kind {
            LockKind::Shared => releases as u32 == ticket.earlier as u32,
            LockKind::Exclusive => releases == ticket.earlier,
        }
    }

    /// Whether the ticket's holder has the lock. If not, a later `release` returns `waiter` among its bits.
    pub fn is_granted(&self, ticket: Ticket, waiter: u64) -> bool {
        if self.is_due(ticket) {
            return true;
        }
        // ORDERING(lock-waiters): pairs with `release`. It sees our bit, or we see its addition.
        if self.waiters.load(SeqCst) & waiter == 0 {
            self.waiters.fetch_or(waiter, SeqCst);
        }
        order_update_before_load();
        self.is_due(ticket)
    }

    /// Returns the bits of the waiters, whom the caller must wake.
    #[must_use]
    pub fn release(&self, kind: LockKind) -> u64 {
        // ORDERING(lock-released, lock-waiters): pairs with `is_due` and `is_granted`.
        self.releases.fetch_add(kind.count(), SeqCst);
        order_update_before_load();
        if self.waiters.load(SeqCst) == 0 { 0 } else { self.waiters.swap(0, SeqCst) }
    }
}
