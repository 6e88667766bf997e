//! A window's gate and lock under loom, which reports a data race, or a lost wake-up as a deadlock.

#[path = "../../engine/src/rma/shared/gate.rs"]
mod gate;
#[path = "../../engine/src/rma/shared/lock.rs"]
mod lock;

mod primitives {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};

    pub const PATIENT_LOOKS: u32 = 2;

    /// Loom takes `SeqCst` accesses for `AcqRel` ones, and honours only such fences.
    pub fn order_update_before_load() {
        loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }

    pub fn spin_until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
        let mut spins = 0;
        loop {
            if let Some(value) = ready() {
                return value;
            }
            spins += 1;
            if spins == 4 {
                // Otherwise loom lets two spinning threads take turns for ever, while the third could end their wait.
                loom::skip_branch();
            }
            loom::thread::yield_now();
        }
    }
}

use std::sync::Arc;

use gate::Gate;
use lock::{LockKind, TicketLock};
use loom::cell::UnsafeCell;
use loom::sync::Notify;

/// Memory that many may read at once, but only one may write.
#[derive(Default)]
struct Guarded(UnsafeCell<()>);

// SAFETY: nothing is accessed through the cell, which only tells loom who would.
unsafe impl Sync for Guarded {}

impl Guarded {
    fn touch(&self, is_alone: bool) {
        if is_alone { self.0.with_mut(|_| ()) } else { self.0.with(|_| ()) }
    }
}

/// Runs `part` once for each role, each on a thread of its own, with its number.
fn check<S: Default + Send + Sync + 'static, R: Copy + Send + Sync>(roles: &'static [R], part: fn(&S, usize, R)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(if roles.len() == 2 { 5 } else { 2 });
    builder.check(move || {
        let state = Arc::new(S::default());
        let spawn = |number: usize| {
            let state = state.clone();
            loom::thread::spawn(move || part(&state, number, roles[number]))
        };
        let others: Vec<_> = (1..roles.len()).map(spawn).collect();
        part(&state, 0, roles[0]);
        others.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn who_enters_the_gate_alone_meets_nobody() {
    // A role is the lane of a shared entry.
    for roles in [&[None, None][..], &[None, Some(0)], &[Some(0), Some(0)], &[Some(0), None, Some(1)]] {
        check(roles, |(gate, memory): &(Gate<2>, Guarded), _, lane| {
            let _inside = lane.map_or_else(|| gate.enter_alone(), |lane| gate.enter_shared(lane));
            memory.touch(lane.is_none());
        });
    }
}

#[derive(Default)]
struct Locked {
    lock: TicketLock,
    memory: Guarded,
    bells: [Notify; 3],
}

#[test]
fn the_lock_excludes_and_every_waiter_is_woken() {
    use LockKind::{Exclusive, Shared};
    // `None` only tries for a shared lock.
    const ROLES: [&[Option<LockKind>]; 5] = [
        &[Some(Exclusive), Some(Exclusive)],
        &[Some(Exclusive), Some(Shared)],
        &[Some(Exclusive), None],
        &[Some(Shared), Some(Exclusive), Some(Shared)],
        &[Some(Exclusive), Some(Exclusive), None],
    ];
    for roles in ROLES {
        check(roles, |Locked { lock, memory, bells }, number, role| {
            if let Some(kind) = role {
                let ticket = lock.request(kind);
                while !lock.is_granted(ticket, 1 << number) {
                    bells[number].wait();
                }
            } else if !lock.try_shared() {
                return;
            }
            memory.touch(role == Some(Exclusive));
            let waiters = lock.release(role.unwrap_or(Shared));
            (0..bells.len()).filter(|number| waiters >> number & 1 != 0).for_each(|number| bells[number].notify());
        });
    }
}

#[test]
fn a_shared_locker_does_not_pass_an_exclusive_one() {
    loom::model(|| {
        let lock = TicketLock::default();
        assert!(lock.try_shared());
        let (writer, reader) = (lock.request(LockKind::Exclusive), lock.request(LockKind::Shared));
        assert!(!lock.is_granted(writer, 1) && !lock.is_granted(reader, 2) && !lock.try_shared());
        assert_eq!(lock.release(LockKind::Shared), 3);
        assert!(lock.is_granted(writer, 1) && !lock.is_granted(reader, 2));
        assert_eq!(lock.release(LockKind::Exclusive), 2);
        assert!(lock.is_granted(reader, 2));
    });
}
