//! How data is cut for a pipeline.

use std::ops::Range;

use super::{Desk, STEP_COST};

/// A post costs about as much as copying this many bytes.
const POST_COST: usize = 1024;

/// Consecutive pieces of some bytes. Even no bytes make one piece, which carries the operation's signature.
#[derive(Clone, Copy)]
pub struct Pieces {
    len: usize,
    /// The length of all pieces but the last.
    pub size: usize,
    pub count: u64,
}

impl Pieces {
    /// Pieces of whole `unit`s, for posts that hold `per_post` of them.
    #[inline(always)]
    pub fn new(desk: &Desk, len: usize, unit: usize, per_post: u32) -> Self {
        if len <= STEP_COST && len * per_post as usize <= super::CELL {
            return Pieces { len, size: len, count: 1 };
        }
        Pieces::of_long(desk, len, unit, per_post as usize)
    }

    #[inline(never)]
    fn of_long(desk: &Desk, len: usize, unit: usize, per_post: usize) -> Self {
        // Readers idle while the first piece is written, and each piece has its cost: the sum is least at the root.
        // Ranks that share cores never work at the same time, so they want the fewest pieces.
        let best = if desk.crowded { len } else { STEP_COST.max(1 << (len.ilog2() + POST_COST.ilog2()).div_ceil(2)) };
        let most = 1 << (super::CELL / per_post).ilog2();
        let size = (best.min(most).min(len) / unit).max(1) * unit;
        Pieces { len, size, count: len.div_ceil(size) as u64 }
    }

    /// The bytes of a piece. Those past the last are empty.
    #[inline(always)]
    pub fn get(self, index: u64) -> Range<usize> {
        let start = index as usize * self.size;
        start.min(self.len)..(start + self.size).min(self.len)
    }
}
