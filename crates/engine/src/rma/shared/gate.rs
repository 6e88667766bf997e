//! The gate that keeps accumulates of every size and route atomic with each other.
//!
//! A processor's atomic enters *shared*: it takes one of several lanes, so that origins rarely meet on a cache line.
//! Every other update enters *alone*: it closes the door, then waits for the lanes to empty. Nobody inside waits for
//! anything, and long updates enter once for each part, so those outside never need to sleep.
//!
//! The door has no queue, whose head might not be running when ranks outnumber cores. Instead, newcomers stand back
//! while anybody has waited long.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::primitives::{AtomicU32, PATIENT_LOOKS, order_update_before_load, spin_until};

#[derive(Default)]
#[repr(C, align(128))]
struct Door {
    closed: AtomicU32,
    impatient: AtomicU32,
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

/// Holds a lane or the door until it is dropped.
#[must_use]
pub struct Inside<'a>(&'a AtomicU32);

impl<'a> Inside<'a> {
    #[inline(always)]
    fn take(word: &'a AtomicU32) -> Option<Self> {
        // ORDERING(gate-closed): each side takes its word and then loads the other's, so one of them sees the other.
        word.compare_exchange(0, 1, SeqCst, Relaxed).ok()?;
        order_update_before_load();
        Some(Inside(word))
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // ORDERING(gate-left): pairs with `take`, and with the loads that follow it.
        self.0.store(0, Release);
    }
}

/// Repeats an attempt until it succeeds, or the caller has become impatient.
fn try_patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut looks = 0;
    spin_until(|| {
        looks += 1;
        attempt().map(Some).or((looks == PATIENT_LOOKS).then_some(None))
    })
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
        self.try_lane(lane).unwrap_or_else(|| self.wait_for_lane(lane))
    }

    #[inline(always)]
    fn try_lane<'a>(&self, lane: &'a AtomicU32) -> Option<Inside<'a>> {
        Inside::take(lane).filter(|_| self.door.closed.load(SeqCst) == 0)
    }

    #[cold]
    fn wait_for_lane<'a>(&'a self, lane: &'a AtomicU32) -> Inside<'a> {
        let is_free = || self.door.closed.load(Relaxed) == 0 && lane.load(Relaxed) == 0;
        try_patiently(|| is_free().then(|| self.try_lane(lane))?).unwrap_or_else(|| self.clear_lanes(self.insist()))
    }

    /// Enters when nobody else is inside.
    pub fn enter_alone(&self) -> Inside<'_> {
        let door = try_patiently(|| (self.door.impatient.load(Relaxed) == 0).then(|| self.try_door())?);
        self.clear_lanes(door.unwrap_or_else(|| self.insist()))
    }

    fn try_door(&self) -> Option<Inside<'_>> {
        (self.door.closed.load(Relaxed) == 0).then(|| Inside::take(&self.door.closed))?
    }

    #[cold]
    fn insist(&self) -> Inside<'_> {
        self.door.impatient.fetch_add(1, Relaxed);
        let door = spin_until(|| self.try_door());
        self.door.impatient.fetch_sub(1, Relaxed);
        door
    }

    fn clear_lanes<'a>(&self, door: Inside<'a>) -> Inside<'a> {
        self.lanes.iter().for_each(|lane| spin_until(|| (lane.0.load(SeqCst) == 0).then_some(())));
        door
    }
}
