//! A buffer that is cut into one block for each rank.

use volley_datatype::{Buffer, Datatype, TypeError};

#[derive(Clone, Debug)]
enum Shape {
    /// Equal blocks without gaps, one after the other.
    Packed {
        whole: Buffer,
        len: usize,
    },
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
        let whole = unsafe { Buffer::new(base, total, datatype) }?;
        if whole.as_contiguous().is_some() {
            return Ok(Blocks(Shape::Packed { whole, len: count * datatype.size() }));
        }
        let stride = count as isize * datatype.extent();
        // SAFETY: each block is a part of the whole.
        let block = |index| unsafe { Buffer::new(base.wrapping_offset(index as isize * stride), count, datatype) };
        (0..blocks).map(block).collect()
    }

    /// A buffer without gaps, cut into blocks of `len` bytes.
    pub fn packed(whole: Buffer, len: usize) -> Self {
        assert!(whole.as_contiguous().is_some());
        Blocks(Shape::Packed { whole, len })
    }

    #[inline]
    pub fn get(&self, rank: u32) -> Buffer {
        match &self.0 {
            Shape::Packed { whole, len } => part(whole, rank as usize * len..(rank as usize + 1) * len),
            Shape::Each(blocks) => blocks[rank as usize].clone(),
        }
    }
}

impl FromIterator<Buffer> for Blocks {
    fn from_iter<I: IntoIterator<Item = Buffer>>(blocks: I) -> Self {
        Blocks(Shape::Each(blocks.into_iter().collect()))
    }
}

/// Some bytes of a buffer without gaps.
#[inline]
pub(super) fn part(whole: &Buffer, range: std::ops::Range<usize>) -> Buffer {
    assert!(range.start <= range.end && range.end <= whole.len());
    let address = whole.as_contiguous().expect("the buffer has no gaps");
    // SAFETY: the range lies within a buffer whose maker vouches for it.
    unsafe { Buffer::contiguous(address.wrapping_add(range.start), range.len()) }
}
