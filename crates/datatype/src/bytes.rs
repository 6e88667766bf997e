//! Copying of contiguous bytes, without a call when they are few.

/// Copies the first and the last `N` bytes of a run, which is all of it if `N <= len <= 2 * N`.
///
/// # Safety
/// As for [`copy_bytes`], and `len >= N`.
#[inline(always)]
pub(crate) unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie within the `len` bytes that the caller vouches for.
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, N);
        std::ptr::copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
    }
}

/// Copies `len` bytes, with inline moves for up to 64.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm touches the first `len` bytes only.
    unsafe {
        if len <= 16 {
            if len >= 8 {
                copy_ends::<8>(from, to, len);
            } else if len >= 4 {
                copy_ends::<4>(from, to, len);
            } else if len > 0 {
                copy_ends::<1>(from, to, len);
                std::ptr::copy_nonoverlapping(from.add(len / 2), to.add(len / 2), 1);
            }
        } else if len <= 32 {
            copy_ends::<16>(from, to, len);
        } else if len <= 64 {
            copy_ends::<32>(from, to, len);
        } else {
            std::ptr::copy_nonoverlapping(from, to, len);
        }
    }
}
