//! The threads that sleep on the bell, and the account of them that `mpirun` gets.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::thread::{Pid, gettid};
use rustix::time::{ClockId, clock_gettime};
use slab::Slab;
use volley_bootstrap::inquiry::{Account, Details, Doubt, Inquiry, Rest, Wait};

use super::{lock, python, stack};
use crate::Engine;

/// A thread that is asked, and finds work so many times in a row, does not count as waiting.
const TRIES: u32 = 16;

struct Nap {
    /// The state of the bell, which changes when it rings. `None` if the wait may end without a ring.
    tone: Option<u32>,
    is_asked: bool,
    /// Known if the thread has been asked.
    witness: Option<Box<(Pid, Wait)>>,
}

#[derive(Default)]
pub(super) struct Sleepers {
    naps: Slab<Nap>,
    naps_begun: u64,
    /// The inquiry that threads have been woken for, and how many of them have yet to lie down again or leave.
    inquiry: Option<Inquiry>,
    awaited: usize,
}

/// A thread on its way to sleep.
pub(crate) struct Sleeper<'a> {
    engine: &'a Engine,
    nap: Option<usize>,
    /// Above 0 while the thread is awaited.
    tries_left: u32,
    wait: Option<Wait>,
}

impl<'a> Sleeper<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Sleeper { engine, nap: None, tries_left: 0, wait: None }
    }

    /// Calls `ready`. If the thread has been asked, that shows what it waits for.
    pub fn check(&mut self, ready: &mut dyn FnMut() -> bool) -> bool {
        if self.tries_left == 0 {
            return ready();
        }
        self.wait = self.engine.describe_wait(ready);
        self.wait.is_none()
    }

    /// Call it last before sleeping.
    pub fn lie_down(&mut self, tone: Option<u32>) {
        let witness = self
            .wait
            .take()
            .map(|wait| Box::new((gettid(), Wait { stack: stack::capture(), place: python::place(), ..wait })));
        let mut sleepers = lock(&self.engine.hangs.sleepers);
        self.nap = Some(sleepers.naps.insert(Nap { tone, is_asked: false, witness }));
        sleepers.naps_begun += 1;
        if std::mem::take(&mut self.tries_left) > 0 {
            self.engine.count_off(sleepers);
        }
    }

    /// Call it after sleeping or finding work. Returns whether the thread has been asked, and should try again at once.
    pub fn rise(&mut self) -> bool {
        match self.nap.take() {
            Some(nap) if lock(&self.engine.hangs.sleepers).naps.remove(nap).is_asked => self.tries_left = TRIES,
            None if self.tries_left > 1 => {
                self.tries_left -= 1;
                std::thread::yield_now();
            }
            _ => return false,
        }
        true
    }
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        if self.tries_left > 0 {
            self.engine.count_off(lock(&self.engine.hangs.sleepers));
        }
    }
}

impl Engine {
    /// For the service thread: takes up `mpirun`'s inquiry, if there is one.
    pub(crate) fn serve_inquiry(&self) {
        let Some(inquiry) = self.job().take_inquiry() else { return };
        let mut sleepers = lock(&self.hangs.sleepers);
        let Sleepers { naps, awaited, .. } = &mut *sleepers;
        for (_, nap) in naps.iter_mut().filter(|(_, nap)| inquiry.is_detailed && !nap.is_asked) {
            nap.is_asked = true;
            *awaited += 1;
        }
        if sleepers.awaited == 0 {
            return self.answer(&inquiry, sleepers);
        }
        sleepers.inquiry = Some(inquiry);
        drop(sleepers);
        self.wake_waiters();
    }

    fn count_off(&self, mut sleepers: MutexGuard<'_, Sleepers>) {
        sleepers.awaited -= 1;
        if sleepers.awaited == 0
            && let Some(inquiry) = sleepers.inquiry.take()
        {
            self.answer(&inquiry, sleepers);
        }
    }

    fn answer(&self, inquiry: &Inquiry, sleepers: MutexGuard<'_, Sleepers>) {
        let rest = self.rest(inquiry, &sleepers);
        let witnesses =
            sleepers.naps.iter().filter(|_| inquiry.is_detailed).filter_map(|(_, nap)| nap.witness.as_ref());
        let waits = witnesses.map(|witness| witness.1.clone()).collect();
        drop(sleepers);
        let details = if inquiry.is_detailed { self.details(waits) } else { Details::default() };
        self.job().give_account(inquiry.round, Account { rest, details });
    }

    /// No thread lies down or gets up meanwhile, since the caller holds the list.
    fn rest(&self, inquiry: &Inquiry, sleepers: &Sleepers) -> Option<Rest> {
        if sleepers.naps.is_empty() {
            return None;
        }
        let (threads, outside_work) = (self.look_at_threads(sleepers), self.first_outside_work().map(String::from));
        let mut state = self.state.lock();
        let is_busy = state.messaging.has_far_work() || state.tasks.any_being_polled();
        let (sent, received) = state.messaging.far_traffic();
        let balance = inquiry.exited.sum_outside(sent).wrapping_sub(received);
        let activity = sent.iter().fold(state.messaging.events(), |sum, &amount| sum.wrapping_add(amount));
        drop(state);
        // This comes last, because a thread or a piece of work that has ended by now has rung before.
        let tone = self.bell?.tone();
        let cpu_time = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        (!is_busy && sleepers.naps.iter().all(|(_, nap)| nap.tone == Some(tone))).then_some(Rest {
            mark: [sleepers.naps_begun, activity],
            balance,
            outside_work,
            cpu_time,
            ..threads
        })
    }

    fn first_outside_work(&self) -> Option<&'static str> {
        // A receive from another job outlives its communicator, so a meeting counts for good.
        (self.directory.knows_others().then_some("met another job"))
            .or_else(|| self.ports.are_any_open().then_some("an open port"))
            .or_else(|| lock(&self.hangs.outside_work).iter().next().map(|(_, &what)| what))
    }

    /// The fields that say whether something other than the sleepers might call MPI.
    fn look_at_threads(&self, sleepers: &Sleepers) -> Rest {
        let status = std::fs::read("/proc/self/status").unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<usize>().ok());
        let is_traced = field("TracerPid:").is_some_and(|tracer| tracer != 0);
        // A thread says who it is when it is asked, which is before the first snapshot.
        let is_sole =
            |sole: &Pid| sleepers.naps.iter().all(|(_, nap)| nap.witness.as_ref().is_none_or(|it| it.0 == *sole));
        let has_many_callers = self.hangs.has_many_callers.load(Relaxed);
        let is_promised = !has_many_callers && self.hangs.sole_caller.get().is_some_and(is_sole);
        // The one more is the service thread. An interpreter's threads are its own affair.
        let threads = sleepers.naps.len() + self.hangs.bystanders.load(Relaxed) as usize + 1;
        let has_other_threads = field("Threads:") != Some(threads) || python::is_running();
        let doubt = is_traced.then_some(Doubt::Debugger);
        let doubt = doubt.or((has_other_threads && !is_promised).then_some(Doubt::OtherThreads));
        Rest { doubt, has_other_threads, has_many_callers, ..Rest::default() }
    }
}
