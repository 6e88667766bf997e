//! A queue of posted receives or of unexpected messages, in which the oldest match is found in constant time.
//!
//! Programs mostly match the oldest entry, so that is tried first, then the next few. Only a search that goes deeper
//! builds a hash index. An entry's position is its age, so wildcards keep their order.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry as MapEntry;

use crate::request::NO_SLOT;

/// How many entries are compared one by one.
const SCAN: usize = 16;

/// A source and a tag. A half that is all ones is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

/// The wildcard bits of each shape of pattern.
const SHAPES: [u64; 4] = [0, u32::MAX as u64, (u32::MAX as u64) << 32, u64::MAX];

impl Key {
    #[inline(always)]
    pub fn new(source: i32, tag: i32) -> Self {
        Key(u64::from(source as u32) << 32 | u64::from(tag as u32))
    }

    /// The source and the tag.
    pub fn parts(self) -> (i32, i32) {
        ((self.0 >> 32) as i32, self.0 as i32)
    }

    #[inline(always)]
    fn shape(self) -> usize {
        usize::from(self.0 as u32 == u32::MAX) | usize::from((self.0 >> 32) as u32 == u32::MAX) << 1
    }

    #[inline(always)]
    fn in_shape(self, shape: usize) -> Key {
        Key(self.0 | SHAPES[shape])
    }

    /// Whether this pattern matches a message's key.
    #[inline(always)]
    pub fn matches(self, message: Key) -> bool {
        self == message || message.in_shape(self.shape()) == self
    }
}

#[derive(Clone, Copy)]
struct Entry {
    key: Key,
    /// `NO_SLOT` once the entry is removed.
    slot: u32,
}

const END: u32 = u32::MAX;

/// Chains the first `next.len()` entries by their keys in one shape.
#[derive(Default)]
struct Index {
    /// The first and last position of each chain.
    chains: HashMap<Key, (u32, u32)>,
    next: Vec<u32>,
}

impl Index {
    fn catch_up(&mut self, entries: &[Entry], shape: usize) {
        self.chains.reserve(entries.len() - self.next.len());
        for entry in &entries[self.next.len()..] {
            let position = self.next.len() as u32;
            self.next.push(END);
            if entry.slot == NO_SLOT {
                continue;
            }
            match self.chains.entry(entry.key.in_shape(shape)) {
                MapEntry::Vacant(chain) => _ = chain.insert((position, position)),
                MapEntry::Occupied(mut chain) => {
                    self.next[std::mem::replace(&mut chain.get_mut().1, position) as usize] = position;
                }
            }
        }
    }

    fn oldest(&mut self, entries: &[Entry], key: Key) -> Option<usize> {
        let (first, _) = self.chains.get_mut(&key)?;
        while entries[*first as usize].slot == NO_SLOT {
            *first = Some(self.next[*first as usize]).filter(|&next| next != END)?;
        }
        Some(*first as usize)
    }
}

#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
    /// The position of the oldest entry that has not been removed.
    first: usize,
    live: usize,
    /// By shape. Posted receives use only the first, since their keys are patterns already.
    indexes: Option<Box<[Index; 4]>>,
}

