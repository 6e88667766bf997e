//! Fortran's strings, which have a length and are padded with blanks.

use super::{at, word_of};
use crate::prelude::*;

/// A `CHARACTER` variable of the program's, or the first of an array of them.
#[derive(Clone, Copy)]
pub struct Chars {
    address: Word,
    len: usize,
}

/// A string with a terminator, as the procedures take it.
pub(super) struct Terminated(Vec<u8>);

impl Terminated {
    pub fn word(&self) -> Word {
        word_of(self.0.as_ptr())
    }
}

impl Chars {
    /// # Safety
    /// The variable must have `len` bytes, and outlive this value.
    pub(super) unsafe fn new(address: Word, len: Word) -> Self {
        // Compilers before gfortran 8 pass the length as an int, and leave the rest of the register undefined.
        Self { address, len: len as u32 as usize }
    }

    /// What an output string is in the shared entry: the address of this value.
    pub(super) fn word(&self) -> Word {
        word_of(self)
    }

    fn trimmed(&self) -> &[u8] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the promise to `new`.
        let bytes = unsafe { std::slice::from_raw_parts(at::<u8>(self.address), self.len) };
        &bytes[..bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
    }

    /// Without trailing blanks.
    pub(super) fn to_name(self) -> Terminated {
        Terminated([self.trimmed(), b"\0"].concat())
    }

    /// Without leading and trailing blanks.
    pub(super) fn to_c(self) -> Terminated {
        Terminated(self.trimmed().iter().copied().skip_while(|&byte| byte == b' ').chain([0]).collect())
    }

    /// Writes as much of the text as fits, fills up with blanks, and returns the length written.
    pub fn assign(self, text: &[u8]) -> usize {
        let (destination, len) = (at::<u8>(self.address), text.len().min(self.len));
        // SAFETY: the promise to `new`, and `len` is no more than the variable's.
        unsafe {
            destination.copy_from(text.as_ptr(), len);
            destination.add(len).write_bytes(b' ', self.len - len);
        }
        len
    }

    /// # Safety
    /// This must be the first of an array of more than `index` strings.
    unsafe fn nth(self, index: Word) -> Self {
        Self { address: self.address + index * self.len as Word, ..self }
    }
}

/// What C passes to the spawn procedures: pointers to strings, or to such lists, up to a null pointer.
#[derive(Default)]
pub(super) struct List {
    pointers: Vec<Word>,
    _strings: Vec<Terminated>,
    _lists: Vec<List>,
}

impl List {
    fn of(strings: impl Iterator<Item = Chars>) -> Self {
        let strings: Vec<_> = strings.map(Chars::to_c).collect();
        Self { pointers: strings.iter().map(Terminated::word).chain([0]).collect(), _strings: strings, _lists: vec![] }
    }

    /// # Safety
    /// Every `step`th string from `first` on must exist, up to a blank one.
    unsafe fn up_to_blank(first: Chars, step: Word) -> Self {
        // SAFETY: the caller's promise.
        Self::of((0..).map(|index| unsafe { first.nth(index * step) }).take_while(|it| !it.trimmed().is_empty()))
    }

    /// # Safety
    /// `first` must start an array of `count` strings.
    pub unsafe fn of_commands(first: Chars, count: Word) -> Self {
        // SAFETY: the caller's promise.
        Self::of((0..count).map(|index| unsafe { first.nth(index) }))
    }

    /// # Safety
    /// `first` must be `MPI_ARGV_NULL`, or start an array that has a blank string.
    pub unsafe fn of_arguments(form: Form, first: Chars) -> Self {
        // SAFETY: the caller's promise.
        if is_null(form, first) { Self::default() } else { unsafe { Self::up_to_blank(first, 1) } }
    }

    /// # Safety
    /// `first` must be `MPI_ARGVS_NULL`, or start a matrix of `count` rows, each of which has a blank string.
    pub unsafe fn of_lists(form: Form, first: Chars, count: Word) -> Self {
        if is_null(form, first) {
            return Self::default();
        }
        // SAFETY: the caller's promise.
        let lists: Vec<_> = (0..count).map(|row| unsafe { Self::up_to_blank(first.nth(row), count) }).collect();
        Self { pointers: lists.iter().map(Self::word).collect(), _strings: vec![], _lists: lists }
    }

    pub fn word(&self) -> Word {
        if self.pointers.is_empty() { 0 } else { word_of(self.pointers.as_ptr()) }
    }
}

fn is_null(form: Form, list: Chars) -> bool {
    form.abi().import_address(Kind::Argv, list.address) == consts::ARGV_NULL
}
