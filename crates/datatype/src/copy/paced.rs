//! Copying short blocks that lie a multiple of a large power of two apart, such as the face of a grid.
//!
//! The processor fetches the line of every store in its queue, about a hundred. Such blocks all fall in a few sets of
//! the first-level cache, so the later fetches evict the earlier lines before they are written. Dummy stores between
//! the real ones take up the queue, and leave no more lines in flight than those sets hold.

use super::{Records, copy_bytes, ends};
use crate::layout::Places;

/// Longer blocks spread over more sets, and fewer blocks never fill the queue.
const LONGEST_BLOCK: usize = 32;
const FEWEST_BLOCKS: usize = 64;
/// So many blocks ahead, lines are asked into the second-level cache, which keeps the memory busy all the same.
#[cfg(target_arch = "x86_64")]
const PREFETCH_DISTANCE: isize = 48;

/// Copies the records, if they are such blocks.
///
/// # Safety
/// As for [`Records::copy`].
#[inline]
pub unsafe fn try_copy<const PACKS: bool>(records: Records<impl Places>, packed: *mut u8) -> bool {
    if records.fields.len() > 1 || records.size > LONGEST_BLOCK || records.count < FEWEST_BLOCKS {
        return false;
    }
    // SAFETY: the caller gives the same promise.
    unsafe {
        match records.places.stride().map_or(0, isize::trailing_zeros) {
            ..9 => return false,
            _ if PACKS => copy::<PACKS, 0>(records, packed),
            9 => copy::<PACKS, 2>(records, packed),
            10 => copy::<PACKS, 4>(records, packed),
            11 => copy::<PACKS, 8>(records, packed),
            12.. => copy::<PACKS, 12>(records, packed),
        }
    }
    true
}

#[inline(never)]
unsafe fn copy<const PACKS: bool, const DUMMIES: usize>(records: Records<impl Places>, packed: *mut u8) {
    let Records { places, count, fields, size } = records;
    let mut dummy = 0;
    let places = places.shift(fields[0].offset);
    for (index, address) in places.take(count).enumerate() {
        // SAFETY: a prefetch may name any address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            let ahead = address.wrapping_add(places.stride().unwrap_or(0).wrapping_mul(PREFETCH_DISTANCE));
            _mm_prefetch::<_MM_HINT_T1>(std::ptr::with_exposed_provenance(ahead as usize));
        }
        let (from, to) = ends::<PACKS>(address, packed.wrapping_add(index * size));
        // SAFETY: the caller vouches for the block, and `dummy` is a local variable.
        unsafe {
            copy_bytes(from, to, size);
            (0..DUMMIES).for_each(|_| (&raw mut dummy).write_volatile(index));
        }
    }
}
