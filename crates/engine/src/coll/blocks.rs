//! A buffer that is cut into one block for each rank.

use std::ops::Range;

use volley_datatype::{Buffer, Datatype, TypeError};

use super::span::Span;

#[derive(Clone, Debug)]
enum Shape {
    /// Equal blocks without gaps, one after the other.
    Packed {
        whole: Buffer,
        len: usize,
    },
    Same(Buffer),
    Each(Vec<Buffer>),
}

/// One block of data for each rank.
#[derive(Clone, Debug)]
pub struct Blocks(Shape);

impl Blocks {
    /// `blocks` blocks of `count` items each, one after the other from `base`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub unsafe fn even(base: *mut u8, count: usize, datatype: &Datatype, blocks: u32) -> Result<Self, TypeError> {
        let total = count.checked_mul(blocks as usize).ok_or(TypeError::BufferOverflow { count })?;
        // SAFETY: the caller gives the same promise.
        let whole = volley_gpu::locate(unsafe { Buffer::new(base, total, datatype) }?);
        if whole.as_contiguous().is_some() {
            return Ok(Blocks(Shape::Packed { whole, len: count * datatype.size() }));
        }
        let stride = count as isize * datatype.extent();
        // SAFETY: each block is a part of the whole.
        let block = |index| unsafe { Buffer::new(base.wrapping_offset(index as isize * stride), count, datatype) };
        let beside_whole =
            |block: Buffer| if let Some(device) = whole.device() { block.on_device(device.clone()) } else { block };
        (0..blocks).map(|index| block(index).map(beside_whole)).collect()
    }

    /// A buffer without gaps, cut into blocks of `len` bytes.
    pub fn packed(whole: Buffer, len: usize) -> Self {
        assert!(whole.as_contiguous().is_some());
        Blocks(Shape::Packed { whole, len })
    }

    /// One block that serves for every rank.
    pub fn same(block: Buffer) -> Self {
        Blocks(Shape::Same(block))
    }

    /// The blocks of some ranks as one, if they are adjacent and `bytes` is all of each.
    #[inline(always)]
    pub(super) fn joined(&self, ranks: Range<u32>, bytes: &Range<usize>) -> Option<Span<'_>> {
        let Shape::Packed { whole, len } = &self.0 else { return None };
        Some(
            Span::of(whole).filter(|_| bytes.len() == *len)?.part(ranks.start as usize * len..ranks.end as usize * len),
        )
    }

    /// Of the blocks of so many ranks.
    pub(super) fn total_len(&self, ranks: u32) -> usize {
        match &self.0 {
            Shape::Each(blocks) => blocks.iter().map(Buffer::len).sum(),
            _ => ranks as usize * self.len_of(0),
        }
    }

    #[inline]
    pub(super) fn longest(&self) -> usize {
        match &self.0 {
            Shape::Each(blocks) => blocks.iter().map(Buffer::len).max().unwrap_or(0),
            _ => self.len_of(0),
        }
    }

    #[inline(always)]
    pub fn len_of(&self, rank: u32) -> usize {
        match &self.0 {
            Shape::Packed { len, .. } => *len,
            Shape::Same(block) => block.len(),
            Shape::Each(blocks) => blocks[rank as usize].len(),
        }
    }

    /// The length of the longest block, and whether any is on a device.
    #[inline(always)]
    pub(super) fn sample(&self) -> (usize, bool) {
        match &self.0 {
            Shape::Each(blocks) => (self.longest(), blocks.iter().any(|block| block.device().is_some())),
            _ => (self.len_of(0), false),
        }
    }

    #[inline(always)]
    pub fn get(&self, rank: u32) -> Buffer {
        match &self.0 {
            Shape::Packed { whole, len } => Span::of(whole).expect("it has no gaps").block(rank, *len).into(),
            Shape::Same(block) => block.clone(),
            Shape::Each(blocks) => blocks[rank as usize].clone(),
        }
    }
}

impl FromIterator<Buffer> for Blocks {
    fn from_iter<I: IntoIterator<Item = Buffer>>(blocks: I) -> Self {
        Blocks(Shape::Each(blocks.into_iter().collect()))
    }
}
