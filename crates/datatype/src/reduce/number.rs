//! The kinds of number that Rust lacks, laid out as packed elements.

use rustc_apfloat::{Float, ieee::Quad};
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

/// C's `long double`.
#[cfg(target_arch = "x86_64")]
pub type LongDouble = super::x87::Extended;
#[cfg(not(target_arch = "x86_64"))]
pub type LongDouble = Binary128;

/// An IEEE binary128 number, computed in software.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Binary128(u128);

macro_rules! software_operator {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Binary128 {
            type Output = Self;
            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                Self(Quad::from_bits(self.0).$method(Quad::from_bits(other.0)).value.to_bits())
            }
        }
    )*};
}
software_operator!(Add add, Sub sub, Mul mul);

impl PartialEq for Binary128 {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Binary128 {
    #[inline(never)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Quad::from_bits(self.0).partial_cmp(&Quad::from_bits(other.0))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T> {
    real: T,
    imaginary: T,
}

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { real: self.real + other.real, imaginary: self.imaginary + other.imaginary }
    }
}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            real: self.real * other.real - self.imaginary * other.imaginary,
            imaginary: self.real * other.imaginary + self.imaginary * other.real,
        }
    }
}

/// An element of `MPI_MINLOC` and `MPI_MAXLOC`.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Pair<V, I> {
    value: V,
    index: I,
}

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Pair<V, I> {
    /// The pair whose value compares as `wanted` to the other's, or on a tie the one with the lower index.
    #[inline(always)]
    pub fn choose(self, other: Self, wanted: Ordering) -> Self {
        match { self.value }.partial_cmp(&{ other.value }) {
            Some(Ordering::Equal) if { self.index } < { other.index } => self,
            order if order == Some(wanted) => self,
            _ => other,
        }
    }
}
