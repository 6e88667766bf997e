//! Contiguous copies of array sections, for the procedures whose count and datatype cannot describe one.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use volley_datatype::Buffer;

use super::word_of;
use crate::prelude::*;

struct Copy {
    section: Buffer,
    contiguous: Buffer,
    is_written: bool,
    /// Its elements are as aligned as any of Fortran's.
    _storage: Vec<u128>,
}

/// The copies of one operation.
#[derive(Default)]
pub struct Staging {
    copies: Vec<Copy>,
    /// The operation may be using them. The program orders the threads that use one request.
    is_lent: AtomicBool,
}

impl Staging {
    /// Makes room for a copy of `section`, and returns its address.
    pub(super) fn add(&mut self, section: Buffer, is_written: bool) -> Word {
        let mut storage = vec![0u128; section.len().div_ceil(size_of::<u128>())];
        let address = storage.as_mut_ptr().cast::<u8>();
        // SAFETY: the storage is that long, and stays with the buffer.
        let contiguous = unsafe { Buffer::contiguous(address, section.len()) };
        self.copies.push(Copy { section, contiguous, is_written, _storage: storage });
        word_of(address)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.copies.is_empty()
    }

    /// Fills the copies before the operation starts; outputs too, since it may write only a part of them.
    pub fn lend(&self) {
        self.is_lent.store(true, Relaxed);
        self.copies.iter().for_each(|copy| copy.contiguous.copy_from(0, &copy.section, 0, copy.section.len()));
    }

    /// Says that the operation has not started after all.
    pub fn take_back(&self) {
        self.is_lent.store(false, Relaxed);
    }

    /// Delivers the outputs once the operation has ended. A second call does nothing.
    pub fn deliver(&self) {
        if self.is_lent.swap(false, Relaxed) {
            let outputs = self.copies.iter().filter(|copy| copy.is_written);
            outputs.for_each(|copy| copy.section.copy_from(0, &copy.contiguous, 0, copy.section.len()));
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // A program that frees the request of an active collective is wrong, but must not have its heap overwritten.
        if *self.is_lent.get_mut() {
            std::mem::forget(std::mem::take(&mut self.copies));
        }
    }
}
