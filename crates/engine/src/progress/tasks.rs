//! Futures that run in the background as requests.

use std::collections::VecDeque;
use std::pin::Pin;

use super::poll_once;
use crate::request::Stage;
use crate::{Engine, Request, Result, Status};

/// Which threads may poll a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// The service thread too.
    AnyThread,
    /// Only the program's own threads, because the task calls back into the program.
    ProgramThread,
}

struct Task {
    future: Pin<Box<dyn Future<Output = Result<Status>> + Send>>,
    runner: Runner,
    slot: u32,
}

#[derive(Default)]
pub(crate) struct Tasks {
    waiting: VecDeque<Task>,
    being_polled: usize,
}

impl Tasks {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn any_being_polled(&self) -> bool {
        self.being_polled > 0
    }
}

impl Engine {
    /// Polls a future once, and from then on in the progress loop. Its error will carry `owner`.
    pub fn spawn(
        &self,
        owner: u32,
        runner: Runner,
        future: impl Future<Output = Result<Status>> + Send + 'static,
    ) -> Result<Request> {
        self.spawn_boxed(owner, runner, Box::pin(future))
    }

    fn spawn_boxed(
        &self,
        owner: u32,
        runner: Runner,
        future: Pin<Box<dyn Future<Output = Result<Status>> + Send>>,
    ) -> Result<Request> {
        let request = self.open_request(owner)?;
        let mut state = self.state.lock();
        let slot = state.messaging.requests.find(request)?;
        state.tasks.being_polled += 1;
        drop(state);
        self.poll_task(Task { future, runner, slot });
        Ok(request)
    }

    /// Leaves even the first poll to the progress loop, so that a long operation does not run within its start.
    pub(crate) fn defer(
        &self,
        owner: u32,
        future: impl Future<Output = Result<Status>> + Send + 'static,
    ) -> Result<Request> {
        let (request, mut state) = (self.open_request(owner)?, self.state.lock());
        let slot = state.messaging.requests.find(request)?;
        state.tasks.waiting.push_back(Task { future: Box::pin(future), runner: Runner::AnyThread, slot });
        drop(state);
        self.wake_waiters();
        Ok(request)
    }

    /// A request that ends by [`complete`](Self::complete).
    pub fn open_request(&self, owner: u32) -> Result<Request> {
        let requests = &mut self.state.lock().messaging.requests;
        let (index, slot) = requests.allocate(Stage::Running)?;
        slot.owner = owner;
        Ok(requests.name(index))
    }

    /// Ends a request of [`open_request`](Self::open_request) that has not been freed.
    pub fn complete(&self, request: Request, result: Result<Status>) -> Result<()> {
        let slot = self.state.lock().messaging.requests.find(request)?;
        self.complete_slot(slot, result);
        Ok(())
    }

    fn complete_slot(&self, index: u32, result: Result<Status>) {
        self.state.lock().messaging.complete(index, result);
        self.wake_waiters();
    }

    /// Polls each task once, oldest first. Returns whether any ended.
    pub(super) fn poll_tasks(&self, poller: Runner) -> bool {
        let mut any_ended = false;
        let may_poll = |task: &Task| task.runner == Runner::AnyThread || poller == Runner::ProgramThread;
        let count = self.state.lock().tasks.waiting.iter().filter(|task| may_poll(task)).count();
        for _ in 0..count {
            let mut state = self.state.lock();
            let tasks = &mut state.tasks;
            // The others keep their places, so that a thread that is about to sleep misses none of them.
            let Some(task) = tasks.waiting.iter().position(may_poll).and_then(|at| tasks.waiting.remove(at)) else {
                break;
            };
            tasks.being_polled += 1;
            drop(state);
            any_ended |= self.poll_task(task);
        }
        any_ended
    }

    /// Polls the task behind a request, if it has one that no other thread is polling.
    pub(crate) fn poll_task_of(&self, slot: u32) {
        let mut state = self.state.lock();
        let tasks = &mut state.tasks;
        let position = tasks.waiting.iter().position(|task| task.slot == slot);
        let Some(task) = position.and_then(|position| tasks.waiting.remove(position)) else { return };
        tasks.being_polled += 1;
        drop(state);
        self.poll_task(task);
    }

    fn poll_task(&self, mut task: Task) -> bool {
        let Some(result) = poll_once(task.future.as_mut()) else {
            let tasks = &mut self.state.lock().tasks;
            tasks.being_polled -= 1;
            tasks.waiting.push_back(task);
            return false;
        };
        // What the future holds is released first, and outside the lock: dropping a communicator takes it.
        drop(task.future);
        self.complete_slot(task.slot, result);
        self.state.lock().tasks.being_polled -= 1;
        true
    }
}
