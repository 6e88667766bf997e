//! Copying of contiguous bytes, without a call when they are few.

use std::mem::MaybeUninit;

/// Copies the first and the last `N` bytes of a run, which is all of it if `N <= len <= 2 * N`.
///
/// # Safety
/// As for [`copy_bytes`], and `len >= N`.
#[inline(always)]
pub unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    let (from, to) = (from.cast::<MaybeUninit<[u8; N]>>(), to.cast::<MaybeUninit<[u8; N]>>());
    // SAFETY: both moves lie within the `len` bytes that the caller vouches for, and need no alignment.
    unsafe {
        let (first, last) = (from.read(), from.byte_add(len - N).read());
        to.write(first);
        to.byte_add(len - N).write(last);
    }
}

/// Copies `len` bytes, with inline moves for up to 64. The two ranges may overlap.
///
/// # Safety
/// As for [`std::ptr::copy`].
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm touches the first `len` bytes only.
    unsafe {
        if len <= 16 {
            if len >= 8 {
                copy_ends::<8>(from, to, len);
            } else if len >= 4 {
                copy_ends::<4>(from, to, len);
            } else if len >= 2 {
                copy_ends::<2>(from, to, len);
            } else if len == 1 {
                copy_ends::<1>(from, to, 1);
            }
        } else if len <= 32 {
            copy_ends::<16>(from, to, len);
        } else if len <= 64 {
            copy_ends::<32>(from, to, len);
        } else {
            std::ptr::copy(from, to, len);
        }
    }
}

/// Like [`copy_bytes`], but a word takes one store. Programs wait for a word as a flag and then reset it, which a
/// second store could undo.
///
/// # Safety
/// As for [`std::ptr::copy`].
#[inline(always)]
pub unsafe fn copy_flag_or_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller gives the same promise.
    unsafe {
        match len {
            8 => to.copy_from(from, 8),
            4 => to.copy_from(from, 4),
            2 => to.copy_from(from, 2),
            1 => to.copy_from(from, 1),
            _ => copy_bytes(from, to, len),
        }
    }
}

/// Copies `len` bytes to memory that is in another core's cache.
///
/// An ordinary store first fetches its cache line from that core. A long string move knows that it overwrites whole
/// lines, and does not.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline]
pub unsafe fn overwrite_lines(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the instruction copies exactly these bytes; the direction flag is clear, as Rust guarantees.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
            options(nostack, preserves_flags),
        );
    }
    // SAFETY: the caller gives the same promise.
    #[cfg(not(target_arch = "x86_64"))]
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, len);
    }
}
