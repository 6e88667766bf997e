//! The gate that keeps accumulates of every size and route atomic with each other.
//!
//! A processor's atomic enters *shared*: it takes one of several lanes, so that origins rarely meet on a cache line.
//! Every other update enters *alone*: it queues at the door, then waits for the lanes to empty. Nobody inside waits
//! for anything, and long updates enter once for each part, so those outside never need to sleep.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::primitives::{AtomicU32, order_update_before_load, spin_until};

/// After this many attempts a shared entry queues at the door like the others, so that it cannot starve.
const SHARED_ATTEMPTS: usize = 2;

#[derive(Default)]
#[repr(C, align(128))]
struct Door {
    next: AtomicU32,
    serving: AtomicU32,
}

#[derive(Default)]
#[repr(C, align(128))]
struct Lane(AtomicU32);

/// Zeroed memory is an empty gate.
#[repr(C)]
pub struct Gate<const LANES: usize> {
    door: Door,
    lanes: [Lane; LANES],
}

/// Leaves the gate when it is dropped.
#[must_use]
pub struct Inside<'a> {
    word: &'a AtomicU32,
    on_leaving: u32,
}

impl<const LANES: usize> Default for Gate<LANES> {
    fn default() -> Self {
        Gate { door: Door::default(), lanes: std::array::from_fn(|_| Lane::default()) }
    }
}

impl<const LANES: usize> Gate<LANES> {
    /// Enters beside others who enter shared. Callers that give different numbers tend not to slow each other.
    #[inline(always)]
    pub fn enter_shared(&self, number: usize) -> Inside<'_> {
        let lane = &self.lanes[number % LANES].0;
        self.try_lane(lane).unwrap_or_else(|| self.enter_crowded(lane))
    }

    #[inline(always)]
    fn try_lane<'a>(&self, lane: &'a AtomicU32) -> Option<Inside<'a>> {
        // ORDERING(gate-closed): pairs with `enter_alone`. We see its ticket, or it sees our lane.
        lane.compare_exchange(0, 1, SeqCst, Relaxed).ok()?;
        let inside = Inside { word: lane, on_leaving: 0 };
        order_update_before_load();
        // ORDERING(gate-left): pairs with the Release in `Inside::drop`.
        (self.door.next.load(SeqCst) == self.door.serving.load(Acquire)).then_some(inside)
    }

    #[cold]
    fn enter_crowded<'a>(&'a self, lane: &'a AtomicU32) -> Inside<'a> {
        for _ in 1..SHARED_ATTEMPTS {
            let queued = self.door.next.load(Relaxed);
            spin_until(|| self.door.serving.load(Relaxed).wrapping_sub(queued) as i32 >= 0);
            spin_until(|| lane.load(Relaxed) == 0);
            if let Some(inside) = self.try_lane(lane) {
                return inside;
            }
        }
        self.enter_alone()
    }

    /// Enters once everybody who came earlier has left.
    pub fn enter_alone(&self) -> Inside<'_> {
        // ORDERING(gate-closed): pairs with `try_lane`.
        let ticket = self.door.next.fetch_add(1, SeqCst);
        order_update_before_load();
        // ORDERING(gate-left): these loads pair with the Release in `Inside::drop`.
        spin_until(|| self.door.serving.load(Acquire) == ticket);
        self.lanes.iter().for_each(|lane| spin_until(|| lane.0.load(SeqCst) == 0));
        Inside { word: &self.door.serving, on_leaving: ticket.wrapping_add(1) }
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // ORDERING(gate-left): pairs with the loads of whoever enters next.
        self.word.store(self.on_leaving, Release);
    }
}
