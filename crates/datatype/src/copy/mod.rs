//! The copy engine: moves data between a layout in memory and packed bytes.

mod blocks;
mod bytes;
mod paced;
pub(crate) mod shared;
#[cfg(target_arch = "x86_64")]
mod windows;

pub use bytes::{copy_bytes, copy_flag_or_bytes, overwrite_lines};

use crate::layout::{Layout, Piece, Places, Run, Visitor, walk_each};

/// The directions of a copy.
pub const PACK: bool = true;
pub const UNPACK: bool = false;

/// Fewer records than this are not worth the set-up of a loop over their fields.
const FEWEST_RECORDS: usize = 4;

/// Copies bytes `offset..offset + len` of the data that `layout` describes at `base` to or from `packed`.
///
/// # Safety
/// Those bytes, and `len` bytes at `packed`, must be valid for the direction of the copy.
#[inline(never)]
pub unsafe fn transfer<const PACKS: bool>(layout: &Layout, base: *mut u8, offset: usize, packed: *mut u8, len: usize) {
    if layout.device().is_some() {
        // SAFETY: the caller gives the same promise.
        return unsafe { crate::buffer::transfer_on_device::<PACKS>(layout, base, offset, packed, len) };
    }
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

    #[inline]
    fn copies(&mut self, piece: &Piece, places: impl Places, count: usize) {
        let records = |fields| Records { places: places.shift(piece.offset()), count, fields, size: piece.size() };
        let whole = [Run { offset: 0, len: piece.size() }];
        // SAFETY: the copies are part of the range that was given to `transfer`.
        unsafe {
            match piece.few_runs() {
                None if piece.is_run() => records(&whole).copy::<PACKS>(self.packed),
                Some(fields) if count >= FEWEST_RECORDS => records(fields).copy::<PACKS>(self.packed),
                _ if blocks::try_copy_columns::<PACKS>(piece, places, count, self.packed) => {}
                _ => return walk_each(piece, places, count, self),
            }
        }
        self.packed = self.packed.wrapping_add(count * piece.size());
    }
}

/// `count` records at `places`. Each has `size` bytes of data, in a few `fields`.
#[derive(Clone, Copy)]
struct Records<'a, P> {
    places: P,
    count: usize,
    fields: &'a [Run],
    size: usize,
}

impl<P: Places> Records<'_, P> {
    /// # Safety
    /// The fields, and as many bytes at `packed`, must be valid for the direction of the copy.
    #[inline]
    unsafe fn copy<const PACKS: bool>(self, packed: *mut u8) {
        // SAFETY: the caller gives the same promise.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if windows::try_copy::<PACKS>(self, packed) {
                return;
            }
            if !paced::try_copy::<PACKS>(self, packed) {
                blocks::copy::<PACKS>(self, packed);
            }
        }
    }
}
