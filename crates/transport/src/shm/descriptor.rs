//! The 64-bit word that leads a frame in shared memory.

use super::MAX_PAYLOAD;
use crate::{Header, MAX_HEAD, Pace};

/// From the low end: kind (8 bits), head length in words (3), pace (1), payload length (20), the protocol's word (32).
/// Kinds start at 1, so a descriptor is never zero.
#[derive(Clone, Copy)]
pub(super) struct Descriptor(pub u64);

const ALONE: u64 = 1 << 11;

impl Descriptor {
    #[inline(always)]
    pub fn new(header: Header<'_>, len: usize, pace: Pace) -> Self {
        let head = header.head.len();
        assert!(header.kind != 0 && head.is_multiple_of(8) && head <= MAX_HEAD && len <= MAX_PAYLOAD);
        let pace = if pace == Pace::Alone { ALONE } else { 0 };
        Descriptor(
            u64::from(header.kind) | (head as u64) << 5 | pace | (len as u64) << 12 | u64::from(header.word) << 32,
        )
    }

    #[inline(always)]
    pub fn kind(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub fn head_len(self) -> usize {
        (self.0 >> 5 & 0x38) as usize
    }

    #[inline(always)]
    pub fn is_alone(self) -> bool {
        self.0 & ALONE != 0
    }

    #[inline(always)]
    pub fn payload_len(self) -> usize {
        (self.0 as u32 >> 12) as usize
    }

    #[inline(always)]
    pub fn header(self, head: &[u8]) -> Header<'_> {
        Header { kind: self.kind(), word: (self.0 >> 32) as u32, head }
    }
}
