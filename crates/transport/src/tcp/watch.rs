//! The service thread's share of TCP: it opens connections, watches for silence, and stands in for the program.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};
use smallvec::SmallVec;

use super::stream::Line;
use super::switchboard::Switchboard;
use super::{Card, Loss, Shared, socket};

/// Why [`Post::await_duty`] returned.
#[derive(Debug)]
pub enum Duty {
    /// Poll the transport, while the service thread [is on duty](Watch::is_on_duty) and things happen.
    Poll,
    /// The caller's own descriptor is readable.
    Visitor,
    /// A peer that the program needs is gone for good.
    Report(Loss),
}

/// When the service thread must poll for a fabric: once the descriptor is readable, or the time has come.
#[derive(Clone)]
pub struct Vigil {
    pub descriptor: Option<Arc<OwnedFd>>,
    pub until: Instant,
}

/// What a process needs of its TCP transport without holding it.
pub struct Watch {
    pub(super) shared: Arc<Shared>,
    pub(super) card: Card,
    pub(super) switchboard: Mutex<Switchboard>,
    pub(super) lines: Mutex<Vec<Weak<Line>>>,
}

impl Watch {
    /// Where this process listens.
    pub fn card(&self) -> Card {
        self.card
    }

    /// For a thread that has polled and will now sleep on its bell: the next packet will ring it.
    /// Call it before any other thread can have used the transport.
    pub fn before_sleep(&self) {
        self.shared.shift.hand_over();
    }

    /// False once the program polls for itself again.
    pub fn is_on_duty(&self) -> bool {
        self.shared.shift.is_services()
    }

    /// Makes the calling thread the service thread. Connections open only while it awaits its duties.
    pub fn take_post(&self) -> Post<'_> {
        self.shared.shift.enlist_this_thread();
        Post {
            shared: &self.shared,
            switchboard: self.switchboard.lock().unwrap_or_else(PoisonError::into_inner),
            lines: self.lines.lock().unwrap_or_else(PoisonError::into_inner),
            next_tick: None,
            next_inspection: Instant::now(),
            losses: VecDeque::new(),
            must_poll: false,
        }
    }
}

pub struct Post<'a> {
    shared: &'a Shared,
    switchboard: MutexGuard<'a, Switchboard>,
    lines: MutexGuard<'a, Vec<Weak<Line>>>,
    next_tick: Option<Instant>,
    next_inspection: Instant,
    /// Each with the time to report it.
    losses: VecDeque<(Instant, Loss)>,
    must_poll: bool,
}

const INSPECTIONS_PER_TIMEOUT: u32 = 6;

