//! How a waiting thread sleeps: until its bell rings, or for a while if nobody will ring it.

use std::time::{Duration, Instant};

use volley_transport::Transport;

use super::{Idle, Runner};
use crate::Engine;
use crate::hangs::Sleeper;

/// A nap lasts this part of the wait so far, so it lengthens a wait by no more than that.
const NAPS_IN_A_WAIT: u32 = 16;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// Where ranks share cores, a silent peer is mostly waiting for its turn. So a sleep begins with a doze, which neither
/// interrupts the other cores nor calls on service threads.
const DOZE: Duration = Duration::from_millis(5);

impl Engine {
    /// Whether other ranks probably need this one's core.
    pub fn is_crowded(&self) -> bool {
        self.patience.yields_at_once()
    }

    /// Like [`wait_until`](Self::wait_until), for something that nobody announces, such as a neighbour's plain store.
    #[inline(always)]
    pub fn wait_for_store<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let (mut idle, mut drowsy_since) = (Idle::default(), None::<Instant>);
        loop {
            if let Some(value) = ready() {
                return value;
            }
            if self.advance(Runner::ProgramThread) {
                (idle, drowsy_since) = (Idle::default(), None);
            } else if let Some(since) = drowsy_since {
                let nap = (since.elapsed() / NAPS_IN_A_WAIT).clamp(SHORTEST_NAP, LONGEST_NAP);
                let mut ready = || {
                    self.note_wait(|| "a store to its memory".into());
                    ready()
                };
                if let Some(value) = self.sleep_for(Some(nap), &mut ready) {
                    return value;
                }
            } else if idle.pause(self) {
                drowsy_since = Some(Instant::now());
            }
        }
    }

    /// Sleeps until the bell rings or the `longest` time is over, unless `ready` gives a value first.
    #[inline(always)]
    pub(super) fn sleep_for<T>(&self, longest: Option<Duration>, ready: &mut impl FnMut() -> Option<T>) -> Option<T> {
        let mut value = None;
        self.sleep_unless(longest, &mut || {
            value = ready();
            value.is_some()
        });
        value
    }

    #[cold]
    fn sleep_unless(&self, longest: Option<Duration>, ready: &mut dyn FnMut() -> bool) {
        let Some(bell) = self.bell else { return };
        let _idling = self.idling();
        if longest.is_none() && self.is_crowded() && bell.nap_unless(DOZE, || self.finds_work(&mut *ready)) {
            return;
        }
        let (mut sleeper, mut is_ready) = (Sleeper::new(self), false);
        loop {
            let mut has_work = |tone| {
                let has_work = self.finds_work(|| {
                    is_ready = sleeper.check(ready);
                    is_ready
                });
                if !has_work {
                    self.urge_peers();
                    sleeper.lie_down(tone);
                }
                has_work
            };
            match longest {
                Some(time) => _ = bell.nap_unless(time, || has_work(None)),
                None => bell.sleep_unless(|tone| has_work(Some(tone))),
            }
            if is_ready || !sleeper.rise() {
                return;
            }
        }
    }

    /// The last look before a sleep. If it finds nothing, the next packet will ring the bell.
    fn finds_work(&self, ready: impl FnOnce() -> bool) -> bool {
        let events = self.state.lock().messaging.events();
        self.advance(Runner::ProgramThread);
        if ready() {
            return true;
        }
        // A task that another thread is polling may miss an event, and that thread may then leave.
        let mut state = self.state.lock();
        if state.messaging.events() != events || state.tasks.any_being_polled() {
            return true;
        }
        state.messaging.far().map(Transport::before_sleep);
        self.watch.get().inspect(|watch| watch.before_sleep());
        false
    }
}
