//! Single values: numbers, handles and plain addresses.

use std::ffi::c_void;
use std::sync::Arc;

use super::{Arg, Kind, Param, Take, class, source};
use crate::abi::Word;
use crate::consts;
use crate::error::{Error, Result};
use crate::handle::{Handle, HandleKind, Object};

/// A type that a value of the caller's can become.
pub trait Decode: Sized {
    type Class;
    fn decode(arg: Arg) -> Result<Self>;
}

/// A type that can be handed to the caller.
pub trait Encode {
    type Class;
    fn encode(self) -> Word;
}

impl<T: Decode> Take<source::Value<T::Class>> for T {
    #[inline(always)]
    fn take(source: source::Value<T::Class>) -> Result<Self> {
        T::decode(source.0)
    }
}

/// An address that MPI only passes on, such as an attribute's value or a callback's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Pointer(pub *mut c_void);

// SAFETY: the binding never reads through it.
unsafe impl Send for Pointer {}
// SAFETY: as above.
unsafe impl Sync for Pointer {}

macro_rules! conversions {
    ($($class:ident $type:ty: |$arg:ident| $decode:expr, |$value:ident| $encode:expr;)*) => {$(
        impl Decode for $type {
            type Class = class::$class;

            #[inline(always)]
            fn decode($arg: Arg) -> Result<Self> {
                $decode
            }
        }

        impl Encode for $type {
            type Class = class::$class;

            #[inline(always)]
            fn encode(self) -> Word {
                let $value = self;
                $encode
            }
        }
    )*};
}

conversions! {
    Number bool: |arg| Ok(arg.word != 0), |value| value.into();
    Number i32: |arg| in_range(arg), |value| value.into();
    Number u32: |arg| in_range(arg), |value| value.into();
    Number i64: |arg| Ok(arg.number()), |value| value;
    Number u64: |arg| in_range(arg), |value| value.min(Word::MAX as u64) as Word;
    Number isize: |arg| Ok(arg.number() as isize), |value| value as Word;
    Number usize: |arg| in_range(arg), |value| (value as u64).encode();
    Handle Handle: |arg| Ok(arg.handle()), |value| value.bits().into();
    Pointer Pointer: |arg| Ok(Pointer(arg.pointer())), |value| value.0.expose_provenance() as Word;
}

/// `None` is `MPI_UNDEFINED`.
impl<T: Encode<Class = class::Number>> Encode for Option<T> {
    type Class = class::Number;

    #[inline(always)]
    fn encode(self) -> Word {
        self.map_or(consts::UNDEFINED.into(), T::encode)
    }
}

#[inline(always)]
fn in_range<T: TryFrom<Word>>(arg: Arg) -> Result<T> {
    T::try_from(arg.number()).map_err(|_| out_of_range(arg.param, arg.word))
}

#[cold]
#[inline(never)]
fn out_of_range(param: Param, value: Word) -> Error {
    let name = param.name();
    let class = match param.kind {
        _ if name.contains("count") => consts::ERR_COUNT,
        Kind::Rank => consts::ERR_RANK,
        _ => consts::ERR_ARG,
    };
    let error = Error::new(
        class,
        format!("{name} has the value {value}, which is too {}", if value < 0 { "small" } else { "large" }),
    );
    match param.kind {
        Kind::Count if value < 0 => error.cure("pass 0 or more; if an int overflowed, call the procedure's _c form"),
        _ if value < 0 => error.cure("pass 0 or more"),
        _ => error,
    }
}

#[cold]
#[inline(never)]
fn no_object(handle: Handle, kind: HandleKind, param: Param) -> Error {
    handle.invalid(kind, param.name())
}

impl<T: Object> Decode for &T {
    type Class = class::Handle;

    #[inline(always)]
    fn decode(arg: Arg) -> Result<Self> {
        let handle = arg.handle();
        handle.find().ok_or_else(|| no_object(handle, T::KIND, arg.param))
    }
}

impl<T: Object> Decode for Arc<T> {
    type Class = class::Handle;

    fn decode(arg: Arg) -> Result<Self> {
        let handle = arg.handle();
        handle.find_shared().ok_or_else(|| no_object(handle, T::KIND, arg.param))
    }
}

/// The null handle is `None`.
impl<T: Object> Decode for Option<&T> {
    type Class = class::Handle;

    #[inline(always)]
    fn decode(arg: Arg) -> Result<Self> {
        if arg.handle() == T::NULL { Ok(None) } else { Decode::decode(arg).map(Some) }
    }
}
