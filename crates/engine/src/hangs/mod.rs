//! A rank's part in explaining a hang. It does nothing until `mpirun` asks, and then the service thread answers.
//!
//! # Why a job that `mpirun` ends could never have gone on
//!
//! `mpirun` takes two snapshots, and starts the second when it has all of the first. Each rank that has not exited must
//! give the same [`Rest`](volley_bootstrap::inquiry::Rest) in both. So at any instant between them, in every rank:
//!
//! 1. **No thread can call MPI.** Each thread but the service thread is in one unbroken sleep on the bell, or the
//!    program has promised that the sleeper is the only caller, and no rank has a session for which another thread may
//!    be late. The mark counts every time that a thread lies down.
//! 2. **Nothing in shared memory can end a wait.** A thread lies down only after it has set the bell, emptied the
//!    queues, polled every task and found its condition false. Whoever makes a condition true, by a frame, a post on a
//!    desk or the release of a lock, rings before it sleeps or answers `mpirun`; and the bell has not rung since.
//! 3. **Nothing waits on a transport**: no frame is queued for a far peer, no buffer is lent, and it is drained.
//! 4. **Nothing is inside a transport.** Frames and flights are counted above the `Transport` trait, where they go in and where they
//!    come out, each with a weight of at least one. The counts stand still, so they are those of one instant, and
//!    their sums over the job are equal. That relies on no clock and on nothing particular to a transport, which may
//!    hold a frame in a buffer, a kernel or a switch for any time.
//! 5. **Nothing else can end a wait**: there is no [`OutsideWork`], no open port, and no other job has been met.
//!
//! Then no rank has a cause to act, and so none ever will. What the threads say that they wait for is only for the
//! reader, and has no part in the proof.

mod clues;
mod describe;
mod python;
mod sleepers;
mod stack;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) use clues::Clue;
pub(crate) use describe::Role;
use rustix::thread::{Pid, gettid};
use slab::Slab;
pub(crate) use sleepers::Sleeper;

use crate::Engine;

type Labels = Arc<Mutex<Slab<&'static str>>>;

#[derive(Default)]
pub(crate) struct Hangs {
    /// How many threads are collecting clues.
    listeners: AtomicU32,
    sleepers: Mutex<sleepers::Sleepers>,
    outside_work: Labels,
    sole_caller: OnceLock<Pid>,
    has_many_callers: AtomicBool,
    bystanders: AtomicU32,
}

/// While this lives, the job does not count as deadlocked. Drop it after waking those who wait for the work.
#[must_use = "the work counts as ended when this is dropped"]
pub struct OutsideWork {
    labels: Labels,
    key: usize,
}

impl Drop for OutsideWork {
    fn drop(&mut self) {
        lock(&self.labels).remove(self.key);
    }
}

impl Engine {
    /// Says that something other than a peer may end a wait. `what` completes "rank 3 has", as in "a GPU copy".
    pub fn outside_work(&self, what: &'static str) -> OutsideWork {
        let labels = self.hangs.outside_work.clone();
        let key = lock(&labels).insert(what);
        OutsideWork { labels, key }
    }

    /// Says that no other thread calls the engine while this one is in a call.
    pub fn promise_one_caller(&self) {
        self.hangs.sole_caller.get_or_init(gettid);
    }

    /// Says that one of the process's threads never calls the engine, and stays to the end.
    pub fn note_bystander(&self) {
        self.hangs.bystanders.fetch_add(1, Relaxed);
    }

    /// Overrules any [promise](Self::promise_one_caller), earlier or later.
    pub fn expect_many_callers(&self) {
        self.hangs.has_many_callers.store(true, Relaxed);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
