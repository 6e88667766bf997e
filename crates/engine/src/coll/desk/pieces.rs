//! How data is cut for a pipeline.

use std::ops::Range;

use volley_transport::shm::LINE;

use super::{CELL, Desk, STEP_COST};

/// Longer pieces are copied no faster, and a desk's worth of these still fits the second-level cache.
const LONGEST: usize = 64 << 10;
/// Data up to this length makes one piece of a post.
pub const NEVER_CUT: usize = 2 * STEP_COST;

/// Consecutive pieces of some bytes. Even no bytes make one piece, which carries the operation's signature.
#[derive(Clone, Copy)]
pub struct Pieces {
    len: usize,
    /// The length of all pieces but the one at the end.
    pub size: usize,
    pub count: u64,
}

impl Pieces {
    /// For members that all write and read, and so are never idle: the fewest pieces of whole `unit`s, for posts that
    /// hold `per_post` of them.
    #[inline(always)]
    pub fn for_all(len: usize, unit: usize, per_post: u32) -> Self {
        if len <= LONGEST && len * per_post as usize <= CELL {
            return Pieces { len, size: len, count: 1 };
        }
        Pieces::of_at_most(LONGEST.min(CELL / per_post as usize), len, unit)
    }

    /// For members that either write or read.
    #[inline(always)]
    pub fn one_way(desk: &Desk, len: usize, unit: usize, per_post: u32) -> Self {
        // Ranks that share cores do not work at the same time.
        if len <= NEVER_CUT || desk.crowded {
            return Pieces::for_all(len, unit, per_post);
        }
        // Readers idle while the first piece is written, and each piece has its cost: the sum is least at the root.
        Pieces::of_at_most(len.saturating_mul(STEP_COST).isqrt().min(LONGEST).min(CELL / per_post as usize), len, unit)
    }

    /// The pieces are about equal, and begin cache lines if the unit allows it.
    #[inline(never)]
    fn of_at_most(most: usize, len: usize, unit: usize) -> Self {
        let grain = if LINE.is_multiple_of(unit) { LINE } else { unit };
        let count = len.div_ceil(grain).div_ceil((most / grain).max(1));
        let size = len.div_ceil(count).next_multiple_of(grain);
        Pieces { len, size, count: len.div_ceil(size) as u64 }
    }

    /// The bytes of a piece. The last come first: programs work from the front, so the end of what they have just
    /// written is still in the cache, and the front of the result will be.
    #[inline(always)]
    pub fn get(self, index: u64) -> Range<usize> {
        let start = (self.count - 1 - index) as usize * self.size;
        start..(start + self.size).min(self.len)
    }
}
