//! Waiting for something that nobody announces, such as a neighbour's plain store.

use std::time::{Duration, Instant};

use super::{Idle, Runner};
use crate::Engine;
use crate::hangs::Sleeper;

/// A nap lasts this part of the wait so far, so it lengthens a wait by no more than that.
const NAPS_IN_A_WAIT: u32 = 16;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(10);

impl Engine {
    /// Whether other ranks probably need this one's core.
    pub fn is_crowded(&self) -> bool {
        self.patience.yields_at_once()
    }

    /// Like [`wait_until`](Self::wait_until), but it needs no bell: where that sleeps, this takes ever longer naps.
    #[inline(always)]
    pub fn wait_for_store<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let (mut idle, mut drowsy_since) = (Idle::default(), None);
        loop {
            if let Some(value) = ready() {
                return value;
            }
            if self.advance(Runner::ProgramThread) {
                (idle, drowsy_since) = (Idle::default(), None);
            } else if let Some(since) = drowsy_since {
                let mut value = None;
                self.nap_unless(since, &mut || {
                    value = ready();
                    value.is_some()
                });
                if let Some(value) = value {
                    return value;
                }
            } else if idle.pause(self) {
                drowsy_since = Some(Instant::now());
            }
        }
    }

    #[cold]
    fn nap_unless(&self, since: Instant, ready: &mut dyn FnMut() -> bool) {
        let Some(bell) = self.bell else { return };
        let _idling = self.idling();
        let (mut sleeper, mut is_ready) = (Sleeper::new(self), false);
        loop {
            bell.nap_unless((since.elapsed() / NAPS_IN_A_WAIT).clamp(SHORTEST_NAP, LONGEST_NAP), || {
                if self.advance(Runner::ProgramThread) {
                    return true;
                }
                is_ready = sleeper.check(&mut || {
                    self.note_wait(|| "a store to its memory".into());
                    ready()
                });
                if is_ready {
                    return true;
                }
                self.hand_over_networks(&mut self.state.lock());
                self.urge_peers();
                sleeper.lie_down(None);
                false
            });
            if is_ready || !sleeper.rise() {
                return;
            }
        }
    }
}
