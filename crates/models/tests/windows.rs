//! A window's gate and lock under loom, which reports a data race, or a lost wake-up as a deadlock.

#[path = "../../engine/src/rma/shared/gate.rs"]
mod gate;
#[path = "../../engine/src/rma/shared/lock.rs"]
mod lock;

mod primitives {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64};
    pub use volley_models::spin_until;

    pub const PATIENT_LOOKS: u32 = 2;

    /// Loom takes `SeqCst` accesses for `AcqRel` ones, and honours only such fences.
    pub fn order_update_before_load() {
        loom::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}

use gate::Gate;
use lock::{LockKind, TicketLock};
use loom::sync::Notify;
use volley_models::{Guarded, check};

#[test]
fn who_enters_the_gate_alone_meets_nobody() {
    // A role is the lane of a shared entry.
    for roles in [&[None, None][..], &[None, Some(0)], &[Some(0), Some(0)], &[Some(0), None, Some(1)]] {
        check(
            if roles.len() == 2 { 5 } else { 2 },
            Default::default,
            roles,
            |(gate, memory): &(Gate<2>, Guarded), _, lane| {
                let _inside = lane.map_or_else(|| gate.enter_alone(), |lane| gate.enter_shared(lane));
                memory.touch(lane.is_none());
            },
        );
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
        check(
            if roles.len() == 2 { 5 } else { 2 },
            Default::default,
            roles,
            |Locked { lock, memory, bells }, number, role| {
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
            },
        );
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
