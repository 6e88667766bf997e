//! Functions of the program's that MPI calls.

use super::{Kind, Take, source};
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

    /// Turns the code that the callback returned into a result. `role` is, say, "the attribute's copy function".
    pub fn check(self, code: i32, role: &str) -> Result {
        match self.form.import(Kind::Error, code.into()) as i32 {
            consts::SUCCESS => Ok(()),
            code => Err(Error::new(code, format!("{role} returned an error"))),
        }
    }
}
