//! The free stretches of a range of numbers, for best-fit allocation in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Extents {
    ends: BTreeMap<usize, usize>,
    /// Length and start.
    by_length: BTreeSet<(usize, usize)>,
}

impl Extents {
    /// Takes `len` numbers from a stretch of at least `room`, from `skew` past a multiple of `alignment` on.
    pub fn take(&mut self, len: usize, room: usize, alignment: usize, skew: usize) -> Option<usize> {
        let &(length, first) = self.by_length.range((room, 0)..).next()?;
        let start = first + (alignment + skew - first % alignment) % alignment;
        self.take_from(first..first + length, start..start + len);
        Some(start)
    }

    /// Takes a part of `free`, which is one whole free stretch.
    pub fn take_from(&mut self, free: Range<usize>, part: Range<usize>) {
        self.remove(free.clone());
        self.insert(free.start..part.start);
        self.insert(part.end..free.end);
    }

    /// Frees a stretch, and returns the free one that it has become part of.
    pub fn give(&mut self, mut range: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.ends.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_never_overlap_and_merge_again() {
        const ALL: Range<usize> = 3..4000;
        for seed in 0..50 {
            let (mut random, mut extents) = (fastrand::Rng::with_seed(seed), Extents::default());
            let mut live: Vec<Range<usize>> = Vec::new();
            extents.give(ALL);
            for _ in 0..500 {
                let (len, alignment) = (random.usize(1..100), 1 << random.u32(0..6));
                let skew = random.usize(..alignment);
                match extents.take(len, len + alignment - 1, alignment, skew) {
                    Some(start) => {
                        assert!(start % alignment == skew && start >= ALL.start && start + len <= ALL.end);
                        assert!(live.iter().all(|other| other.end <= start || start + len <= other.start));
                        live.push(start..start + len);
                    }
                    None => (0..live.len() / 2).for_each(|_| {
                        extents.give(live.swap_remove(random.usize(..live.len())));
                    }),
                }
            }
            assert_eq!(live.into_iter().map(|range| extents.give(range)).last(), Some(ALL), "seed {seed}");
        }
    }
}
