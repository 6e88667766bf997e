//! The model checker's stand-ins for `../primitives.rs`.
//!
//! Every byte is part of an atomic word, and payloads are copied with relaxed accesses. So a missing ordering shows
//! as a stale value, and old payload can be mistaken for a header just as in real memory.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub(super) use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
use loom::sync::{Condvar, Mutex};

#[derive(Clone, Copy, Debug)]
pub struct Region {
    words: &'static [AtomicU64],
    first_half_word: &'static AtomicU32,
}

impl Region {
    pub fn zeroed(len: usize) -> Self {
        let words = (0..len / 8).map(|_| AtomicU64::new(0)).collect::<Vec<_>>().leak();
        Region { words, first_half_word: Box::leak(Box::new(AtomicU32::new(0))) }
    }

    pub fn size(self) -> usize {
        8 * self.words.len()
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        &self.words[offset / 8]
    }

    pub fn half_word(&self, offset: usize) -> &AtomicU32 {
        assert_eq!(offset, 0);
        self.first_half_word
    }

    pub(super) unsafe fn word_unchecked(&self, offset: usize) -> &AtomicU64 {
        self.word(offset)
    }

    pub(super) unsafe fn lend(&self, offset: usize, len: usize) -> Vec<u8> {
        self.words[offset / 8..][..len / 8].iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect()
    }

    pub(super) unsafe fn lend_mut(&self, offset: usize, len: usize) -> Draft {
        Draft { words: &self.words[offset / 8..][..len / 8], bytes: vec![0; len] }
    }

    pub(super) unsafe fn take_over(self, offset: usize, len: usize) {
        self.words[offset / 8..][..len / 8].iter().for_each(|word| word.store(0, Relaxed));
    }

    /// This and the next two serve only the bytes of shuttles, which no model looks at.
    pub fn part(self, _: usize, _: usize) -> Region {
        self
    }

    pub fn address(self, _: usize, _: usize) -> *mut u8 {
        unreachable!("no frame is long enough for a shuttle")
    }

    pub unsafe fn write(self, _: usize, _: usize, _: impl FnOnce(&mut [u8])) {
        unreachable!("no frame is long enough for a shuttle")
    }

    pub fn prefetch_for_reading(self, _: usize) {}

    pub fn prefetch_for_writing(self, _: usize) {}
}

/// Whole words, which are stored when this is dropped.
pub(super) struct Draft {
    words: &'static [AtomicU64],
    bytes: Vec<u8>,
}

impl std::ops::Deref for Draft {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl std::ops::DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for (word, bytes) in self.words.iter().zip(self.bytes.as_chunks().0) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
    }
}

/// `membarrier` promises that the pair acts like two full fences.
pub(super) fn light_fence() {
    fence(SeqCst);
}

pub(super) fn heavy_fence() {
    fence(SeqCst);
}

loom::lazy_static! {
    static ref FUTEX: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

pub(super) fn sleep_on(word: &AtomicU32, expected: u32) {
    let queue = FUTEX.0.lock().unwrap();
    if word.load(SeqCst) == expected {
        drop(FUTEX.1.wait(queue));
    }
}

pub(super) fn wake_all(_: &AtomicU32) {
    let _queue = FUTEX.0.lock().unwrap();
    FUTEX.1.notify_all();
}
