//! What the biased lock needs of the machine. The model checker has a module of its own in place of this one.

pub use std::cell::UnsafeCell;
use std::sync::OnceLock;
pub use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use rustix::thread::{MembarrierCommand, membarrier};

use super::lock::Seat;

/// This many turns in a row cost about as much as withdrawing a bias does.
pub const TURNS_FOR_A_BIAS: u32 = 128;
pub const YIELDS_TO_A_BUSY_THREAD: u32 = 32;
const SPINS_BEFORE_YIELD: u32 = 16;

pub static NOBODY: Seat = Seat { thread: 0, inside: AtomicBool::new(false) };

pub fn has_heavy_fence() -> bool {
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    *REGISTERED.get_or_init(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok())
}

/// The free half of an asymmetric fence.
#[inline(always)]
pub fn light_fence() {
    compiler_fence(SeqCst);
}

/// Runs a full fence on every thread of this process, wherever it stands.
pub fn heavy_fence() {
    membarrier(MembarrierCommand::PrivateExpedited).expect("membarrier accepted the registration");
}

pub fn spin_until(mut done: impl FnMut() -> bool) {
    for _ in 0..SPINS_BEFORE_YIELD {
        if done() {
            return;
        }
        std::hint::spin_loop();
    }
    while !done() {
        std::thread::yield_now();
    }
}

/// The thread pointer. Thread-local storage would cost a call in a shared library.
#[inline(always)]
pub fn this_thread() -> usize {
    let pointer: usize;
    // SAFETY: the ELF thread-local storage ABI keeps the thread pointer here, and reading it has no effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags));
    }
    pointer
}
