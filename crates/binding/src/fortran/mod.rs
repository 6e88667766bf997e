//! Fortran's way of calling: everything by address, strings with hidden lengths, and sentinels in common blocks.
//!
//! The generated entry points turn that into the words of the shared entries, which C calls too.

mod face;
mod sections;
mod staged;
mod strings;

pub use face::{Sentinel, open_fortran};
pub(crate) use staged::Staging;
pub(crate) use strings::Chars;

use crate::prelude::*;

/// Every function here trusts its arguments to be those that the MPI standard demands of the caller.
#[allow(unused, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use super::face::{Fortran, loaded_form};
    use super::sections::{Signature, Usage, call_with_sections, contiguous, padded};
    use super::strings::List;
    use super::*;
    use crate::abi::CAbi;
    use crate::entry::generated::*;

    include!(concat!(env!("OUT_DIR"), "/fortran_entries.rs"));
}

#[inline(always)]
fn at<T>(address: Word) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

#[inline(always)]
fn word_of<T>(pointer: *const T) -> Word {
    pointer.expose_provenance() as Word
}

/// # Safety
/// `address` must be that of a default `INTEGER` or `LOGICAL`.
#[inline(always)]
unsafe fn int(address: Word) -> Word {
    // SAFETY: the caller's promise.
    unsafe { at::<i32>(address).read_unaligned().into() }
}

/// # Safety
/// `address` must be that of an `INTEGER` of 64 bits.
#[inline(always)]
unsafe fn wide(address: Word) -> Word {
    // SAFETY: the caller's promise.
    unsafe { at::<Word>(address).read_unaligned() }
}

/// # Safety
/// `address` must be that of a writable default `INTEGER`.
#[inline(always)]
unsafe fn set_int(address: Word, value: Word) {
    // SAFETY: the caller's promise.
    unsafe { at::<i32>(address).write_unaligned(value as i32) }
}

/// # Safety
/// As for [`set_int`], or null: the argument is optional in `mpi_f08`.
#[inline(always)]
unsafe fn set_ierror(address: Word, code: c_int) {
    if address != 0 {
        // SAFETY: the caller's promise.
        unsafe { set_int(address, code.into()) };
    }
}

/// Adds 1 to the positions that are not `MPI_UNDEFINED`. A negative count means that there are none.
///
/// # Safety
/// `positions` must be the address of `count` writable default `INTEGER`s.
unsafe fn count_from_one(positions: Word, count: Word) {
    for address in (0..count).map(|index| positions + index * size_of::<i32>() as Word) {
        // SAFETY: the caller's promise.
        unsafe { set_int(address, int(address) + Word::from(int(address) >= 0)) };
    }
}

/// # Safety
/// Both addresses must be those of default `INTEGER`s.
unsafe fn is_root(form: Form, root: Word, comm: Word) -> bool {
    // SAFETY: the caller's promise.
    let (root, comm) = unsafe { (int(root), form.abi().import_handle(Kind::Comm, int(comm))) };
    comm.find::<Comm>().is_some_and(|comm| Word::from(comm.inner.rank()) == root)
}

/// Stands in for an output that the program has too little room for.
struct Wide(Word);

impl Wide {
    fn word(&mut self) -> Word {
        word_of(&raw mut self.0)
    }
}

/// Stands in for an array of displacements of MPI-1, which are default `INTEGER`s.
struct Widened(Vec<Word>);

impl Widened {
    /// # Safety
    /// `array` must be the address of `count` default `INTEGER`s.
    unsafe fn of(array: Word, count: Word) -> Self {
        // SAFETY: the caller's promise.
        Self((0..count).map(|index| unsafe { int(array + index * size_of::<i32>() as Word) }).collect())
    }

    fn word(&self) -> Word {
        word_of(self.0.as_ptr())
    }
}