impl Post<'_> {
    /// For a caller that breaks off polling, so that calls and visitors need not wait.
    pub fn poll_again(&mut self) {
        self.must_poll = true;
    }

    /// Sleeps until there is something to do that the transport cannot do by itself.
    pub fn await_duty(&mut self, visitors: BorrowedFd<'_>) -> io::Result<Duty> {
        let Shared { shift, bell, tick, .. } = self.shared;
        loop {
            let on_duty = shift.is_services();
            self.next_tick = (!on_duty).then(|| self.next_tick.unwrap_or_else(|| Instant::now() + *tick));
            let calls_due = self.switchboard.deadline();
            let inspection = (!self.lines.is_empty()).then_some(self.next_inspection);
            let (report, poll) = (self.losses.front().map(|(time, _)| *time), self.must_poll.then(Instant::now));
            let vigil = on_duty.then(|| self.shared.tray().vigil.clone()).flatten();
            let (fabric, nap_ends) = vigil.map_or((None, None), |vigil| (vigil.descriptor, Some(vigil.until)));
            let deadlines = [self.next_tick, calls_due, inspection, report, poll, nap_ends];

            let [has_visitor, is_alerted, has_calls, mut has_work] =
                self.sleep(visitors, on_duty, fabric.as_deref(), deadlines.into_iter().flatten().min())?;

            let now = Instant::now();
            let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= now);
            if is_alerted {
                shift.reset_alarm();
                self.take_orders(now);
            }
            if has_calls || is_due(calls_due) {
                self.switchboard.turn()?;
            }
            self.pass_on_outcomes();
            has_work |= self.shared.has_outcomes.load(Relaxed) | std::mem::take(&mut self.must_poll);
            if is_due(inspection) {
                self.inspect_lines(now);
            }
            if let Some((_, loss)) = self.losses.pop_front_if(|(time, _)| *time <= now) {
                return Ok(Duty::Report(loss));
            }
            if is_due(self.next_tick) {
                self.next_tick = None;
                has_work |= shift.tick();
            }
            if has_work && shift.is_services() {
                if bell.is_set() {
                    shift.hand_back();
                    bell.ring();
                } else if has_visitor {
                    self.poll_again();
                } else {
                    return Ok(Duty::Poll);
                }
            }
            if has_visitor {
                return Ok(Duty::Visitor);
            }
            // There may be nothing to wake a sleeper for. If there is, the poll does that.
            if is_due(nap_ends) && shift.is_services() {
                return Ok(Duty::Poll);
            }
        }
    }

    /// Tells whether the visitors, the alarm, the switchboard and the streams need attention.
    fn sleep(
        &self,
        visitors: BorrowedFd<'_>,
        on_duty: bool,
        fabric: Option<&OwnedFd>,
        deadline: Option<Instant>,
    ) -> io::Result<[bool; 4]> {
        // Nothing is allocated: in a forked child, which lacks this thread, a leak checker would find it lost.
        type Few<T> = SmallVec<[T; 6]>;
        let lines: Few<_> = self.lines.iter().filter_map(Weak::upgrade).take(2 * usize::from(on_duty)).collect();
        let Shared { shift, epoll, .. } = self.shared;
        let mut descriptors = Few::from_slice(&[visitors, shift.alarm(), self.switchboard.fd()]);
        descriptors.extend(on_duty.then(|| epoll.as_fd()));
        descriptors.extend(fabric.map(AsFd::as_fd));
        descriptors.extend(lines.first().filter(|_| lines.len() == 1).map(|lone| lone.socket.as_fd()));
        let mut watched: Few<_> = descriptors.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        socket::await_any(&mut watched, deadline)?;
        let any_ready = |some: &[PollFd<'_>]| some.iter().any(|fd| !fd.revents().is_empty());
        Ok([&watched[..1], &watched[1..2], &watched[2..3], &watched[3..]].map(any_ready))
    }

    fn take_orders(&mut self, now: Instant) {
        let (wanted, losses) = {
            let mut tray = self.shared.tray();
            (std::mem::take(&mut tray.wanted), std::mem::take(&mut tray.losses))
        };
        let due = now + volley_bootstrap::LAUNCHERS_HEAD_START.min(self.shared.timeout);
        self.losses.extend(losses.into_iter().map(|loss| (due, loss)));
        for peer in wanted {
            match self.shared.directory.callee(peer) {
                Ok(callee) => self.switchboard.dial(callee),
                Err(error) => self.switchboard.outcomes.push_back((self.shared.directory.process(peer), Err(error))),
            }
        }
    }

    fn pass_on_outcomes(&mut self) {
        while let Some((process, outcome)) = self.switchboard.outcomes.pop_front() {
            let line = outcome.map(|socket| Arc::new(Line { socket, went_silent: false.into() }));
            self.lines.extend(line.as_ref().map(Arc::downgrade));
            let peer = self.shared.directory.peer(process);
            let mut tray = self.shared.tray();
            tray.outcomes.push((peer, line));
            self.shared.has_outcomes.store(true, Relaxed);
        }
    }

    fn inspect_lines(&mut self, now: Instant) {
        let timeout = self.shared.timeout;
        self.next_inspection = now + timeout / INSPECTIONS_PER_TIMEOUT;
        self.lines.retain(|line| line.strong_count() > 0);
        for line in self.lines.iter().filter_map(Weak::upgrade).filter(|line| socket::is_silent(&line.socket, timeout))
        {
            // ORDERING(silent): pairs with the Acquire in `Tcp::close`, which runs when a read meets this shutdown.
            line.went_silent.store(true, Release);
            let _ = rustix::net::shutdown(&line.socket, rustix::net::Shutdown::Both);
        }
    }
}
