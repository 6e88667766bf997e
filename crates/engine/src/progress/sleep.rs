//! How a waiting thread sleeps: until its bell rings, or for a while if nobody will ring it.

use std::time::{Duration, Instant};

use volley_transport::Transport;

use super::{Idle, Runner};
use crate::Engine;
use crate::engine::State;
use crate::hangs::Sleeper;

/// A nap lasts this part of the wait so far, so it lengthens a wait by no more than that.
const NAPS_IN_A_WAIT: u32 = 16;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// Where ranks share cores, a silent peer is mostly waiting for its turn. So for this long a wait only dozes, which
/// neither interrupts the other cores nor calls on service threads.
const DOZE: Duration = Duration::from_millis(5);

pub(super) enum Rest<'a> {
    /// Until the bell rings. The time is that of the wait's first such sleep.
    Sleep(&'a mut Option<Instant>),
    /// At most so long.
    Nap(Duration),
}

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
                if let Some(value) = self.sleep_for(Rest::Nap(nap), &mut ready) {
                    return value;
                }
            } else if idle.pause(self) {
                drowsy_since = Some(Instant::now());
            }
        }
    }

    /// Rests, unless `ready` gives a value first.
    #[inline(always)]
    pub(super) fn sleep_for<T>(&self, rest: Rest, ready: &mut impl FnMut() -> Option<T>) -> Option<T> {
        let mut value = None;
        self.sleep_unless(rest, &mut || {
            value = ready();
            value.is_some()
        });
        value
    }

    #[cold]
    fn sleep_unless(&self, rest: Rest, ready: &mut dyn FnMut() -> bool) {
        let Some(bell) = self.bell else { return };
        let _idling = self.idling();
        let longest = match rest {
            Rest::Nap(time) => Some(time),
            Rest::Sleep(first) => {
                if self.is_crowded()
                    && let Some(left) = DOZE.checked_sub(first.get_or_insert_with(Instant::now).elapsed())
                    && bell.nap_unless(left, || self.finds_work(&mut *ready))
                {
                    return;
                }
                None
            }
        };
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
        // A task that another thread is polling may miss an event or that the bell is set, and that thread may leave.
        let events_if_unpolled = |state: &State| (!state.tasks.any_being_polled()).then(|| state.messaging.events());
        let before = events_if_unpolled(&self.state.lock());
        self.advance(Runner::ProgramThread);
        if ready() {
            return true;
        }
        let mut state = self.state.lock();
        if before.is_none() || events_if_unpolled(&state) != before {
            return true;
        }
        state.messaging.far().map(Transport::before_sleep);
        self.watch.get().inspect(|watch| watch.before_sleep());
        false
    }
}
