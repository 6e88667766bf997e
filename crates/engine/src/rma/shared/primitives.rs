//! What the gate and the lock need of the machine. The model checker has a module of its own in place of this one.

pub use std::sync::atomic::{AtomicU32, AtomicU64};

const SPINS_BEFORE_YIELD: u32 = 256;
/// How often a waiter looks at the gate before it has newcomers stand back.
pub const PATIENT_LOOKS: u32 = SPINS_BEFORE_YIELD + 32;

/// Stands between a `SeqCst` update and a `SeqCst` load. They are ordered anyway, but the model checker must be told.
#[inline(always)]
pub fn order_update_before_load() {}

/// Waits for something that another processor is about to do.
#[inline(always)]
pub fn spin_until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let mut spins = 0;
    loop {
        if let Some(value) = ready() {
            return value;
        }
        if spins < SPINS_BEFORE_YIELD {
            spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}
