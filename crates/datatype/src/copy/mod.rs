//! The copy engine: moves data between a layout in memory and packed bytes.

mod blocks;
mod bytes;

pub use bytes::copy_bytes;

use crate::layout::{Layout, Piece, Places, Visitor, walk_each};

/// The directions of a copy.
pub const PACK: bool = true;
pub const UNPACK: bool = false;

/// Records are copied field by field, in batches that stay in the first-level cache from one field to the next.
const BATCH_BYTES: usize = 2048;
const FEWEST_RECORDS: usize = 4;

/// Copies bytes `offset..offset + len` of the data that `layout` describes at `base` to or from `packed`.
///
/// # Safety
/// Those bytes, and `len` bytes at `packed`, must be valid for the direction of the copy.
#[inline(never)]
pub unsafe fn transfer<const PACKS: bool>(layout: &Layout, base: *mut u8, offset: usize, packed: *mut u8, len: usize) {
    layout.walk(base.expose_provenance() as isize, offset, len, &mut Copier::<PACKS> { packed });
}

/// Copies what it visits. Only `transfer` makes one, and its caller vouches for all of that memory.
struct Copier<const PACKS: bool> {
    packed: *mut u8,
}

/// The source and the destination of a copy between `address` and `packed`.
#[inline(always)]
fn ends<const PACKS: bool>(address: isize, packed: *mut u8) -> (*const u8, *mut u8) {
    let memory = std::ptr::with_exposed_provenance_mut(address as usize);
    if PACKS { (memory, packed) } else { (packed, memory) }
}

impl<const PACKS: bool> Visitor for Copier<PACKS> {
    #[inline(always)]
    fn run(&mut self, address: isize, len: usize) {
        let (from, to) = ends::<PACKS>(address, self.packed);
        // SAFETY: the run is part of the range that was given to `transfer`.
        unsafe { copy_bytes(from, to, len) };
        self.packed = self.packed.wrapping_add(len);
    }

    fn copies(&mut self, piece: &Piece, places: impl Places, count: usize) {
        let size = piece.size();
        if piece.is_run() {
            // SAFETY: the copies are part of the range that was given to `transfer`.
            unsafe { blocks::copy::<PACKS>(places.shift(piece.offset()), count, size, self.packed, size) };
        } else if let Some(fields) = piece.few_runs().filter(|_| count >= FEWEST_RECORDS) {
            let batch = (BATCH_BYTES / size).clamp(1, 64);
            for first in (0..count).step_by(batch) {
                let records = places.skip(first).shift(piece.offset());
                let mut packed = self.packed.wrapping_add(first * size);
                for field in fields {
                    // SAFETY: as above.
                    unsafe {
                        blocks::copy::<PACKS>(
                            records.shift(field.offset),
                            batch.min(count - first),
                            field.len,
                            packed,
                            size,
                        );
                    }
                    packed = packed.wrapping_add(field.len);
                }
            }
        } else {
            return walk_each(piece, places, count, self);
        }
        self.packed = self.packed.wrapping_add(count * size);
    }
}
