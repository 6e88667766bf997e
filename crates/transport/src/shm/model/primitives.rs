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

    /// # Safety
    /// None needed; the signature is that of the real one.
    pub unsafe fn read<R>(self, offset: usize, len: usize, reader: impl FnOnce(&[u8]) -> R) -> R {
        let words = &self.words[offset / 8..][..len.div_ceil(8)];
        reader(&words.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).take(len).collect::<Vec<_>>())
    }

    /// # Safety
    /// None needed; the signature is that of the real one.
    pub unsafe fn write(self, offset: usize, len: usize, writer: impl FnOnce(&mut [u8])) {
        let mut bytes = vec![0; len.next_multiple_of(8)];
        writer(&mut bytes[..len]);
        for (word, bytes) in self.words[offset / 8..].iter().zip(bytes.as_chunks().0) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
    }

    pub fn prefetch_for_writing(self, _: usize) {}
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
