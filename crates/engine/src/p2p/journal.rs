//! Events for tools. They happen under the lock and on any thread, so they are kept here until a tool takes them.
//!
//! The paths of a short send and of a receive that was posted in time raise none.

use volley_params::Event;

use super::messaging::Protocol;
use crate::comm::Traffic;
use crate::{Context, Engine, Status};

/// How many events are kept. Further ones are only counted.
const CAPACITY: usize = 1 << 16;

/// A message to which something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrence {
    /// See [`event_clock`].
    pub time: i64,
    /// The other side's rank in the communicator.
    pub rank: i32,
    pub tag: i32,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Happened(Occurrence),
    Dropped(u64),
}

/// Nanoseconds on the clock of `MPI_Wtime`.
pub fn event_clock() -> i64 {
    volley_figures::now() as i64
}

struct Listener {
    id: u64,
    event: Event,
    context: Context,
    dropped: u64,
}

#[derive(Default)]
pub(super) struct Journal {
    listeners: Vec<Listener>,
    notices: Vec<(u64, Notice)>,
}

impl Journal {
    pub fn record(&mut self, event: Event, context: Context, Status { source: rank, tag, bytes, .. }: Status) {
        // A sender is held back for the messages of a communicator's collectives, too.
        let context = if event == Event::Throttled { context.with(Traffic::Program) } else { context };
        for listener in self.listeners.iter_mut().filter(|it| (it.event, it.context) == (event, context)) {
            if self.notices.len() < CAPACITY {
                self.notices
                    .push((listener.id, Notice::Happened(Occurrence { time: event_clock(), rank, tag, bytes })));
            } else {
                listener.dropped += 1;
            }
        }
    }

    fn note_drops(&mut self) {
        for listener in self.listeners.iter_mut().filter(|listener| listener.dropped > 0) {
            self.notices.push((listener.id, Notice::Dropped(std::mem::take(&mut listener.dropped))));
        }
    }
}

impl Protocol {
    /// Raises an event about the unexpected message in a slot.
    #[inline(always)]
    pub(super) fn raise(&mut self, event: Event, index: u32) {
        if !self.journal.listeners.is_empty() {
            self.record_arrival(event, index);
        }
    }

    #[cold]
    fn record_arrival(&mut self, event: Event, index: u32) {
        let slot = &self.requests[index];
        self.journal.record(event, self.mailroom.at(slot.channel).context, slot.status);
    }
}

impl Engine {
    /// Keeps these events of a communicator from now on, under a number of the caller's.
    pub fn subscribe(&self, id: u64, event: Event, context: Context) {
        self.state.lock().messaging.journal.listeners.push(Listener { id, event, context, dropped: 0 });
    }

    /// What has been kept can still be taken.
    pub fn unsubscribe(&self, id: u64) {
        let journal = &mut self.state.lock().messaging.journal;
        journal.note_drops();
        journal.listeners.retain(|listener| listener.id != id);
    }

    /// All that has been kept, oldest first, each with its listener's number.
    pub fn take_notices(&self) -> Vec<(u64, Notice)> {
        let journal = &mut self.state.lock().messaging.journal;
        journal.note_drops();
        std::mem::take(&mut journal.notices)
    }
}
