//! Copying of contiguous bytes to and from memory that two cores take turns at.

use super::bytes::{copy_bytes, overwrite_lines};

/// From these lengths on, a string move is faster than vector moves. It writes lines without fetching them first.
const SHORTEST_STRING_WRITE: usize = 1024;
const SHORTEST_STRING_READ: usize = 8000;

/// Copies `len` bytes, to (`WRITES`) or from memory that another core has used.
///
/// The C library picks its instructions for private memory, where the trade-offs differ.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_shared<const WRITES: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller gives the same promise.
    unsafe { if len <= 64 { copy_bytes(from, to, len) } else { copy_lines::<WRITES>(from, to, len) } }
}

#[inline(never)]
unsafe fn copy_lines<const WRITES: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for more than 64 bytes, and each variant runs only where the processor has it.
    unsafe {
        if len >= if WRITES { SHORTEST_STRING_WRITE } else { SHORTEST_STRING_READ } {
            return overwrite_lines(from, to, len);
        }
        #[cfg(target_arch = "x86_64")]
        // Processors with VBMI2 keep their clock rate under 512-bit moves.
        if is_x86_feature_detected!("avx512vbmi2") {
            return x86::copy_avx512(from, to, len);
        } else if is_x86_feature_detected!("avx2") {
            return x86::copy_avx2(from, to, len);
        }
        std::ptr::copy_nonoverlapping(from, to, len);
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, __m512i};
    use std::mem::MaybeUninit;

    /// Moves one vector at each end, and aligned ones between. `len` is at least the size of `V`.
    #[inline(always)]
    unsafe fn copy_vectors<V>(from: *const u8, to: *mut u8, len: usize) {
        let (from, to, size) = (from.cast::<MaybeUninit<V>>(), to.cast::<MaybeUninit<V>>(), size_of::<V>());
        // SAFETY: every offset below leaves room for a vector within `len`.
        let copy = |offset| unsafe { to.byte_add(offset).write_unaligned(from.byte_add(offset).read_unaligned()) };
        copy(0);
        let mut offset = size - to.addr() % size;
        while offset < len - size {
            copy(offset);
            offset += size;
        }
        copy(len - size);
    }

    #[target_feature(enable = "avx512f")]
    pub unsafe fn copy_avx512(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller vouches for more than 64 bytes.
        unsafe { copy_vectors::<__m512i>(from, to, len) }
    }

    #[target_feature(enable = "avx2")]
    pub unsafe fn copy_avx2(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller vouches for more than 64 bytes.
        unsafe { copy_vectors::<__m256i>(from, to, len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_alignment_is_copied_exactly() {
        let source: Vec<u8> = (0..9000u32).map(|at| (at % 251 + 1) as u8).collect();
        for (len, shift) in (0..300).chain(7950..8050).flat_map(|len| (0..64).map(move |shift| (len, shift))) {
            let mut target = vec![0; len + 128];
            // SAFETY: both vectors are long enough.
            unsafe { copy_shared::<false>(source[3..].as_ptr(), target[shift..].as_mut_ptr(), len) };
            assert_eq!(target, [&vec![0; shift], &source[3..3 + len], &vec![0; 128 - shift]].concat());
        }
    }
}
