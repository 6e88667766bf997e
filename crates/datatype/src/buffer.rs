//! A program's memory, seen as a stream of packed bytes.

use crate::copy::shared::copy_shared;
use crate::copy::{PACK, UNPACK, overwrite_lines, transfer};
use crate::{Datatype, Device, Layout, TypeError, copy_bytes};
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Room for packed data on its way elsewhere, small enough to stay in the first-level cache.
#[repr(C, align(64))]
struct Staging([u8; 16 << 10]);

/// Runs of this mean length are copied one by one, without staging.
const LONG_RUN: usize = 2048;
/// For fewer bytes, a string move's start-up costs more than fetching the lines.
const SHORTEST_OVERWRITE: usize = 8192;

/// Some items of a datatype in a program's memory. Offsets and lengths count packed bytes.
///
/// A buffer keeps no position, so any range of it can be copied at any time, from any thread. Every method panics if
/// its range does not lie within the buffer.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The first byte if there is no layout, and otherwise the address that displacements count from.
    address: *mut u8,
    len: usize,
    layout: Option<Layout>,
}

// SAFETY: whoever makes a buffer vouches for its memory, whichever thread uses it.
unsafe impl Send for Buffer {}
// SAFETY: as above; a buffer has no state of its own to change.
unsafe impl Sync for Buffer {}

impl Default for Buffer {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Buffer {
    pub const EMPTY: Self = Self { address: std::ptr::dangling_mut(), len: 0, layout: None };

    /// `count` items of `datatype` at `base`, which is null for `MPI_BOTTOM`.
    ///
    /// # Safety
    /// Whenever the buffer or a clone is used, the bytes that the items cover must be valid for that use, and no
    /// other thread may write them (or read those being written).
    #[inline]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self, TypeError> {
        match datatype.as_predefined() {
            Some(element) if element.is_contiguous() => {
                Ok(Self { address: base, len: packed_len(count, element.size())?, layout: None })
            }
            // SAFETY: the caller gives the same promise.
            _ => unsafe { Self::with_layout(base, count, datatype.layout()) },
        }
    }

