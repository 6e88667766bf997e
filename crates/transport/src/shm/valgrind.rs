//! Valgrind knows which bytes are defined only from what its own process does. What a peer writes, it does not see.
//!
//! So a rank under Valgrind lets no peer write its private memory, and leaves no byte of shared memory undefined.

use std::arch::asm;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const MAKE_MEM_DEFINED: usize = 0x4D43_0002;

pub(super) fn is_running() -> bool {
    request([RUNNING_ON_VALGRIND, 0, 0, 0, 0, 0]) != 0
}

pub(super) fn mark_defined(bytes: &[u8]) {
    request([MAKE_MEM_DEFINED, bytes.as_ptr().addr(), bytes.len(), 0, 0, 0]);
}

/// Valgrind recognises these instructions, which do nothing on a real processor. The answer is then 0.
fn request(words: [usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to whole turns, and Valgrind reads only `words`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") answer, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10",
            in("x4") words.as_ptr(), inout("x3") answer, options(nostack));
    }
    answer
}
