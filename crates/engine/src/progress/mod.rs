//! The progress loop, which is also the executor, and every way to wait on it.
//!
//! Any waiting call, and the service thread, can advance any operation. Futures are polled with no lock held.

mod errand;
mod idle;
mod lock;
mod pending;
mod primitives;
mod service;
mod sleep;
mod tasks;

use std::pin::pin;
use std::task::{self, Poll, Waker};

pub(crate) use errand::{Errand, SHORTEST_OVERLAPPED};
use idle::Idle;
pub(crate) use idle::Patience;
pub use lock::BiasedLock;
pub use pending::Pending;
pub(crate) use service::Service;
use sleep::Rest;
pub use tasks::Runner;
pub(crate) use tasks::Tasks;

use crate::engine::State;
use crate::hangs::Clue;
use crate::request::{Requests, Stage};
use crate::{Completion, Engine, Process, Request, Result, Status};

/// A program that only tests never sleeps, so it urges its peers after this many tests in vain.
const VAIN_TESTS_BEFORE_URGING: u32 = 1 << 14;
/// Where ranks share cores, a yield costs about as much as this many tests.
const VAIN_TESTS_BETWEEN_YIELDS: u32 = 32;

impl Engine {
    /// One turn of the progress loop. Returns whether anything happened.
    #[inline(never)]
    pub(crate) fn advance(&self, runner: Runner) -> bool {
        if runner == Runner::ProgramThread {
            self.errand.withdraw();
        }
        let mut state = self.state.lock();
        let moved = state.messaging.advance();
        if state.tasks.is_empty() {
            return moved;
        }
        drop(state);
        self.poll_tasks(runner) | moved
    }

    /// One turn of the progress loop, for a call that is about to look at several requests.
    pub fn catch_up(&self) {
        self.advance(Runner::ProgramThread);
    }

    /// One turn of the progress loop, for a call that must not block, and that the program repeats while it waits.
    pub fn progress(&self) {
        self.poll_or_yield(1);
    }

    /// The same for a test or probe, which programs also make between steps of their work. Returns whether anything
    /// happened.
    #[inline]
    pub fn progress_for_test(&self) -> bool {
        self.poll_or_yield(VAIN_TESTS_BETWEEN_YIELDS)
    }

    #[inline(always)]
    fn poll_or_yield(&self, turns_between_yields: u32) -> bool {
        if self.advance(Runner::ProgramThread) {
            return true;
        }
        let count = self.patience.count_vain_test();
        if count.is_multiple_of(VAIN_TESTS_BEFORE_URGING) {
            self.urge_peers();
        }
        if self.patience.yields_at_once() && count.is_multiple_of(turns_between_yields) {
            std::thread::yield_now();
        }
        self.note_vain_test();
        false
    }

