//! Reductions: the predefined ones, and closures.
//!
//! ```
//! use volley::op::Max;
//!
//! volley::run(|world| {
//!     let mut highest = [world.rank() as f64, 0.5];
//!     world.allreduce_in_place(&mut highest, Max)?;
//!
//!     // The lowest value, and who has it.
//!     let (own, mut best) = ((1.0 / highest[1], world.rank()), (0.0, 0));
//!     world.allreduce(&own, &mut best, |a: (f64, usize), b: (f64, usize)| if b.0 < a.0 { b } else { a })?;
//!     assert_eq!(best, (2.0, 0));
//!     Ok(())
//! })
//! ```

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use volley_datatype::{Datatype, Op as Code, Predefined};
use volley_engine::coll::{Reduction, UserOp};

use crate::Data;
use crate::data::datatype;
use crate::landing::validate;
use crate::runtime::without_unwinding;

/// A way to combine two values: one of this module's, or a function `Fn(T, T) -> T + Send + Sync + 'static`.
///
/// A function must be associative. Its left operand comes from the lower ranks, unless it is [`Commutative`]. That of a
/// nonblocking operation runs on whichever thread makes progress. If it panics, the job ends.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot combine values of `{T}`")]
pub trait Op<T>: sealed::Reduce<T> {}

impl<T, O: sealed::Reduce<T>> Op<T> for O {}

/// An operation that a [`Window`](crate::Window) can apply atomically: a predefined one, or [`Replace`].
#[diagnostic::on_unimplemented(message = "a window cannot apply `{Self}` to values of `{T}`")]
pub trait AtomicOp<T>: sealed::Update<T> {}

impl<T, O: sealed::Update<T>> AtomicOp<T> for O {}

/// The integers of up to 64 bits, `f32` and `f64`.
pub trait Number: sealed::Scalar {}

/// The integers of up to 64 bits, and `bool`.
pub trait Bits: sealed::Scalar {}

pub(crate) mod sealed {
    pub trait Reduce<T> {
        fn reduction(self) -> super::Reduction;
    }

    pub trait Update<T> {
        const CODE: super::Code;
    }

    pub trait Scalar: crate::Data {}
}

macro_rules! implement {
    ($trait:path: $($type:ty),*) => { $(impl $trait for $type {})* };
}

implement!(sealed::Scalar: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64, bool);
implement!(Number: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64);
implement!(Bits: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, bool);

macro_rules! predefined {
    ($($(#[$doc:meta])* $name:ident on $bound:ident: $code:ident $(or $logical:ident)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: $bound> sealed::Update<T> for $name {
            const CODE: Code = $(if matches!(T::DESCRIPTION.element(), Predefined::CBool) { Code::$logical } else)? { Code::$code };
        }

        impl<T: $bound> sealed::Reduce<T> for $name {
            #[inline(always)]
            fn reduction(self) -> Reduction {
                let element = const { T::DESCRIPTION.element() };
                Reduction::predefined(<Self as sealed::Update<T>>::CODE, &element.into()).expect("the bound admits it")
            }
        }
    )*};
}

predefined! {
    /// The sum. Integers wrap around.
    Sum on Number: Sum;
    /// The product. Integers wrap around.
    Product on Number: Prod;
    /// The lowest value.
    Min on Number: Min;
    /// The highest value.
    Max on Number: Max;
    /// `a & b`.
    And on Bits: Band or Land;
    /// `a | b`.
    Or on Bits: Bor or Lor;
    /// `a ^ b`.
    Xor on Bits: Bxor or Lxor;
}

/// In a window, stores the new value in place of the old.
#[derive(Clone, Copy, Debug)]
pub struct Replace;

impl<T: sealed::Scalar> sealed::Update<T> for Replace {
    const CODE: Code = Code::Replace;
}

/// Marks a function whose operands may change places, which allows faster algorithms.
#[derive(Clone, Copy, Debug)]
pub struct Commutative<F>(pub F);

impl<T: Data, F: Fn(T, T) -> T + Send + Sync + 'static> sealed::Reduce<T> for F {
    fn reduction(self) -> Reduction {
        Closure::reduction(self, false)
    }
}

impl<T: Data, F: Fn(T, T) -> T + Send + Sync + 'static> sealed::Reduce<T> for Commutative<F> {
    fn reduction(self) -> Reduction {
        Closure::reduction(self.0, true)
    }
}

/// The engine calls and drops it in the midst of other calls, which hold buffers. So no panic may leave it.
struct Closure<T, F> {
    function: ManuallyDrop<F>,
    datatype: Datatype,
    is_commutative: bool,
    operand: PhantomData<T>,
}

impl<T: Data, F: Fn(T, T) -> T + Send + Sync + 'static> Closure<T, F> {
    fn reduction(function: F, is_commutative: bool) -> Reduction {
        let (function, datatype) = (ManuallyDrop::new(function), datatype::<T>());
        Reduction::user(Arc::new(Closure { function, datatype, is_commutative, operand: PhantomData }))
    }
}

impl<T: Data, F: Fn(T, T) -> T + Send + Sync> UserOp for Closure<T, F> {
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> volley_engine::Result<()> {
        let (left, right) = (left.cast::<MaybeUninit<T>>(), right.cast::<MaybeUninit<T>>());
        // SAFETY: the caller gives `count` items, of any alignment. Each is checked after it is copied, because it may
        // lie in a peer's memory.
        let read = |from: *mut MaybeUninit<T>| unsafe {
            let mut value = from.read_unaligned();
            validate::<T>(value.as_mut_ptr().cast(), 1).map(|()| value.assume_init())
        };
        without_unwinding(|| {
            for index in 0..count {
                let (left, right) = (left.wrapping_add(index), right.wrapping_add(index));
                let result = (self.function)(read(left)?, read(right)?);
                // SAFETY: as above. The engine makes room for the padding of the items too.
                unsafe { right.write_unaligned(MaybeUninit::new(result)) };
            }
            Ok(())
        })
    }

    fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    fn is_commutative(&self) -> bool {
        self.is_commutative
    }
}

impl<T, F> Drop for Closure<T, F> {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        without_unwinding(|| unsafe { ManuallyDrop::drop(&mut self.function) });
    }
}
