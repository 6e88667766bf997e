//! Who looks after the sockets: the program's threads while they poll, and the service thread when they stop.
//!
//! A thread that sleeps on sockets is woken by every packet, even one that another thread reads. So while the program
//! polls, the service thread sleeps on a timer only, and takes over after a whole tick without a poll.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rustix::event::{EventfdFlags, eventfd};

const SERVICE: u8 = 0;
/// The program has polled since the last tick.
const PROGRAM: u8 = 1;
/// The service thread takes over at the next tick.
const ENDING: u8 = 2;

thread_local! {
    static IS_SERVICE_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The state guards no data: what is handed over lies behind the engine's lock, which each side takes after a change.
pub struct Shift {
    state: AtomicU8,
    alarm: OwnedFd,
}

impl Shift {
    pub fn new() -> io::Result<Self> {
        Ok(Shift { state: AtomicU8::new(SERVICE), alarm: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)? })
    }

    /// Makes the service thread look at its affairs again.
    pub fn alert(&self) {
        // A counter that is full is readable too.
        let _ = rustix::io::write(&self.alarm, &1u64.to_ne_bytes());
    }

    #[inline]
    pub fn note_poll(&self) {
        if self.state.load(Relaxed) != PROGRAM && !IS_SERVICE_THREAD.get() {
            self.pass_to(PROGRAM);
        }
    }

    /// For work that no socket will announce: if the program does not poll, the service thread will, within two ticks.
    pub fn ensure_a_poll(&self) {
        if self.is_services() && self.state.compare_exchange(SERVICE, ENDING, SeqCst, Relaxed).is_ok() {
            self.alert();
        }
    }

    /// The same for work that any thread may have left. The service thread polls once more anyway.
    #[inline]
    pub fn note_work(&self) {
        if self.state.load(Relaxed) == SERVICE && !IS_SERVICE_THREAD.get() {
            self.ensure_a_poll();
        }
    }

    /// For a thread that has polled for the last time before it sleeps.
    pub fn hand_over(&self) {
        self.pass_to(SERVICE);
    }

    fn pass_to(&self, state: u8) {
        if (self.state.swap(state, SeqCst) == SERVICE) != (state == SERVICE) {
            self.alert();
        }
    }

    pub fn is_services(&self) -> bool {
        self.state.load(SeqCst) == SERVICE
    }
}

/// The service thread's side.
impl Shift {
    pub fn enlist_this_thread(&self) {
        IS_SERVICE_THREAD.set(true);
    }

    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }

    pub fn reset_alarm(&self) {
        let _ = rustix::io::read(&self.alarm, &mut [0; 8]);
    }

    /// Returns whether the service thread has just taken over.
    pub fn tick(&self) -> bool {
        let next = |state| (state != SERVICE).then_some(if state == PROGRAM { ENDING } else { SERVICE });
        self.state.fetch_update(SeqCst, SeqCst, next) == Ok(ENDING)
    }

    /// Call it before waking a sleeper, who may hand over again at once.
    pub fn hand_back(&self) {
        self.state.store(PROGRAM, SeqCst);
    }
}
