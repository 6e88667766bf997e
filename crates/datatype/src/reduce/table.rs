//! Which function serves each operation on each representation.

use super::number::{Binary128, Complex, LongDouble, Pair};
use super::{Function, Op, loops};
use crate::Predefined;
use crate::predefined::Representation as R;
use half::f16;
use std::cmp::Ordering;

pub static FUNCTIONS: [[Option<Function>; Op::ALL.len()]; R::COUNT] = {
    let mut table = [[None; Op::ALL.len()]; R::COUNT];
    let mut cell = 0;
    while cell < Predefined::ALL.len() * Op::ALL.len() {
        let (representation, op) =
            (Predefined::ALL[cell / Op::ALL.len()].representation(), Op::ALL[cell % Op::ALL.len()]);
        table[representation as usize][op as usize] = function(op, representation);
        cell += 1;
    }
    table
};

/// Chooses by representation among the instances of one expression, each `vector`, `scalar` or `widened`.
macro_rules! instances {
    ($representation:ident, $combine:expr; $($pattern:pat => $style:ident $element:ty),* $(,)?) => {
        match $representation {
            $($pattern => Some(|left, right, out, bytes| {
                #[allow(dead_code, reason = "a widened loop has one type")]
                type T = $element;
                // SAFETY: a `Function` and the loops have the same contract.
                unsafe { instances!(@$style)(left, right, out, bytes, $combine) }
            }),)*
            _ => None,
        }
    };
    (@vector) => { loops::vectorised::<T, { loops::STEP / size_of::<T>() }> };
    (@scalar) => { loops::each::<T> };
    (@widened) => { loops::widened };
}

/// For operations that give the same bits on signed and unsigned integers.
macro_rules! on_integers {
    ($representation:ident, $combine:expr) => {
        instances!($representation, $combine;
            R::I8 | R::U8 => vector u8, R::I16 | R::U16 => vector u16, R::I32 | R::U32 => vector u32,
            R::I64 | R::U64 => vector u64, R::I128 => scalar u128,
        )
    };
}

macro_rules! on_floats {
    ($representation:ident, $combine:expr) => {
        instances!($representation, $combine;
            R::F16 => widened f32, R::F32 => vector f32, R::F64 => vector f64,
            R::F128 => scalar Binary128, R::LongDouble => scalar LongDouble,
            R::ComplexF16 => scalar Complex<f16>, R::ComplexF32 => vector Complex<f32>,
            R::ComplexF64 => vector Complex<f64>, R::ComplexF128 => scalar Complex<Binary128>,
            R::ComplexLongDouble => scalar Complex<LongDouble>,
        )
    };
}

macro_rules! on_ordered {
    ($representation:ident, $combine:expr) => {
        instances!($representation, $combine;
            R::I8 => vector i8, R::I16 => vector i16, R::I32 => vector i32, R::I64 => vector i64, R::I128 => scalar i128,
            R::U8 => vector u8, R::U16 => vector u16, R::U32 => vector u32, R::U64 => vector u64,
            R::F16 => widened f16, R::F32 => vector f32, R::F64 => vector f64,
            R::F128 => scalar Binary128, R::LongDouble => scalar LongDouble,
        )
    };
}

macro_rules! on_pairs {
    ($representation:ident, $combine:expr) => {
        instances!($representation, $combine;
            R::PairI16I32 => scalar Pair<i16, i32>, R::PairI32I32 => scalar Pair<i32, i32>,
            R::PairI64I32 => scalar Pair<i64, i32>, R::PairF32I32 => scalar Pair<f32, i32>,
            R::PairF64I32 => scalar Pair<f64, i32>, R::PairLongDoubleI32 => scalar Pair<LongDouble, i32>,
            R::PairF32F32 => scalar Pair<f32, f32>, R::PairF64F64 => scalar Pair<f64, f64>,
        )
    };
}

const fn function(op: Op, representation: R) -> Option<Function> {
    let is_integer = representation as u8 <= R::I128 as u8;
    match op {
        Op::Sum if is_integer => on_integers!(representation, |a, b| a.wrapping_add(b)),
        Op::Prod if is_integer => on_integers!(representation, |a, b| a.wrapping_mul(b)),
        Op::Sum => on_floats!(representation, |a, b| a + b),
        Op::Prod => on_floats!(representation, |a, b| a * b),
        Op::Min => on_ordered!(representation, |a, b| if a < b { a } else { b }),
        Op::Max => on_ordered!(representation, |a, b| if a > b { a } else { b }),
        Op::Band => on_integers!(representation, |a, b| a & b),
        Op::Bor => on_integers!(representation, |a, b| a | b),
        Op::Bxor => on_integers!(representation, |a, b| a ^ b),
        Op::Land => on_integers!(representation, |a, b| T::from((a != 0) & (b != 0))),
        Op::Lor => on_integers!(representation, |a, b| T::from(a | b != 0)),
        Op::Lxor => on_integers!(representation, |a, b| T::from((a != 0) ^ (b != 0))),
        Op::MinLoc => on_pairs!(representation, |a, b| a.choose(b, Ordering::Less)),
        Op::MaxLoc => on_pairs!(representation, |a, b| a.choose(b, Ordering::Greater)),
        // SAFETY: the caller vouches for the arrays, and `copy` lets them coincide.
        Op::Replace => Some(|_, right, out, bytes| unsafe { std::ptr::copy(right, out, bytes) }),
        // SAFETY: as above.
        Op::NoOp => Some(|left, _, out, bytes| unsafe { std::ptr::copy(left, out, bytes) }),
    }
}