impl Queue {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: Key, slot: u32) {
        if self.entries.len() == self.entries.capacity() {
            self.make_room();
        }
        self.entries.push(Entry { key, slot });
        self.live += 1;
    }

    #[cold]
    fn make_room(&mut self) {
        if self.live <= self.entries.len() / 2 {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.entries.retain(|entry| entry.slot != NO_SLOT);
        (self.first, self.indexes) = (0, None);
    }

    /// Among posted receives: the position of the oldest that matches a message.
    #[inline(always)]
    pub fn find_receive(&mut self, message: Key) -> Option<usize> {
        if self.entries.get(self.first)?.key.matches(message) {
            return Some(self.first);
        }
        self.search_receives(message)
    }

    #[inline(never)]
    fn search_receives(&mut self, message: Key) -> Option<usize> {
        self.scan(|pattern| pattern.matches(message)).or_else(|| {
            let (index, entries) = self.index(0)?;
            (0..SHAPES.len()).filter_map(|shape| index.oldest(entries, message.in_shape(shape))).min()
        })
    }

    /// Among unexpected messages: the position of the oldest that a pattern matches.
    #[inline(always)]
    pub fn find_message(&mut self, pattern: Key) -> Option<usize> {
        if pattern.matches(self.entries.get(self.first)?.key) {
            return Some(self.first);
        }
        self.search_messages(pattern)
    }

    #[inline(never)]
    fn search_messages(&mut self, pattern: Key) -> Option<usize> {
        self.scan(|message| pattern.matches(message)).or_else(|| {
            let (index, entries) = self.index(pattern.shape())?;
            index.oldest(entries, pattern)
        })
    }

    fn scan(&self, matches: impl Fn(Key) -> bool) -> Option<usize> {
        let mut oldest = self.entries[self.first..].iter().take(SCAN);
        oldest.position(|entry| entry.slot != NO_SLOT && matches(entry.key)).map(|offset| self.first + offset)
    }

    /// `None` if a scan has seen every entry.
    fn index(&mut self, shape: usize) -> Option<(&mut Index, &[Entry])> {
        if self.entries.len() - self.first <= SCAN {
            return None;
        }
        let index = &mut self.indexes.get_or_insert_default()[shape];
        index.catch_up(&self.entries, shape);
        Some((index, &self.entries))
    }

    /// The keys and slots, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Key, u32)> {
        self.entries[self.first..].iter().filter(|entry| entry.slot != NO_SLOT).map(|entry| (entry.key, entry.slot))
    }

    /// The position of the oldest entry whose slot is `wanted`, by a linear search.
    pub fn find_slot(&self, wanted: impl Fn(u32) -> bool) -> Option<usize> {
        self.entries.iter().position(|entry| entry.slot != NO_SLOT && wanted(entry.slot))
    }

    #[inline(always)]
    pub fn slot_at(&self, position: usize) -> u32 {
        self.entries[position].slot
    }

    /// Removes an entry and returns its slot.
    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> u32 {
        let slot = std::mem::replace(&mut self.entries[position].slot, NO_SLOT);
        self.live -= 1;
        if self.live == 0 && self.indexes.is_none() {
            self.entries.clear();
            self.first = 0;
        } else if position == self.first && self.entries.get(position + 1).is_some_and(|next| next.slot != NO_SLOT) {
            self.first += 1;
        } else {
            self.skip_removed();
        }
        slot
    }

    #[inline(never)]
    fn skip_removed(&mut self) {
        self.first += self.entries[self.first..].iter().take_while(|entry| entry.slot == NO_SLOT).count();
        if self.live == 0 || self.entries.len() - self.first > 4 * self.live + SCAN / 2 {
            self.compact();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a queue beside a plain list. `entries_are_patterns` tells a posted queue from an unexpected one.
    fn agrees_with_a_list(entries_are_patterns: bool) {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut list) = (Queue::default(), Vec::<((i32, i32), u32)>::new());
            let variety = random.i32(1..30);
            for slot in 0..3000 {
                let pushes = random.u32(0..10) < if slot / 300 % 2 == 0 { 7 } else { 2 };
                let lowest = if pushes == entries_are_patterns { -1 } else { 0 };
                let pair = (random.i32(lowest..variety), random.i32(lowest..variety));
                let key = Key::new(pair.0, pair.1);
                if pushes {
                    queue.push(key, slot);
                    list.push((pair, slot));
                    continue;
                }
                let same = |a: i32, b: i32| a == b || a == -1 || b == -1;
                let expected = list.iter().position(|(other, _)| same(other.0, pair.0) && same(other.1, pair.1));
                let found = if entries_are_patterns { queue.find_receive(key) } else { queue.find_message(key) };
                assert_eq!(found.map(|at| queue.remove(at)), expected.map(|at| list.remove(at).1), "seed {seed}");
                assert_eq!(queue.is_empty(), list.is_empty(), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_message_finds_the_oldest_matching_receive() {
        agrees_with_a_list(true);
    }

    #[test]
    fn a_receive_finds_the_oldest_matching_message() {
        agrees_with_a_list(false);
    }

    #[test]
    fn an_entry_that_stays_does_not_make_the_queue_grow() {
        let mut queue = Queue::default();
        queue.push(Key::new(9, 9), 0);
        for slot in 1..10_000 {
            queue.push(Key::new(1, 1), slot);
            let position = queue.find_receive(Key::new(1, 1)).unwrap();
            assert_eq!(queue.remove(position), slot);
        }
        assert!(queue.entries.capacity() <= 2 * SCAN);
    }
}
