//! Memory for copies of messages. Freeing it would often hand its pages back, and each would then fault again.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::request::Stash;

/// The allocator keeps smaller blocks itself.
const SMALLEST: usize = 2 << 10;
const MOST_BYTES: usize = 4 << 20;
/// Only the latest few are likely to fit, and to be in cache.
const MOST_TRIED: usize = 8;

#[derive(Default)]
pub(super) struct Spares {
    blocks: VecDeque<Vec<u8>>,
    bytes: usize,
}

impl Spares {
    /// An empty copy with room for `len` bytes, and not much more.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Stash {
        if len >= SMALLEST
            && let Some(block) = self.find(len)
        {
            return SmallVec::from_vec(block);
        }
        SmallVec::with_capacity(len)
    }

    fn find(&mut self, len: usize) -> Option<Vec<u8>> {
        let fits = |block: &Vec<u8>| (len..=len + len / 8).contains(&block.capacity());
        let block = self.blocks.remove(self.blocks.iter().take(MOST_TRIED).position(fits)?)?;
        self.bytes -= block.capacity();
        Some(block)
    }

    pub fn put(&mut self, mut copy: Stash) {
        if !(SMALLEST..=MOST_BYTES).contains(&copy.capacity()) {
            return;
        }
        copy.clear();
        self.bytes += copy.capacity();
        self.blocks.push_front(copy.into_vec());
        while self.bytes > MOST_BYTES {
            self.bytes -= self.blocks.pop_back().map_or(0, |block| block.capacity());
        }
    }
}
