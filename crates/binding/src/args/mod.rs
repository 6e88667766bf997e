//! The types that a procedure can ask for, and how the caller's arguments become them.
//!
//! For each argument the generated entry builds a [`source`], which the procedure table decides, and calls [`Take`]
//! for the type in the procedure's signature. Only generated code makes an [`Arg`], and it vouches that the argument
//! is what the standard demands; that is why the types here can offer safe access to the caller's memory. They may
//! be kept after the call only where the standard keeps that memory valid.

#![allow(dead_code, reason = "every kind of parameter has its conversions, whether or not a procedure uses them today")]

mod array;
mod buffer;
mod callback;
mod launch;
mod peer;
mod reference;
mod status;
mod text;
mod value;

pub use array::Array;
pub use buffer::{Address, Items};
pub use callback::{Callback, Passed};
pub use launch::Launch;
pub use peer::{Dest, RecvTag, Root, Source, Tag};
pub use reference::{InOut, Out};
pub use status::{StatusRef, Statuses};
pub use text::Text;
pub use value::{Decode, Encode, Pointer};

use crate::abi::{Form, Word};
use crate::error::{Error, Result, error};
use crate::handle::Handle;

include!(concat!(env!("OUT_DIR"), "/vocabulary.rs"));

/// How an argument travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Value,
    /// The address of a value that the call reads.
    Reference,
    Array,
    Output,
    /// Absent from the plain form.
    LargeOnly,
}

/// A parameter of the table. It holds no pointer, so thousands of them cost no relocation.
#[derive(Clone, Copy)]
pub struct Param {
    pub kind: Kind,
    pub shape: Shape,
    name: u16,
}

impl Param {
    pub const fn new(kind: Kind, shape: Shape, name: u16) -> Self {
        Self { kind, shape, name }
    }

    #[cold]
    pub fn name(self) -> &'static str {
        PARAMETER_NAMES.split(' ').nth(self.name.into()).unwrap_or_default()
    }
}

/// One argument, unconverted.
#[derive(Clone, Copy)]
pub struct Arg {
    form: Form,
    param: Param,
    word: Word,
}

impl Arg {
    /// # Safety
    /// `word` must be an argument for `param` that the standard allows, or a null pointer.
    #[inline(always)]
    pub(crate) unsafe fn new(form: Form, param: Param, word: Word) -> Self {
        Self { form, param, word }
    }

    #[inline(always)]
    pub fn form(self) -> Form {
        self.form
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.param.kind
    }

    #[inline(always)]
    pub fn name(self) -> &'static str {
        self.param.name()
    }

    /// The argument as the caller wrote it.
    #[inline(always)]
    pub fn word(self) -> Word {
        self.word
    }

    /// An integer, with named constants in the binding's numbering.
    #[inline(always)]
    pub fn number(self) -> Word {
        self.form.import(self.kind(), self.word)
    }

    #[inline(always)]
    pub fn handle(self) -> Handle {
        self.form.abi().import_handle(self.kind(), self.word)
    }

    /// An address, with sentinels in the binding's numbering.
    #[inline(always)]
    pub fn address(self) -> Word {
        self.form.abi().import_address(self.kind(), self.word)
    }

    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.word as usize)
    }

    #[inline(always)]
    pub fn not_null(self) -> Result<Self> {
        if self.word == 0 { Err(null_pointer(self.param)) } else { Ok(self) }
    }

    /// A `void *` that points to values of a known kind.
    pub fn as_kind(self, kind: Kind) -> Self {
        Self { param: Param { kind, ..self.param }, ..self }
    }

    /// The value at `index` behind this argument.
    ///
    /// # Safety
    /// The argument must point to more than `index` values of its kind.
    #[inline(always)]
    pub(crate) unsafe fn load(self, index: usize) -> Self {
        // SAFETY: the caller's promise.
        let word = unsafe {
            match self.form.is_wide(self.kind()) {
                true => self.pointer::<i64>().add(index).read_unaligned(),
                false => self.pointer::<i32>().add(index).read_unaligned().into(),
            }
        };
        Self { word, ..self }
    }

    /// Writes `value` at `index` behind this argument, if it fits the caller's type.
    ///
    /// # Safety
    /// The argument must point to more than `index` writable values of its kind.
    #[inline(always)]
    pub(crate) unsafe fn store(self, index: usize, value: impl Encode) -> Result {
        let word = self.form.export(self.kind(), value);
        if self.form.is_wide(self.kind()) {
            // SAFETY: the caller's promise.
            unsafe { self.pointer::<i64>().add(index).write_unaligned(word) };
        } else if self.kind().is_number() && i32::try_from(word).is_err() {
            return Err(too_large(self.param, word));
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.pointer::<i32>().add(index).write_unaligned(word as i32) };
        }
        Ok(())
    }
}

#[cold]
#[inline(never)]
fn null_pointer(param: Param) -> Error {
    error!(ERR_ARG, "{} is a null pointer", param.name(); "pass the address of a variable")
}

#[cold]
#[inline(never)]
fn too_large(param: Param, value: Word) -> Error {
    error!(ERR_VALUE_TOO_LARGE, "{} would be {value}, which an int cannot hold", param.name();
        "call the large-count form of the procedure, whose name ends in _c")
}

/// Marks what sort of value a parameter holds, so that asking for the wrong sort does not compile.
pub mod class {
    pub struct Number;
    pub struct Handle;
    pub struct Pointer;
}

/// An argument together with what the table says about it.
pub mod source {
    use std::marker::PhantomData;

    use super::Arg;
    use crate::abi::Limit;
    use crate::objects::Comm;

    pub struct Value<Class>(pub(super) Arg, PhantomData<Class>);
    pub struct Reference<Class>(pub(super) Arg, PhantomData<Class>);
    /// An array, and the argument that holds its length.
    pub struct Array<Class>(pub(super) Arg, pub(super) Option<Arg>, PhantomData<Class>);
    /// A rank, and its communicator.
    pub struct Peer<'a>(pub Arg, pub &'a Comm);
    /// A buffer, its count and its datatype.
    pub struct Span(pub Arg, pub Arg, pub Arg);
    pub struct Address(pub Arg);
    pub struct Function(pub Arg);
    pub struct String(pub Arg);
    pub struct Text(pub Arg, pub Option<Limit>);
    pub struct Status(pub Arg);
    pub struct Statuses(pub Arg);

    impl<Class> Value<Class> {
        #[inline(always)]
        pub fn new(arg: Arg) -> Self {
            Self(arg, PhantomData)
        }
    }

    impl<Class> Reference<Class> {
        #[inline(always)]
        pub fn new(arg: Arg) -> Self {
            Self(arg, PhantomData)
        }
    }

    impl<Class> Array<Class> {
        #[inline(always)]
        pub fn new(arg: Arg, length: Option<Arg>) -> Self {
            Self(arg, length, PhantomData)
        }
    }
}

/// Converts and checks an argument.
#[diagnostic::on_unimplemented(message = "a procedure cannot take `{Self}` for a parameter that is a `{Source}`")]
pub trait Take<Source>: Sized {
    fn take(source: Source) -> Result<Self>;
}

/// An argument that is converted and checked only on demand, because it may be garbage on some ranks.
pub struct Later<'a, T>(pub(crate) &'a dyn Fn() -> Result<T>);

impl<T> Later<'_, T> {
    #[inline(always)]
    pub fn get(&self) -> Result<T> {
        (self.0)()
    }
}
