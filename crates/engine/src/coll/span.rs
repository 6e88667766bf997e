//! Packed bytes that an algorithm works on: the program's own, a scratch copy, or a post in shared memory.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use volley_datatype::{Buffer, copy_bytes, overwrite_lines};

use crate::{Error, ErrorClass, Result};

/// From this length on it pays to write a post with a move that does not first fetch its lines from the readers.
const SHORTEST_OVERWRITE: usize = 512;

/// Bytes without gaps. As with a [`Buffer`], copies may overlap, and whoever makes one vouches for its memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span<'a> {
    address: *mut u8,
    len: usize,
    memory: PhantomData<&'a ()>,
}

// SAFETY: as for `Buffer`.
unsafe impl Send for Span<'_> {}
// SAFETY: as for `Buffer`.
unsafe impl Sync for Span<'_> {}

impl<'a> Span<'a> {
    pub const EMPTY: Self = Span { address: std::ptr::dangling_mut(), len: 0, memory: PhantomData };

    /// # Safety
    /// As for [`Buffer::contiguous`], during `'a`.
    #[inline(always)]
    pub unsafe fn new(address: *mut u8, len: usize) -> Self {
        Span { address, len, memory: PhantomData }
    }

    /// The bytes of a buffer that has no gaps.
    #[inline(always)]
    pub fn of(buffer: &'a Buffer) -> Option<Self> {
        buffer.as_contiguous().map(|address| Span { address, len: buffer.len(), memory: PhantomData })
    }

    #[inline(always)]
    pub fn address(self) -> *mut u8 {
        self.address
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Span { address: self.address.wrapping_add(range.start), len: range.end - range.start, ..self }
    }

    /// As much of a part as the span has.
    #[inline(always)]
    pub fn clipped(self, range: Range<usize>) -> Self {
        self.part(range.start.min(self.len)..range.end.min(self.len))
    }

    /// One of the blocks of `len` bytes that the span consists of.
    #[inline(always)]
    pub fn block(self, index: u32, len: usize) -> Self {
        self.part(index as usize * len..(index as usize + 1) * len)
    }

    #[inline(always)]
    pub fn split(self, at: usize) -> (Self, Self) {
        (self.part(0..at), self.part(at..self.len))
    }

    #[inline(always)]
    pub fn copy_from(self, source: Span) {
        assert_eq!(self.len, source.len);
        if self.address != source.address {
            // SAFETY: the makers of both spans vouch for these bytes.
            unsafe { copy_bytes(source.address, self.address, self.len) }
        }
    }

    /// Fills the span with the bytes of `source` from `offset` on.
    #[inline(always)]
    pub fn pack(self, source: &Buffer, offset: usize) {
        Buffer::from(self).copy_from(0, source, offset, self.len);
    }

    /// As [`pack`](Self::pack), for a span that other cores have read.
    #[inline(always)]
    pub fn pack_shared(self, source: &Buffer, offset: usize) {
        if let Some(source) = Span::of(source).filter(|_| self.len >= SHORTEST_OVERWRITE) {
            // SAFETY: the makers of both spans vouch for these bytes, and a post is no part of the program's buffer.
            return unsafe { overwrite_lines(source.part(offset..offset + self.len).address, self.address, self.len) };
        }
        // SAFETY: the span's maker vouches for these bytes, and the slice ends with the call.
        source.pack_shared(offset, unsafe { std::slice::from_raw_parts_mut(self.address, self.len) });
    }

    /// Stores the span's bytes in `target` from `offset` on.
    #[inline(always)]
    pub fn unpack(self, target: &Buffer, offset: usize) {
        target.copy_from(offset, &self.into(), 0, self.len);
    }
}

impl From<Span<'_>> for Buffer {
    /// The buffer must not be used after the span's lifetime. Dropping a transfer ends its use of its buffer.
    #[inline(always)]
    fn from(span: Span) -> Buffer {
        // SAFETY: the span's maker vouches for the bytes, and algorithms await their transfers while they borrow it.
        unsafe { Buffer::contiguous(span.address, span.len) }
    }
}

/// Memory for one operation, aligned for any C type.
pub(super) struct Scratch {
    memory: Vec<MaybeUninit<u128>>,
    span: Span<'static>,
}

impl Scratch {
    pub fn new(len: usize) -> Result<Self> {
        let mut memory = Vec::<MaybeUninit<u128>>::new();
        memory.try_reserve_exact(len.div_ceil(size_of::<u128>())).map_err(|_| {
            Error::new(ErrorClass::NoMem, format!("there is no memory for {len} bytes of intermediate results"))
                .with_cure("split the operation into several smaller ones")
        })?;
        // SAFETY: the vector has room for these bytes and never grows, and `span` ties them to a borrow of it.
        let span = unsafe { Span::new(memory.as_mut_ptr().cast(), len) };
        Ok(Scratch { memory, span })
    }

    pub fn span(&self) -> Span<'_> {
        debug_assert!(self.span.len <= self.memory.capacity() * size_of::<u128>());
        self.span
    }
}

/// A buffer's bytes without gaps: the buffer itself if it has none, and otherwise a copy.
pub(super) struct Packed<'a> {
    buffer: &'a Buffer,
    copy: Option<Scratch>,
}

impl<'a> Packed<'a> {
    /// With the buffer's present contents.
    pub fn input(buffer: &'a Buffer) -> Result<Self> {
        let packed = Packed::output(buffer)?;
        if let Some(copy) = &packed.copy {
            copy.span().pack(buffer, 0);
        }
        Ok(packed)
    }

    /// To be filled, and then [stored](Self::store).
    pub fn output(buffer: &'a Buffer) -> Result<Self> {
        let copy = buffer.as_contiguous().is_none().then(|| Scratch::new(buffer.len())).transpose()?;
        Ok(Packed { buffer, copy })
    }

    pub fn span(&self) -> Span<'_> {
        self.copy.as_ref().map_or_else(|| Span::of(self.buffer).expect("it would have a copy"), Scratch::span)
    }

    pub fn store(&self) {
        if let Some(copy) = &self.copy {
            copy.span().unpack(self.buffer, 0);
        }
    }
}
