//! The block that each rank of a window shares with the window's other ranks on its node.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use volley_transport::shm::Node;

use super::gate::{Gate, Inside};
use super::lock::{LockKind, TicketLock};

const LANES: usize = 16;
/// The lock's waiters are seats, folded into this many bits. The last bit is for the owner's queue of messages.
const SEAT_BITS: usize = 63;

#[repr(C)]
struct Words {
    lock: TicketLock,
    gate: Gate<LANES>,
    /// Where a dynamic window's table of regions is, and its length. They change under the gate.
    table: AtomicU64,
    regions: AtomicUsize,
}

/// A view of a control block, from one seat of the node.
#[derive(Clone, Copy)]
pub struct Control {
    /// Followed by a word for each seat: the number of the last of its errands that either side has claimed.
    words: NonNull<Words>,
    seats: u32,
    own_seat: u32,
}

// SAFETY: the block holds only atomics.
unsafe impl Send for Control {}
// SAFETY: as above.
unsafe impl Sync for Control {}

impl Control {
    pub const ALIGNMENT: usize = align_of::<Words>();
    /// The waiter bit of the origins that have asked the owner for the lock by message.
    pub const QUEUE_WAITS: u64 = 1 << SEAT_BITS;

    fn seats(node: Option<&Node>) -> usize {
        node.map_or(0, |node| node.peers().len())
    }

    pub fn size(node: Option<&Node>) -> usize {
        size_of::<Words>() + Self::seats(node) * size_of::<AtomicU64>()
    }

    /// # Safety
    /// `block` has the size and alignment above, started out zeroed, and outlives every copy of the view.
    pub unsafe fn new(block: NonNull<u8>, node: Option<&Node>) -> Self {
        let own_seat = node.map_or(0, Node::own_seat) as u32;
        Control { words: block.cast(), seats: Self::seats(node) as u32, own_seat }
    }

    #[inline(always)]
    fn words(&self) -> &Words {
        // SAFETY: `new` was promised a live block.
        unsafe { self.words.as_ref() }
    }

    #[inline(always)]
    pub fn enter_shared(&self) -> Inside<'_> {
        self.words().gate.enter_shared(self.own_seat as usize)
    }

    pub fn enter_alone(&self) -> Inside<'_> {
        self.words().gate.enter_alone()
    }

    pub fn lock(&self) -> &TicketLock {
        &self.words().lock
    }

    /// This process's bit among the lock's waiters.
    pub fn waiter(&self) -> u64 {
        1 << (self.own_seat as usize % SEAT_BITS)
    }

    /// Releases the lock and wakes the node's waiters. Returns whether the owner has origins in its queue.
    #[must_use]
    pub fn unlock(&self, kind: LockKind, node: Option<&Node>) -> bool {
        let waiters = self.lock().release(kind);
        if let Some(node) = node.filter(|_| waiters != 0) {
            let seats = (0..self.seats as usize).filter(|seat| waiters >> (seat % SEAT_BITS) & 1 != 0);
            seats.for_each(|seat| node.bell(seat).ring());
        }
        waiters & Self::QUEUE_WAITS != 0
    }

    pub fn table(&self) -> &AtomicU64 {
        &self.words().table
    }

    pub fn regions(&self) -> &AtomicUsize {
        &self.words().regions
    }

    /// Whether the caller, not the other side, is to carry out the errand of this number from this seat.
    #[inline]
    pub fn claim_errand(&self, seat: usize, number: u64) -> bool {
        assert!(seat < self.seats as usize);
        // SAFETY: the block has a word for each seat.
        let last = unsafe { self.words.add(1).cast::<AtomicU64>().add(seat).as_ref() };
        last.fetch_max(number, Relaxed) < number
    }
}
