//! Portable loops over records. They copy one field of many records at a time, so a size is examined once a loop.

use super::bytes::copy_ends;
use super::{Records, ends};
use crate::layout::{Piece, Places};

/// A batch of records is small enough to stay in the first-level cache from one field to the next.
const BATCH_BYTES: usize = 2048;
const BATCH_RECORDS: usize = 64;
/// Columns are copied so many at a time. Their packed bytes may all fall in one set of the cache, which has few ways.
const BATCH_COLUMNS: usize = 8;
const NEAREST_CACHE: usize = 64 << 10;
const CACHE_LINE: usize = 64;

/// # Safety
/// As for [`Records::copy`].
#[inline]
pub unsafe fn copy<const PACKS: bool>(records: Records<impl Places>, packed: *mut u8) {
    let Records { places, count, fields, size } = records;
    let batch = if fields.len() == 1 { count } else { (BATCH_BYTES / size).clamp(1, BATCH_RECORDS) };
    let mut first = 0;
    while first < count {
        let (places, mut packed) = (places.skip(first), packed.wrapping_add(first * size));
        for field in fields {
            // SAFETY: the caller vouches for every field of every record.
            unsafe {
                copy_field::<PACKS>(places.shift(field.offset), batch.min(count - first), field.len, packed, size)
            };
            packed = packed.wrapping_add(field.len);
        }
        first += batch;
    }
}

/// Copies the copies of `column` row by row, if they are neighbouring columns of a matrix, as in a transpose,
/// and the lines of one would have left the cache before the next needs them.
///
/// # Safety
/// The copies, and as many bytes at `packed`, must be valid for the direction of the copy.
pub unsafe fn try_copy_columns<const PACKS: bool>(
    column: &Piece,
    places: impl Places,
    count: usize,
    packed: *mut u8,
) -> bool {
    let (Some((len, row_stride)), Some(column_stride)) = (column.strided_runs(), places.stride()) else { return false };
    // Rows that lie a multiple of a large power of two apart compete for a few sets, so each weighs that much.
    let (size, weight) = (column.size(), CACHE_LINE.max(1 << row_stride.trailing_zeros().min(16)));
    let stays_cached = (size / len).saturating_mul(weight) <= NEAREST_CACHE;
    if count < 2
        || stays_cached
        || column_stride.unsigned_abs() > CACHE_LINE / 4
        || row_stride.unsigned_abs() < CACHE_LINE
    {
        return false;
    }
    for first in (0..count).step_by(BATCH_COLUMNS) {
        let (mut row, columns) = (places.skip(first).shift(column.offset()), BATCH_COLUMNS.min(count - first));
        for at in (first * size..(first + 1) * size).step_by(len) {
            // SAFETY: the caller vouches for every row of every column.
            unsafe { copy_field::<PACKS>(row, columns, len, packed.add(at), size) };
            row = row.shift(row_stride);
        }
    }
    true
}

/// Copies `count` blocks of `size` bytes between `places` and `packed`, where they lie `step` bytes apart.
#[inline(never)]
unsafe fn copy_field<const PACKS: bool>(places: impl Places, count: usize, size: usize, packed: *mut u8, step: usize) {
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
        2 => each_block!(copy_ends::<2>, 2),
        3 => each_block!(copy_ends::<2>, 3),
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
