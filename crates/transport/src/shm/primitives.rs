//! Shared bytes, fences and futexes: all that the lock-free queues need of the machine.
//!
//! The model checker swaps this file for `model/primitives.rs`.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
pub(super) use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::sync::atomic::{Ordering, compiler_fence};

use rustix::thread::{MembarrierCommand, futex, membarrier};

/// A stretch of memory that other processes read and write too.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    base: NonNull<u8>,
    len: usize,
}

// SAFETY: the safe methods hand out only atomics and raw pointers.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// # Safety
    /// `base` is aligned to a cache line, and its `len` bytes stay mapped while this or any part of it is used.
    pub unsafe fn new(base: NonNull<u8>, len: usize) -> Self {
        Region { base, len }
    }

    /// The size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.len
    }

    /// The address of the `len` bytes at `offset`, which must lie inside.
    #[inline(always)]
    pub fn address(self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.base.as_ptr().wrapping_add(offset)
    }

    /// The `len` bytes at `offset`, which must begin a cache line.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Region {
        assert!(offset.is_multiple_of(super::LINE));
        // SAFETY: `address` checks that the result lies inside a mapping, so it is not null.
        Region { base: unsafe { NonNull::new_unchecked(self.address(offset, len)) }, len }
    }

    /// The aligned 64-bit word at `offset`.
    #[inline(always)]
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8));
        // SAFETY: the word is inside the mapping and aligned.
        unsafe { AtomicU64::from_ptr(self.address(offset, 8).cast()) }
    }

    /// The 32-bit word at `offset`, a multiple of 8.
    #[inline(always)]
    pub fn half_word(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(8));
        // SAFETY: the word is inside the mapping and aligned.
        unsafe { AtomicU32::from_ptr(self.address(offset, 4).cast()) }
    }

    /// Lends bytes for reading.
    ///
    /// # Safety
    /// Nobody writes them during the call.
    #[inline(always)]
    pub unsafe fn read<R>(self, offset: usize, len: usize, reader: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the bytes are inside the mapping, and the caller rules out writers.
        reader(unsafe { std::slice::from_raw_parts(self.address(offset, len), len) })
    }

    /// Lends bytes for writing.
    ///
    /// # Safety
    /// Nobody else reads or writes them during the call.
    #[inline(always)]
    pub unsafe fn write(self, offset: usize, len: usize, writer: impl FnOnce(&mut [u8])) {
        // SAFETY: the bytes are inside the mapping, and the caller has them to itself.
        writer(unsafe { std::slice::from_raw_parts_mut(self.address(offset, len), len) });
    }

    /// # Safety
    /// The word is aligned and inside.
    #[inline(always)]
    pub(super) unsafe fn word_unchecked(&self, offset: usize) -> &AtomicU64 {
        debug_assert!(offset.is_multiple_of(8) && offset < self.len);
        // SAFETY: the caller's promise.
        unsafe { AtomicU64::from_ptr(self.base.as_ptr().add(offset).cast()) }
    }

    /// # Safety
    /// The bytes are inside, and nobody writes them while the result lives.
    #[inline(always)]
    pub(super) unsafe fn lend(&self, offset: usize, len: usize) -> impl Deref<Target = [u8]> {
        debug_assert!(offset + len <= self.len);
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.base.as_ptr().add(offset), len) }
    }

    /// # Safety
    /// The bytes are inside, and nobody else uses them while the result lives.
    #[inline(always)]
    pub(super) unsafe fn lend_mut(&self, offset: usize, len: usize) -> impl DerefMut<Target = [u8]> {
        debug_assert!(offset + len <= self.len);
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.base.as_ptr().add(offset), len) }
    }

    /// Zeroes whole lines in a way that moves them to this core without fetching their contents.
    ///
    /// # Safety
    /// Nobody else uses the bytes during the call.
    pub(super) unsafe fn take_over(self, offset: usize, len: usize) {
        let address = self.address(offset, len);
        // SAFETY: the bytes are inside the mapping and ours; the direction flag is clear, as Rust guarantees.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                "rep stosb",
                inout("rdi") address => _, inout("rcx") len => _, in("al") 0u8,
                options(nostack, preserves_flags),
            );
            #[cfg(not(target_arch = "x86_64"))]
            address.write_bytes(0, len);
        }
    }

    /// Asks for the cache line at `offset`. An offset past the end is harmless.
    #[inline(always)]
    pub fn prefetch_for_reading(self, offset: usize) {
        let address = self.base.as_ptr().wrapping_add(offset);
        // SAFETY: a prefetch never faults and changes no value.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }

    /// Asks for the cache line at `offset` in a writable state. An offset past the end is harmless.
    #[inline(always)]
    pub fn prefetch_for_writing(self, offset: usize) {
        let address = self.base.as_ptr().wrapping_add(offset);
        // SAFETY: a prefetch never faults and changes no value.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }
}

/// Makes this process's [`light_fence`]s pair with others' [`heavy_fence`]s. False where the kernel refuses.
pub(super) fn register_for_heavy_fences() -> bool {
    membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok()
}

/// The free half of an asymmetric fence.
#[inline(always)]
pub(super) fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

/// Runs a full fence on every registered process, wherever it stands.
pub(super) fn heavy_fence() {
    membarrier(MembarrierCommand::GlobalExpedited).expect("membarrier accepted the registration");
}

/// Sleeps while `word` holds `expected`; may return early.
pub(super) fn sleep_on(word: &AtomicU32, expected: u32) {
    // A changed word and a signal both mean "look again".
    let _ = futex::wait(word, futex::Flags::empty(), expected, None);
}

pub(super) fn nap_on(word: &AtomicU32, expected: u32, time: std::time::Duration) {
    // Whatever ends it, the caller looks again.
    let _ = futex::wait(word, futex::Flags::empty(), expected, time.try_into().ok().as_ref());
}

pub(super) fn wake_all(word: &AtomicU32) {
    futex::wake(word, futex::Flags::empty(), i32::MAX as u32).expect("the word is mapped and aligned");
}