    /// `count` items laid out as `layout` at `base`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    pub unsafe fn with_layout(base: *mut u8, count: usize, layout: &Layout) -> Result<Self, TypeError> {
        let (len, span) = (packed_len(count, layout.size())?, layout.span(count)?);
        if len == 0 || layout.is_contiguous() || count == 1 && layout.piece().is_run() {
            let first = base.expose_provenance().wrapping_add_signed(span.start);
            return Ok(Self { address: std::ptr::with_exposed_provenance_mut(first), len, layout: None });
        }
        Ok(Self { address: base, len, layout: Some(layout.clone()) })
    }

    /// `len` bytes at `address`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub const unsafe fn contiguous(address: *mut u8, len: usize) -> Self {
        Self { address, len, layout: None }
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the data, if it has no gaps and is not on a device. It may be null if the buffer is empty.
    #[inline]
    pub fn as_contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.address)
    }

    /// The same items, in the memory of `device`.
    pub fn on_device(&self, device: Arc<dyn Device>) -> Self {
        Self { layout: Some(Layout::on_device(self.layout.as_ref(), device)), ..*self }
    }

    #[inline]
    pub fn device(&self) -> Option<&Arc<dyn Device>> {
        self.layout.as_ref()?.device()
    }

    /// Wherever the data is: its address if it has no gaps, and otherwise its layout and the address that counts from.
    #[inline]
    pub fn placement(&self) -> (*mut u8, Option<&Layout>) {
        (self.address, self.layout.as_ref().filter(|layout| !layout.is_contiguous()))
    }

    /// Some of the bytes, if there are no gaps.
    pub fn part(&self, offset: usize, len: usize) -> Option<Self> {
        self.check(offset, len);
        let part = || Self { address: self.address.wrapping_add(offset), len, layout: self.layout.clone() };
        self.placement().1.is_none().then(part)
    }

    /// This buffer, for either packing or unpacking the bytes before `end`, in order and in pieces.
    ///
    /// A device then reads ahead or writes behind. What was unpacked is in place once `end` has been reached, or else
    /// when the result and its clones are dropped.
    #[inline]
    pub fn streamed(&self, end: usize) -> Self {
        let stream = self.device().and_then(|device| device.streamed(self, end.min(self.len)));
        stream.map_or_else(|| self.clone(), |stream| self.on_device(stream))
    }

    /// The mean length of the contiguous runs.
    pub fn mean_run(&self) -> usize {
        self.placement().1.map_or(self.len, Layout::mean_run)
    }

    /// Fills `out` with the bytes from `offset` on.
    #[inline]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: `out` is writable.
        unsafe { self.copy::<PACK>(offset, out.as_mut_ptr(), out.len()) }
    }

    /// As [`Buffer::pack`], for memory that another core has read since it was last written, such as a ring's slot.
    ///
    /// Short stores would wait for each line to come back from that core, so data with gaps is gathered first.
    #[inline(always)]
    pub fn pack_shared(&self, offset: usize, out: &mut [u8]) {
        if self.layout.is_some() {
            return self.gather_shared(offset, out);
        }
        self.check(offset, out.len());
        // SAFETY: the range was checked, and `out` is borrowed exclusively, so it is no part of the buffer.
        unsafe { copy_shared::<PACK>(self.address.wrapping_add(offset), out.as_mut_ptr(), out.len()) }
    }

    /// As [`Buffer::unpack`], for data that another core has just written.
    #[inline(always)]
    pub fn unpack_shared(&self, offset: usize, data: &[u8]) {
        self.check(offset, data.len());
        // SAFETY: the range was checked, unpacking only reads `data`, and nobody may write that while it is borrowed.
        unsafe {
            match &self.layout {
                None => copy_shared::<UNPACK>(data.as_ptr(), self.address.wrapping_add(offset), data.len()),
                Some(layout) => transfer::<UNPACK>(layout, self.address, offset, data.as_ptr().cast_mut(), data.len()),
            }
        }
    }

    #[inline(never)]
    fn gather_shared(&self, offset: usize, out: &mut [u8]) {
        if out.len() < SHORTEST_OVERWRITE || self.mean_run() >= LONG_RUN || self.device().is_some() {
            return self.pack(offset, out);
        }
        // SAFETY: the parts add up to the length of `out`, and lie on the stack, apart from it.
        self.stage(offset, out.len(), |done, part, len| unsafe {
            overwrite_lines(part, out[done..].as_mut_ptr(), len)
        });
    }

    /// Stores `data` as the bytes from `offset` on. Gaps are never written.
    #[inline]
    pub fn unpack(&self, offset: usize, data: &[u8]) {
        // SAFETY: unpacking only reads `data`.
        unsafe { self.copy::<UNPACK>(offset, data.as_ptr().cast_mut(), data.len()) }
    }

    /// Copies `len` bytes of `source`, from `source_offset` on, to this buffer from `offset` on.
    #[inline]
    pub fn copy_from(&self, offset: usize, source: &Buffer, source_offset: usize, len: usize) {
        self.check(offset, len);
        source.check(source_offset, len);
        // SAFETY: both ranges were checked, and the makers of the buffers vouch for their memory.
        unsafe {
            match (self.as_contiguous(), source.as_contiguous()) {
                (Some(to), _) => source.copy::<PACK>(source_offset, to.wrapping_add(offset), len),
                (_, Some(from)) => self.copy::<UNPACK>(offset, from.wrapping_add(source_offset), len),
                _ => self.copy_between_layouts(offset, source, source_offset, len),
            }
        }
    }

    /// Calls `visit(address, length)`, in packed order, for each maximal run among bytes `offset..offset + len`.
    /// The addresses are those of the [`device`](Self::device), if there is one.
    pub fn for_each_run(&self, offset: usize, len: usize, mut visit: impl FnMut(*mut u8, usize)) {
        self.check(offset, len);
        match &self.layout {
            None if len == 0 => {}
            None => visit(self.address.wrapping_add(offset), len),
            Some(layout) => {
                let base = self.address.expose_provenance();
                layout.for_each_run(offset, len, |displacement, len| {
                    visit(std::ptr::with_exposed_provenance_mut(base.wrapping_add_signed(displacement)), len);
                });
            }
        }
    }

    #[inline(always)]
    fn check(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "the range lies outside the buffer");
    }

    /// Copies `len` bytes from `offset` on, to or from `packed`, which must be valid for that.
    #[inline(always)]
    unsafe fn copy<const PACKS: bool>(&self, offset: usize, packed: *mut u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range was checked, and the buffer's maker vouches for its memory.
        unsafe {
            match &self.layout {
                None if PACKS => copy_bytes(self.address.wrapping_add(offset), packed, len),
                None => copy_bytes(packed, self.address.wrapping_add(offset), len),
                Some(layout) => transfer::<PACKS>(layout, self.address, offset, packed, len),
            }
        }
    }

    /// Copies each of this buffer's runs to or from `other`.
    fn copy_by_runs<const FILLS: bool>(&self, offset: usize, other: &Buffer, mut other_offset: usize, len: usize) {
        self.for_each_run(offset, len, |run, len| {
            // SAFETY: the run is part of this buffer.
            unsafe { other.copy::<FILLS>(other_offset, run, len) };
            other_offset += len;
        });
    }

    #[inline(never)]
    fn copy_between_layouts(&self, offset: usize, source: &Buffer, source_offset: usize, len: usize) {
        if self.device().or(source.device()).is_some() {
            return self.copy_with_device(offset, source, source_offset, len);
        } else if self.mean_run() >= source.mean_run().max(LONG_RUN) {
            return self.copy_by_runs::<PACK>(offset, source, source_offset, len);
        } else if source.mean_run() >= LONG_RUN {
            return source.copy_by_runs::<UNPACK>(source_offset, self, offset, len);
        }
        self.copy_staged(offset, source, source_offset, len);
    }

    #[cold]
    fn copy_with_device(&self, offset: usize, source: &Buffer, source_offset: usize, len: usize) {
        if len > 0 && !self.device().is_some_and(|device| device.copy((self, offset), (source, source_offset), len)) {
            self.streamed(offset + len).copy_staged(offset, &source.streamed(source_offset + len), source_offset, len);
        }
    }

    fn copy_staged(&self, offset: usize, source: &Buffer, source_offset: usize, len: usize) {
        // SAFETY: each part holds the bytes that are read from it.
        source.stage(source_offset, len, |done, part, len| unsafe { self.copy::<UNPACK>(offset + done, part, len) });
    }

    /// Packs `len` bytes a part at a time, and calls `consume` with the bytes done so far, the part and its length.
    #[inline(never)]
    fn stage(&self, offset: usize, len: usize, mut consume: impl FnMut(usize, *mut u8, usize)) {
        let mut staging = MaybeUninit::<Staging>::uninit();
        for done in (0..len).step_by(size_of::<Staging>()) {
            let part = size_of::<Staging>().min(len - done);
            // SAFETY: the part fits the staging buffer.
            unsafe { self.copy::<PACK>(offset + done, staging.as_mut_ptr().cast(), part) };
            consume(done, staging.as_mut_ptr().cast(), part);
        }
    }
}

/// [`transfer`] for a layout that names a device.
#[cold]
pub(crate) unsafe fn transfer_on_device<const PACKS: bool>(
    layout: &Layout,
    base: *mut u8,
    offset: usize,
    packed: *mut u8,
    len: usize,
) {
    let Some(device) = layout.device().filter(|_| len > 0) else { return };
    let buffer = Buffer { address: base, len: offset + len, layout: Some(layout.clone()) };
    // SAFETY: the caller vouches for the packed bytes.
    unsafe {
        if PACKS {
            device.read(&buffer, offset, std::slice::from_raw_parts_mut(packed, len));
        } else {
            device.write(&buffer, offset, std::slice::from_raw_parts(packed, len));
        }
    }
}

#[inline]
fn packed_len(count: usize, size: usize) -> Result<usize, TypeError> {
    match count.checked_mul(size) {
        Some(len) if len <= isize::MAX as usize => Ok(len),
        _ => Err(TypeError::BufferOverflow { count }),
    }
}
