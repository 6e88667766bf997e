//! Tells nonblocking sends that follow each other closely from those that stand alone.

use std::time::{Duration, Instant};

/// Sends that are further apart than a few system calls take are not worth holding back.
const GAP: Duration = Duration::from_micros(20);

/// The turn and time of the latest nonblocking send to one peer.
#[derive(Default)]
pub struct Burst(Option<(u64, Instant)>);

impl Burst {
    /// Notes a send in the transport's present turn.
    pub fn continues(&mut self, turn: u64) -> bool {
        let now = Instant::now();
        self.0.replace((turn, now)).is_some_and(|(last, time)| last == turn && now - time < GAP)
    }

    /// The time that a write has just taken is no gap.
    pub fn excuse_write(&mut self, turn: u64) {
        if let Some((_, time)) = self.0.as_mut().filter(|(last, _)| *last == turn) {
            *time = Instant::now();
        }
    }
}
