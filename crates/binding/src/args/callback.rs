//! Functions of the program's that MPI calls.

use std::ffi::c_int;

use super::{Encode, Kind, Pointer, Take, source};
use crate::abi::{Form, Word};
use crate::consts;
use crate::error::{Error, Result};

/// A function, with the form through which it came. Its arguments must go through `form().export`.
///
/// Call it only on one of the program's threads, and with no lock held, since it may call MPI.
#[derive(Clone, Copy)]
pub struct Callback {
    address: Word,
    form: Form,
}

/// An argument for a callback.
pub enum Passed {
    /// C takes it by value.
    Value(Word),
    /// Both languages take this address.
    Address(Word),
}

impl Passed {
    pub fn address<T>(pointer: *mut T) -> Self {
        Self::Address(pointer.expose_provenance() as Word)
    }

    /// What the program gave as a `void *` in C, or as an integer in Fortran.
    pub fn opaque(value: Pointer) -> Self {
        Self::Value(value.encode())
    }
}

impl Take<source::Function> for Callback {
    fn take(source::Function(arg): source::Function) -> Result<Self> {
        Ok(Self { address: arg.not_null()?.address(), form: arg.form })
    }
}

/// A null pointer, or a predefined function that does nothing, is `None`.
impl Take<source::Function> for Option<Callback> {
    fn take(source: source::Function) -> Result<Self> {
        (source.0.address() != 0).then(|| Callback::take(source)).transpose()
    }
}

impl Callback {
    pub fn form(self) -> Form {
        self.form
    }

    /// Whether this is `MPI_COMM_DUP_FN` or one of its kin, which cannot be called.
    pub fn is_dup(self) -> bool {
        self.address == consts::COMM_DUP_FN
    }

    /// # Safety
    /// `F` must be the `unsafe extern "C" fn` type of this callback, with a [`Word`] for each handle.
    pub unsafe fn function<F: Copy>(self) -> F {
        const { assert!(size_of::<F>() == size_of::<Word>()) };
        // SAFETY: the caller names a function pointer type.
        unsafe { std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<()>(self.address as usize)) }
    }

    /// Calls a function that gives an error code. C returns it; Fortran takes every argument by address, and one more
    /// for the code.
    ///
    /// # Safety
    /// The arguments must be those of this callback's type.
    pub unsafe fn call(self, arguments: &mut [Passed]) -> c_int {
        type Function = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word) -> c_int;
        let (is_fortran, mut ierror) = (self.form.abi().is_fortran(), consts::SUCCESS);
        let mut words = [(&raw mut ierror).expose_provenance() as Word; 7];
        for (word, argument) in words.iter_mut().zip(arguments) {
            *word = match argument {
                Passed::Value(value) if is_fortran => std::ptr::from_mut(value).expose_provenance() as Word,
                Passed::Value(word) | Passed::Address(word) => *word,
            };
        }
        let [a, b, c, d, e, f, g] = words;
        // SAFETY: the caller's promise. On both architectures a function ignores further arguments, and finds an int
        // in the low half of a word.
        let returned = unsafe { self.function::<Function>()(a, b, c, d, e, f, g) };
        if is_fortran { ierror } else { returned }
    }

    /// Turns the code that the callback returned into a result. `role` is, say, "the attribute's copy function".
    pub fn check(self, code: i32, role: &str) -> Result {
        match self.form.import(Kind::Error, code.into()) as i32 {
            consts::SUCCESS => Ok(()),
            code => Err(Error::new(code, format!("{role} returned an error"))),
        }
    }
}
