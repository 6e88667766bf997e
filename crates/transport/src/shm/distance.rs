//! Whether a ring's two ends share a cache.
//!
//! This is measured and not read from the topology, because schedulers and hypervisors move ranks between cores.

use std::time::{Duration, Instant};

/// With the clock's own cost, a line from a shared cache takes about half of this, and one from another die 1.5 times.
const FAR: Duration = Duration::from_nanos(100);
const FETCHES_BETWEEN_SAMPLES: u8 = 8;
/// The verdict follows the majority of about this many samples.
const MEMORY: u8 = 4;

#[derive(Default)]
pub(super) struct Distance {
    fetches: u8,
    slow_samples: u8,
}

impl Distance {
    /// Runs `fetch`, which reads a line that the other end writes, and times it now and then.
    pub fn observe<T>(&mut self, fetch: impl FnOnce() -> T) -> T {
        self.fetches = (self.fetches + 1) % FETCHES_BETWEEN_SAMPLES;
        if self.fetches != 0 || cfg!(loom) {
            return fetch();
        }
        let start = Instant::now();
        let value = fetch();
        let is_slow = start.elapsed() > FAR;
        self.slow_samples =
            if is_slow { MEMORY.min(self.slow_samples + 1) } else { self.slow_samples.saturating_sub(1) };
        value
    }

    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.slow_samples >= MEMORY / 2
    }
}
