//! Packed bytes that an algorithm works on: the program's own, a scratch copy, or a post in shared memory.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use volley_datatype::{Buffer, copy_bytes, overwrite_lines};
use volley_gpu::Gpu;

use crate::{Error, ErrorClass, Result};

/// From this length on it pays to write a post with a move that does not first fetch its lines from the readers.
const SHORTEST_OVERWRITE: usize = 512;

/// Data on a GPU is worked on there from this length on. Less is copied to the host, which takes fewer calls.
pub(super) const LONG_ON_DEVICE: usize = 256 << 10;

/// Bytes without gaps. As with a [`Buffer`], copies may overlap, and whoever makes one vouches for its memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span<'a> {
    address: *mut u8,
    len: usize,
    gpu: Option<&'static Gpu>,
    memory: PhantomData<&'a ()>,
}

// SAFETY: as for `Buffer`.
unsafe impl Send for Span<'_> {}
// SAFETY: as for `Buffer`.
unsafe impl Sync for Span<'_> {}

impl<'a> Span<'a> {
    pub const EMPTY: Self = Span { address: std::ptr::dangling_mut(), len: 0, gpu: None, memory: PhantomData };

    /// # Safety
    /// As for [`Buffer::contiguous`], during `'a`.
    #[inline(always)]
    pub unsafe fn new(address: *mut u8, len: usize) -> Self {
        Span { address, len, gpu: None, memory: PhantomData }
    }

    /// The bytes of a buffer on the host that has no gaps.
    #[inline(always)]
    pub fn of(buffer: &'a Buffer) -> Option<Self> {
        buffer.as_contiguous().map(|address| Span { address, len: buffer.len(), gpu: None, memory: PhantomData })
    }

    /// The bytes of a buffer that has no gaps, if they are on `gpu`, or with `None` on the host.
    #[inline(always)]
    fn on(gpu: Option<&'static Gpu>, buffer: &'a Buffer) -> Option<Self> {
        let (Some(_), (address, None)) = (gpu, buffer.placement()) else { return Span::of(buffer) };
        (Gpu::of(buffer) == gpu).then_some(Span { address, len: buffer.len(), gpu, memory: PhantomData })
    }

    #[inline(always)]
    pub fn gpu(self) -> Option<&'static Gpu> {
        self.gpu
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
        if self.address == source.address {
        } else if self.gpu.or(source.gpu).is_some() {
            self.copy_with_gpu(source);
        } else {
            // SAFETY: the makers of both spans vouch for these bytes.
            unsafe { copy_bytes(source.address, self.address, self.len) }
        }
    }

    #[cold]
    fn copy_with_gpu(self, source: Span) {
        self.pack(&source.into(), 0);
    }

    /// Fills the span with the bytes of `source` from `offset` on.
    #[inline(always)]
    pub fn pack(self, source: &Buffer, offset: usize) {
        Buffer::from(self).copy_from(0, source, offset, self.len);
    }

    /// As [`pack`](Self::pack), for a span on the host that other cores have read.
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
        unsafe {
            span.gpu.map_or_else(|| Buffer::contiguous(span.address, span.len), |gpu| gpu.bytes(span.address, span.len))
        }
    }
}

/// Memory for one operation, aligned for any C type.
pub(super) struct Scratch {
    _memory: Vec<MaybeUninit<u128>>,
    _on_gpu: Option<Buffer>,
    span: Span<'static>,
}

impl Scratch {
    pub fn new(len: usize) -> Result<Self> {
        let mut memory = Vec::<MaybeUninit<u128>>::new();
        memory.try_reserve_exact(len.div_ceil(size_of::<u128>())).map_err(|_| {
            Error::new(ErrorClass::NoMem, format!("there is no memory for {len} bytes of intermediate results"))
                .with_cure("split the operation into smaller ones, or raise the limit on address space (ulimit -v)")
        })?;
        // SAFETY: the vector has room for these bytes and never grows, and `span` ties them to a borrow of it.
        let span = unsafe { Span::new(memory.as_mut_ptr().cast(), len) };
        Ok(Scratch { _memory: memory, _on_gpu: None, span })
    }

    /// On `gpu`, if there is one and it has room.
    #[inline(always)]
    pub fn on(gpu: Option<&'static Gpu>, len: usize) -> Result<Self> {
        let Some(memory) = gpu.filter(|_| len > 0).and_then(|gpu| gpu.scratch(len)) else { return Scratch::new(len) };
        let span = Span { address: memory.placement().0, len, gpu, memory: PhantomData };
        Ok(Scratch { _memory: Vec::new(), _on_gpu: Some(memory), span })
    }

    pub fn span(&self) -> Span<'_> {
        self.span
    }
}

/// A span's bytes on the host: the span itself if it is there, and otherwise a copy.
pub(super) struct OnHost<'a> {
    original: Span<'a>,
    copy: Option<Scratch>,
}

impl<'a> OnHost<'a> {
    #[inline(always)]
    pub fn input(original: Span<'a>) -> Result<Self> {
        OnHost::output(original).inspect(|it| it.span().copy_from(original))
    }

    /// To be filled, and then [stored](Self::store).
    #[inline(always)]
    pub fn output(original: Span<'a>) -> Result<Self> {
        Ok(OnHost { original, copy: original.gpu.map(|_| Scratch::new(original.len)).transpose()? })
    }

    #[inline(always)]
    pub fn span(&self) -> Span<'_> {
        self.copy.as_ref().map_or(self.original, Scratch::span)
    }

    #[inline(always)]
    pub fn store(&self) {
        self.original.copy_from(self.span());
    }
}

/// The GPU on which to work on a buffer's data.
#[inline(always)]
pub(super) fn gpu_for(buffer: &Buffer) -> Option<&'static Gpu> {
    Gpu::of(buffer).filter(|_| buffer.len() >= LONG_ON_DEVICE)
}

/// A buffer's bytes without gaps, on a GPU or on the host: the buffer itself if it is like that, and otherwise a copy.
pub(super) struct Packed<'a> {
    buffer: &'a Buffer,
    copy: Option<Scratch>,
    span: Span<'a>,
}

impl<'a> Packed<'a> {
    /// With the buffer's present contents.
    pub fn input(buffer: &'a Buffer, gpu: Option<&'static Gpu>) -> Result<Self> {
        let packed = Packed::output(buffer, gpu)?;
        if let Some(copy) = &packed.copy {
            copy.span().pack(buffer, 0);
        }
        Ok(packed)
    }

    /// To be filled, and then [stored](Self::store).
    pub fn output(buffer: &'a Buffer, gpu: Option<&'static Gpu>) -> Result<Self> {
        if let Some(span) = Span::on(gpu, buffer) {
            return Ok(Packed { buffer, copy: None, span });
        }
        let copy = Scratch::on(gpu, buffer.len())?;
        Ok(Packed { buffer, span: copy.span, copy: Some(copy) })
    }

    pub fn span(&self) -> Span<'_> {
        self.span
    }

    pub fn store(&self) {
        if let Some(copy) = &self.copy {
            copy.span().unpack(self.buffer, 0);
        }
    }
}
