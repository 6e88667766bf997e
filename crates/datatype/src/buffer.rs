//! A program's memory, seen as a stream of packed bytes.

use crate::layout::Layout;
use crate::{Datatype, TypeError, copy_bytes};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Buffer {
    address: *mut u8,
    len: usize,
    layout: Option<Arc<Layout>>,
}

// SAFETY: whoever makes a buffer vouches for its memory on every thread.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub const EMPTY: Self = Self { address: std::ptr::dangling_mut(), len: 0, layout: None };
    /// # Safety
    /// The memory must stay valid while the buffer is used.
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Result<Self, TypeError> {
        assert!(datatype.is_contiguous(), "datatypes with gaps are not built yet");
        let len = count.checked_mul(datatype.size()).ok_or(TypeError::BufferOverflow { count })?;
        Ok(Self { address: base, len, layout: None })
    }
    /// # Safety
    /// The memory must stay valid while the buffer is used.
    pub const unsafe fn contiguous(address: *mut u8, len: usize) -> Self {
        Self { address, len, layout: None }
    }
    pub fn len(&self) -> usize {
        self.len
    }
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
    pub fn as_contiguous(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.address)
    }
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.address.wrapping_add(offset)
    }
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the range is checked.
        unsafe { copy_bytes(self.at(offset, out.len()), out.as_mut_ptr(), out.len()) }
    }
    pub fn unpack(&self, offset: usize, data: &[u8]) {
        // SAFETY: the range is checked.
        unsafe { copy_bytes(data.as_ptr(), self.at(offset, data.len()), data.len()) }
    }
    pub fn copy_from(&self, offset: usize, source: &Buffer, source_offset: usize, len: usize) {
        // SAFETY: the ranges are checked.
        unsafe { std::ptr::copy(source.at(source_offset, len), self.at(offset, len), len) }
    }
    pub fn for_each_run(&self, offset: usize, len: usize, mut visit: impl FnMut(*mut u8, usize)) {
        if len > 0 {
            visit(self.at(offset, len), len)
        }
    }
}
