//! The 64-bit word that leads a frame in shared memory.

use super::MAX_PAYLOAD;
use crate::{Header, MAX_HEAD};

/// From the low end: kind (8 bits), head length in words (3), a spare bit, step (4), payload length (16), the
/// protocol's word (32).
/// Kinds start at 1, so a descriptor is never zero.
#[derive(Clone, Copy)]
pub(super) struct Descriptor(pub u64);

impl Descriptor {
    #[inline(always)]
    pub fn new(header: Header<'_>, len: usize) -> Self {
        let head = header.head.len();
        assert!(header.kind != 0 && head.is_multiple_of(8) && head <= MAX_HEAD && len <= MAX_PAYLOAD);
        Descriptor(u64::from(header.kind) | (head as u64) << 5 | (len as u64) << 16 | u64::from(header.word) << 32)
    }

    /// Adds the distance to the next frame: a multiple of 8, below 128.
    #[inline(always)]
    pub fn with_step(self, step: usize) -> Self {
        Descriptor(self.0 | (step as u64) << 9)
    }

    #[inline(always)]
    pub fn kind(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub fn head_len(self) -> usize {
        (self.0 >> 5 & 0x38) as usize
    }

    /// Zero if the frame has none.
    #[inline(always)]
    pub fn step(self) -> usize {
        (self.0 >> 9 & 0x78) as usize
    }

    #[inline(always)]
    pub fn payload_len(self) -> usize {
        (self.0 as u32 >> 16) as usize
    }

    #[inline(always)]
    pub fn header(self, head: &[u8]) -> Header<'_> {
        Header { kind: self.kind(), word: (self.0 >> 32) as u32, head }
    }
}
