//! Portable loops over blocks of one size. The size is examined once, outside the loop.

use super::bytes::copy_ends;
use super::ends;
use crate::layout::Places;

/// Copies `count` blocks of `size` bytes between `places` and `packed`, where they lie `step` bytes apart.
///
/// # Safety
/// All those blocks must be valid for the direction of the copy, and `size` must not be 0.
#[inline(never)]
pub unsafe fn copy<const PACKS: bool>(places: impl Places, count: usize, size: usize, packed: *mut u8, step: usize) {
    macro_rules! each_block {
        ($copy:expr, $len:expr) => {
            for (index, address) in places.take(count).enumerate() {
                let (from, to) = ends::<PACKS>(address, packed.wrapping_add(index * step));
                // SAFETY: the caller vouches for the block, and the arm's pattern makes the move fit it.
                unsafe { $copy(from, to, $len) };
            }
        };
    }
    match size {
        1 => each_block!(copy_ends::<1>, 1),
        2..4 => each_block!(copy_ends::<2>, size),
        4 => each_block!(copy_ends::<4>, 4),
        5..8 => each_block!(copy_ends::<4>, size),
        8 => each_block!(copy_ends::<8>, 8),
        9..16 => each_block!(copy_ends::<8>, size),
        16 => each_block!(copy_ends::<16>, 16),
        17..=32 => each_block!(copy_ends::<16>, size),
        33..=64 => each_block!(copy_ends::<32>, size),
        65..=128 => each_block!(copy_ends::<64>, size),
        _ => each_block!(std::ptr::copy, size),
    }
}
