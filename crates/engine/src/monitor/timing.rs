//! Times the program's calls for the report, and finds the waiting in them and who caused it.
//!
//! A *lull* is a run of turns of the progress loop in which nothing moves. One that outlasts the gaps within a transfer
//! is waiting, and is laid at the door of the rank that ended it.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use volley_figures::{At, CallTimes, Visit, now};
use volley_transport::Peer;

use super::Report;
use crate::{Engine, Process};

/// In nanoseconds. A peer on the same machine writes the next piece of a message sooner than this.
const SHORTEST_WAIT: u64 = 3_000;
/// A call's waits go to the rank that ended the last one, unless that was this many times shorter than the longest.
/// So a stray message does not take the blame for a receive, nor a later round for a collective.
const NEGLIGIBLE: u64 = 64;

/// Entry points test this before they know of any engine, and a process has only one that reports.
static IS_TIMING: AtomicBool = AtomicBool::new(false);

thread_local!(static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) });

pub(super) fn begin() {
    IS_TIMING.store(true, Relaxed);
}

/// Whether calls should be [timed](Engine::time_call).
#[inline(always)]
pub fn is_timing() -> bool {
    IS_TIMING.load(Relaxed)
}

/// A rank of the world that has yet to post on a desk, and the step of that post.
type Awaited = Option<(u32, u64)>;

struct Lull {
    start: u64,
    end: u64,
    /// If either changes, something has moved.
    events: u64,
    awaited: Awaited,
    obstacle: Option<Peer>,
}

struct Call {
    times: At<CallTimes>,
    visit: At<Visit>,
    awaited: Awaited,
    lull: Option<Lull>,
    longest_wait: u64,
    culprit: Option<u32>,
    /// When it last tested or probed in vain.
    in_vain_at: Option<u64>,
}

impl Call {
    fn end_lull(&mut self, engine: &Engine) {
        let Some(lull) = self.lull.take() else { return };
        let wait = Some(lull.end - lull.start).filter(|&wait| wait >= SHORTEST_WAIT).unwrap_or(0);
        if wait > self.longest_wait / NEGLIGIBLE {
            let ender = || engine.state.lock().messaging.take_last_heard().or(lull.obstacle).map(|peer| peer.0);
            self.culprit = lull.awaited.map(|(rank, _)| rank).or_else(ender).filter(|&rank| rank < engine.job_size());
            self.longest_wait = self.longest_wait.max(wait);
        }
        engine.with_report(|report| {
            let visit = &mut report.sheet[self.visit];
            (visit.waited, visit.waiting_since) = (visit.waited + wait, 0);
        });
    }

    fn idle(&mut self, engine: &Engine) {
        let (events, awaited) = (engine.state.lock().messaging.events(), self.awaited.take());
        let step = |awaited: Awaited| awaited.map(|(_, step)| step);
        match &mut self.lull {
            Some(lull) if lull.events == events && (awaited.is_none() || step(lull.awaited) == step(awaited)) => {
                lull.awaited = awaited.or(lull.awaited);
            }
            _ => {
                self.end_lull(engine);
                let mut state = engine.state.lock();
                state.messaging.take_last_heard();
                let (start, obstacle) = (now(), state.messaging.obstacle());
                drop(state);
                self.lull = Some(Lull { start, end: start, events, awaited, obstacle });
                engine.with_report(|report| report.sheet[self.visit].waiting_since = start);
            }
        }
    }
}

fn with_call(action: impl FnOnce(&mut Call)) {
    CURRENT.with_borrow_mut(|call| call.as_mut().map(action));
}

/// Ends the timing of a call when it is dropped.
pub struct CallTimer<'a>(&'a Engine, std::marker::PhantomData<*const ()>);

impl Drop for CallTimer<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let Some(mut call) = CURRENT.take() else { return };
        call.end_lull(self.0);
        self.0.with_report(|report| {
            let (end, visit) = (now(), &mut report.sheet[call.visit]);
            // A test or probe that finds nothing is waiting, however short it is.
            if call.in_vain_at.is_some_and(|time| end - time < SHORTEST_WAIT) {
                visit.waited = end - visit.since;
            }
            let waited = visit.waited;
            report.leave(call.times, call.visit, end);
            if let Some(peer) = call.culprit.and_then(|rank| report.peer(rank)) {
                peer.waited += waited;
            }
        });
    }
}

/// A pause or a sleep, which lasts until this is dropped.
pub(crate) struct Idling;

impl Drop for Idling {
    #[cold]
    fn drop(&mut self) {
        with_call(|call| call.lull.iter_mut().for_each(|lull| lull.end = now()));
    }
}

impl Engine {
    #[inline(always)]
    fn with_report<T>(&self, action: impl FnOnce(&mut Report) -> T) -> Option<T> {
        self.bookkeeper.books.lock().report.as_mut().map(action)
    }

    /// Starts to time one of the program's calls. One that a callback makes is part of the call around it.
    #[inline(never)]
    pub fn time_call(&self, name: &'static str) -> Option<CallTimer<'_>> {
        CURRENT.with_borrow_mut(|current| {
            if current.is_some() {
                return None;
            }
            let (times, visit) = self.with_report(|report| report.enter(name, now()))??;
            let (awaited, lull, longest_wait, culprit, in_vain_at) = Default::default();
            *current = Some(Call { times, visit, awaited, lull, longest_wait, culprit, in_vain_at });
            Some(CallTimer(self, std::marker::PhantomData))
        })
    }

    /// Says that the last turn of the progress loop has done nothing.
    #[inline(always)]
    pub(crate) fn idling(&self) -> Option<Idling> {
        is_timing().then(|| self.start_idling())
    }

    #[cold]
    fn start_idling(&self) -> Idling {
        with_call(|call| call.idle(self));
        Idling
    }

    /// Says whose post on a desk is missing.
    pub(crate) fn note_awaited(&self, process: impl FnOnce() -> Process, step: u64) {
        if is_timing() {
            with_call(|call| call.awaited = Some((process().rank, step)));
        }
    }

    #[inline(always)]
    pub(crate) fn note_vain_test(&self) {
        if is_timing() {
            std::hint::cold_path();
            with_call(|call| call.in_vain_at = Some(now()));
        }
    }
}
