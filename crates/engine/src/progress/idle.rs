//! What a thread does while it waits: it spins, then yields, then sleeps.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use volley_bootstrap::Job;
use volley_params::Settings;

use crate::Engine;

/// A spinning thread yields this often (about every 10 µs), in case another job shares its core.
const SPINS_BETWEEN_YIELDS: u32 = 512;
/// About 2 µs, in which most answers from the same machine arrive.
const SPINS_UNDER_LOCK: u32 = 128;
/// A yield that lasts this long went to a task that computes. Unlike a yield, a sleep ends as soon as there is work.
const SLOW_YIELD: Duration = Duration::from_millis(1);
/// A lone slow yield says little. So each one is followed by twice as many sleeps as the last, up to this many, and
/// each quick one takes one off.
const MOST_PROMPT_SLEEPS: u32 = 128;
const FEWEST_PROMPT_SLEEPS: u32 = 8;
const MOST_STRETCH: u32 = 16;

/// How this process waits.
pub(crate) struct Patience {
    crowded: bool,
    /// Multiplies every time after which a rank stops polling. Where ranks take turns on a core, a pause is mostly the
    /// others' turns. Ranks that slept through those would make them longer still, with a wake-up for each message.
    pub stretch: u32,
    before_sleep: Duration,
    vain_tests: AtomicU32,
    /// How many waits will sleep where they would yield. Threads may lose counts between them.
    prompt_sleeps: AtomicU32,
    /// How many the last slow yield led to, less the quick yields since.
    distrust: AtomicU32,
}

impl Patience {
    pub fn new(settings: &Settings, job: &Job) -> Self {
        let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
        let turns = if job.crowded() { job.local_ranks().len().div_ceil(cpus()) } else { 1 };
        let stretch = (turns as u32).clamp(1, MOST_STRETCH);
        Patience {
            crowded: settings.yield_when_idle.unwrap_or(job.crowded()),
            stretch,
            before_sleep: Duration::from_micros(settings.spin_micros).saturating_mul(stretch),
            vain_tests: AtomicU32::new(0),
            prompt_sleeps: AtomicU32::new(0),
            distrust: AtomicU32::new(0),
        }
    }

    /// Whether another rank probably needs this core.
    #[inline]
    pub fn yields_at_once(&self) -> bool {
        self.crowded
    }

    /// Counts roughly: a count that two threads lose between them only delays what depends on it.
    pub fn count_vain_test(&self) -> u32 {
        let count = self.vain_tests.load(Relaxed).wrapping_add(1);
        self.vain_tests.store(count, Relaxed);
        count
    }
}

impl Engine {
    /// How long a call that waits may keep the lock: not at all if another thread or rank needs it or the core.
    #[inline(always)]
    pub(crate) fn spins_under_lock(&self) -> u32 {
        if self.patience.crowded || self.state.is_contended() { 0 } else { SPINS_UNDER_LOCK }
    }
}

/// One stretch of waiting in which nothing has happened.
#[derive(Default)]
pub(super) struct Idle {
    spins: u32,
    since: Option<Instant>,
}

impl Idle {
    /// Lets a moment pass. Returns true, and starts afresh, when it is time to sleep.
    #[inline(always)]
    pub fn pause(&mut self, engine: &Engine) -> bool {
        let _idling = engine.idling();
        self.spins += 1;
        if self.spins < SPINS_BETWEEN_YIELDS && !engine.patience.crowded && !engine.state.is_contended() {
            std::hint::spin_loop();
            return false;
        }
        self.yield_core(&engine.patience)
    }

    #[inline(never)]
    fn yield_core(&mut self, patience: &Patience) -> bool {
        self.spins = 0;
        if let Some(left) = patience.prompt_sleeps.load(Relaxed).checked_sub(1) {
            patience.prompt_sleeps.store(left, Relaxed);
            return true;
        }
        let before = Instant::now();
        std::thread::yield_now();
        let after = Instant::now();
        let mut distrust = patience.distrust.load(Relaxed).saturating_sub(1);
        if after - before >= SLOW_YIELD * patience.stretch {
            distrust = (2 * distrust + FEWEST_PROMPT_SLEEPS).min(MOST_PROMPT_SLEEPS);
            patience.prompt_sleeps.store(distrust, Relaxed);
        }
        patience.distrust.store(distrust, Relaxed);
        let is_time = after - *self.since.get_or_insert(before) >= patience.before_sleep;
        if is_time {
            self.since = None;
        }
        is_time
    }
}
