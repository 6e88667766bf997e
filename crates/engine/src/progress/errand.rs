//! Overlap: the service thread moves a long nonblocking operation while the program is away.
//!
//! Calling the thread costs two thread switches, which are wasted on a program that waits at once. After such a call in
//! vain there is a pause, which bounds the waste at about a hundredth of the time.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use volley_transport::Peer;

use crate::{Engine, Request};

/// A shorter operation ends in less time than the service thread takes to start.
pub(crate) const SHORTEST_OVERLAPPED: usize = 512 << 10;
/// A program that is back this soon has had nothing else to do.
const SHORT_ABSENCE: Duration = Duration::from_micros(40);
const PAUSE: Duration = Duration::from_millis(1);
/// After so long without an event the thread calls on the peers, and after `PATIENCE` it gives up.
const BEFORE_URGING: Duration = Duration::from_micros(50);
const PATIENCE: Duration = Duration::from_millis(1);

/// Every field is a hint: a race between threads costs at most some overlap.
pub(crate) struct Errand {
    is_wanted: AtomicBool,
    latest: AtomicU32,
    epoch: Instant,
    /// Nanoseconds since the epoch.
    called_at: AtomicU64,
    paused_until: AtomicU64,
}

impl Default for Errand {
    fn default() -> Self {
        let (latest, called_at, paused_until) = Default::default();
        Errand { is_wanted: AtomicBool::new(false), latest, epoch: Instant::now(), called_at, paused_until }
    }
}

impl Errand {
    fn clock(&self, ahead: Duration) -> u64 {
        (self.epoch.elapsed() + ahead).as_nanos() as u64
    }

    /// Notes that a thread of the program makes progress itself.
    #[inline(always)]
    pub(super) fn withdraw(&self) {
        if self.is_wanted.load(Relaxed) {
            self.withdraw_and_learn();
        }
    }

    #[cold]
    fn withdraw_and_learn(&self) {
        self.is_wanted.store(false, Relaxed);
        if self.clock(Duration::ZERO) < self.called_at.load(Relaxed) + SHORT_ABSENCE.as_nanos() as u64 {
            self.paused_until.store(self.clock(PAUSE), Relaxed);
        }
    }
}

impl Engine {
    /// Lets an operation on `len` bytes go on even if the program now computes or sleeps.
    #[inline(always)]
    pub(crate) fn overlap(&self, request: Request, len: usize) -> Request {
        if len >= SHORTEST_OVERLAPPED && request != Request::DONE {
            self.call_service(request);
        }
        request
    }

    #[cold]
    fn call_service(&self, request: Request) {
        let errand = &self.errand;
        errand.latest.store(request.bits(), Relaxed);
        if let Some(node) = self.node().filter(|_| self.job_size() > 1)
            && !errand.is_wanted.load(Relaxed)
            && errand.clock(Duration::ZERO) >= errand.paused_until.load(Relaxed)
        {
            errand.is_wanted.store(true, Relaxed);
            node.interrupt_service();
            errand.called_at.store(errand.clock(Duration::ZERO), Relaxed);
        }
    }

    /// For the service thread. Returns false if it broke off after `stint`, with the errand unfinished.
    pub(super) fn run_errand(&self, stint: Duration) -> bool {
        let (errand, start) = (&self.errand, Instant::now());
        let (mut last_event, mut has_urged) = (start, false);
        // The program may share this core, and has the first claim on it.
        let is_wanted_after_yield = || {
            thread::yield_now();
            errand.is_wanted.load(Relaxed)
        };
        let mut is_wanted = errand.is_wanted.load(Relaxed) && is_wanted_after_yield();
        while is_wanted {
            if self.advance_in_background() {
                (last_event, has_urged, is_wanted) = (Instant::now(), false, errand.is_wanted.load(Relaxed));
                if last_event - start >= stint {
                    return !is_wanted;
                }
            } else if last_event.elapsed() >= PATIENCE || self.has_ended_errand() {
                errand.is_wanted.store(false, Relaxed);
                break;
            } else {
                if last_event.elapsed() >= BEFORE_URGING && !std::mem::replace(&mut has_urged, true) {
                    self.urge_peers();
                }
                is_wanted = is_wanted_after_yield();
            }
        }
        true
    }

    fn has_ended_errand(&self) -> bool {
        !matches!(self.peek(Request::from_bits(self.errand.latest.load(Relaxed))), Ok(None))
            && self.state.lock().messaging.is_settled(Peer(0))
    }
}