    /// Makes progress until `ready` gives a value: spinning, then yielding, then asleep.
    ///
    /// Whoever makes `ready` true by other means than a message must ring this rank's bell.
    #[inline(always)]
    pub fn wait_until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut idle = Idle::default();
        let (mut moved, mut first_sleep) = (true, None);
        loop {
            if let Some(value) = ready() {
                return value;
            }
            if moved {
                idle = Idle::default();
            } else if idle.pause(self)
                && let Some(value) = self.sleep_for(Rest::Sleep(&mut first_sleep), &mut ready)
            {
                return value;
            }
            moved = self.advance(Runner::ProgramThread);
        }
    }

    /// Wakes this process's sleeping threads, after a change that no message announces.
    #[inline]
    pub fn wake_waiters(&self) {
        if let Some(bell) = self.bell {
            bell.ring();
        }
    }

    /// Calls on the service threads of the peers whose part of a transfer is outstanding.
    fn urge_peers(&self) {
        let Some(node) = self.node() else { return };
        let peers = self.state.lock().messaging.awaited_peers();
        let seats =
            peers.into_iter().filter_map(|peer| node.seat_of(peer)).chain(self.desks.take_missed(node.peers().len()));
        seats.filter(|&seat| seat != node.own_seat()).for_each(|seat| node.urge(seat));
    }

    /// Has a process make progress even if its program is computing. This costs it a thread switch.
    pub fn urge(&self, process: Process) {
        if let Some((node, seat)) = self.node().zip(self.seat_of(process)) {
            node.urge(seat);
        }
    }

    /// Drives a future to its end on this thread's stack.
    #[inline(always)]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        self.wait_until(
            #[inline(always)]
            || poll_once(future.as_mut()),
        )
    }

    /// The result of a request that has ended, which frees it. Makes no progress.
    #[inline(always)]
    pub fn take(&self, request: Request) -> Result<Option<Completion>> {
        if request == Request::DONE {
            return Ok(Some(Completion::EMPTY));
        }
        let requests = &mut self.state.lock().messaging.requests;
        let Some(index) = self.index_if_ended(requests, request)? else { return Ok(None) };
        let mut status = Status::EMPTY;
        let error = requests.retire(index, |found| status = *found);
        Ok(Some(Completion { status, error }))
    }

    /// Like [`take`](Self::take), but the request stays.
    pub fn peek(&self, request: Request) -> Result<Option<Completion>> {
        if request == Request::DONE {
            return Ok(Some(Completion::EMPTY));
        }
        let requests = &self.state.lock().messaging.requests;
        Ok(self.index_if_ended(requests, request)?.and_then(|index| requests.peek(index)))
    }

    /// Whether [`take`](Self::take) would give a result.
    #[inline(always)]
    pub fn has_ended(&self, request: Request) -> Result<bool> {
        Ok(request == Request::DONE || self.index_if_ended(&self.state.lock().messaging.requests, request)?.is_some())
    }

    #[inline(always)]
    fn index_if_ended(&self, requests: &Requests, request: Request) -> Result<Option<u32>> {
        let index = requests.find(request)?;
        if requests[index].stage == Stage::Done {
            return Ok(Some(index));
        }
        self.note(move || Clue::Request(index));
        Ok(None)
    }

    /// Makes progress once, then tries to [`take`](Self::take) the request.
    pub fn test(&self, request: Request) -> Result<Option<Completion>> {
        if let Some(completion) = self.take(request)? {
            return Ok(Some(completion));
        }
        if self.progress_for_test() { self.take(request) } else { Ok(None) }
    }

    /// Blocks until the request has ended, and frees it. The outer error means that it is no request.
    pub fn wait(&self, request: Request) -> Result<Completion> {
        let mut status = None;
        match (self.wait_with(request, |found| status = Some(*found)), status) {
            (result, Some(status)) => Ok(Completion { status, error: result.err() }),
            (result, None) => result.map(|()| Completion::EMPTY),
        }
    }

    /// Like [`wait`](Self::wait), but lends the status to `report`, which must not call the engine.
    #[inline(always)]
    pub fn wait_with(&self, request: Request, report: impl FnOnce(&Status)) -> Result<()> {
        if request == Request::DONE {
            report(&Status::EMPTY);
            return Ok(());
        }
        loop {
            let mut state = self.state.lock();
            let requests = &mut state.messaging.requests;
            let index = requests.find(request)?;
            if requests[index].stage == Stage::Done {
                return requests.retire(index, report).map_or(Ok(()), Err);
            }
            drop(state);
            self.await_end(index);
        }
    }

    /// Returns when the slot's operation has ended, or another thread has taken the request.
    #[inline(never)]
    fn await_end(&self, index: u32) {
        let is_over = |state: &State| matches!(state.messaging.requests[index].stage, Stage::Done | Stage::Free);
        self.errand.withdraw();
        let mut state = self.state.lock();
        if state.tasks.is_empty() {
            for _ in 0..=self.spins_under_lock() {
                let moved = state.messaging.advance();
                if is_over(&state) {
                    return;
                } else if !moved && state.messaging.far().is_none() {
                    // A turn that asks a network is pause enough.
                    std::hint::spin_loop();
                }
            }
        }
        drop(state);
        self.wait_until(|| {
            self.note(move || Clue::Request(index));
            is_over(&self.state.lock()).then_some(())
        });
    }

    /// Gives up a request. Its operation goes on.
    pub fn free(&self, request: Request) -> Result<()> {
        if request != Request::DONE {
            let requests = &mut self.state.lock().messaging.requests;
            requests.detach(requests.find(request)?);
        }
        Ok(())
    }

    /// Withdraws a send or receive that has not been matched. Its status tells whether that worked.
    pub fn cancel(&self, request: Request) -> Result<()> {
        if request != Request::DONE {
            let messaging = &mut self.state.lock().messaging;
            messaging.cancel(messaging.requests.find(request)?);
        }
        // Programs expect a send to their own process to be settled when the call returns.
        let own = self.node().map(|node| node.peers()[node.own_seat()]);
        let is_settled = || own.is_none_or(|own| !self.state.lock().messaging.awaits_verdict(request, own));
        self.advance(Runner::AnyThread);
        self.wait_until(|| is_settled().then_some(()));
        self.wake_waiters();
        Ok(())
    }
}

/// Futures are polled on every turn of the loop, so they need no waker.
#[inline(always)]
pub(crate) fn poll_once<F: Future + ?Sized>(future: std::pin::Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}
