//! The one place where a rank's threads sleep, and how anybody wakes them.
//!
//! A writer publishes and then reads the bell; a sleeper sets the bell and then looks for work. One of them must see
//! the other, which takes a fence on both sides. Writers are many and in a hurry, so the sleeper pays for both with
//! `membarrier`. Where that is refused, the bell is marked and writers fence for themselves.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::primitives::{Region, fence, heavy_fence, light_fence, sleep_on, wake_all};

const ASLEEP: u32 = 1;
const WRITERS_FENCE: u32 = 2;
/// The remaining bits count rings, so that a thread that is about to sleep notices one.
const RING: u32 = 4;

/// A rank's doorbell, in shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Bell(Region);

impl Bell {
    pub(super) fn new(line: Region) -> Self {
        Bell(line)
    }

    /// For a node on which some rank has no `membarrier`.
    pub(super) fn make_writers_fence(self) {
        self.0.half_word(0).fetch_or(WRITERS_FENCE, SeqCst);
    }

    /// Wakes the owner's sleeping threads. Call it after every write that the owner may be waiting for.
    #[inline(always)]
    pub fn ring(self) {
        if self.is_set() {
            self.wake();
        }
    }

    /// Whether the owner may miss what the caller has written so far, unless it is woken.
    #[inline(always)]
    pub fn is_set(self) -> bool {
        // ORDERING(bell): pairs with the heavy fence in `sleep_unless`.
        light_fence();
        let state = self.0.half_word(0).load(Acquire);
        state & (ASLEEP | WRITERS_FENCE) != 0 && self.is_set_after_fence()
    }

    #[cold]
    fn is_set_after_fence(self) -> bool {
        // ORDERING(bell): pairs with the plain fence in `sleep_unless`.
        fence(SeqCst);
        self.0.half_word(0).load(Acquire) & ASLEEP != 0
    }

    #[cold]
    pub(super) fn wake(self) {
        let word = self.0.half_word(0);
        let rung = |state: u32| (state & ASLEEP != 0).then(|| (state & !ASLEEP).wrapping_add(RING));
        if word.fetch_update(SeqCst, Relaxed, rung).is_ok() {
            wake_all(word);
        }
    }

    /// Once a thread has set the bell, this stays the same until it rings.
    pub fn tone(self) -> u32 {
        self.0.half_word(0).load(Acquire)
    }

    /// Sleeps until the bell rings, unless `has_work`, which sees every write whose ring came too early to count.
    /// It is given the [`tone`](Self::tone) that the thread would sleep on.
    pub fn sleep_unless(self, has_work: impl FnOnce(u32) -> bool) {
        let word = self.0.half_word(0);
        let state = word.fetch_or(ASLEEP, SeqCst) | ASLEEP;
        if state & WRITERS_FENCE == 0 {
            heavy_fence();
        } else {
            fence(SeqCst);
        }
        if has_work(state) {
            return;
        }
        // A signal, such as a profiler's, does not end the sleep.
        while word.load(SeqCst) == state {
            sleep_on(word, state);
        }
    }

    /// Sleeps for at most `time`, and returns whether it found work or was rung. A ring that it misses only delays it,
    /// so it disturbs nobody with a heavy fence.
    #[cfg(not(loom))]
    pub fn nap_unless(self, time: std::time::Duration, has_work: impl FnOnce() -> bool) -> bool {
        /// About as long as a store takes to leave its core, which makes a miss rare.
        const GRACE_SPINS: u32 = 32;
        let word = self.0.half_word(0);
        let state = word.fetch_or(ASLEEP, SeqCst) | ASLEEP;
        (0..GRACE_SPINS).for_each(|_| std::hint::spin_loop());
        if has_work() {
            return true;
        }
        super::primitives::nap_on(word, state, time);
        word.load(SeqCst) != state
    }
}
