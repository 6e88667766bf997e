//! Finding a predefined type by its properties: Fortran's kinds, sizes, and pairs of a value and an index.

use crate::Predefined::{self, *};
use std::fmt;

/// The arguments of Fortran's `selected_int_kind` or `selected_real_kind`. `None` is an argument left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FortranKind {
    Integer { range: i32 },
    Real { precision: Option<i32>, range: Option<i32> },
    Complex { precision: Option<i32>, range: Option<i32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
    Logical,
}

/// The decimal range of each integer kind.
const INTEGERS: [(i32, Predefined); 5] = [(2, Integer1), (4, Integer2), (9, Integer4), (18, Integer8), (38, Integer16)];

/// The decimal precision and range of each of gfortran's real kinds, with its real and its complex type.
const REALS: &[(i32, i32, Predefined, Predefined)] = &[
    (6, 37, Real4, Complex8),
    (15, 307, Real8, Complex16),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, LongDouble, CLongDoubleComplex),
    (33, 4931, Real16, Complex32),
];

impl FortranKind {
    /// The type that the compiler selects, if it has one.
    pub(super) fn predefined(self) -> Option<Predefined> {
        let floating = |precision: Option<i32>, range: Option<i32>| {
            precision.or(range)?;
            REALS.iter().find(|kind| precision <= Some(kind.0) && range <= Some(kind.1))
        };
        match self {
            Self::Integer { range } => INTEGERS.iter().find(|kind| range <= kind.0).map(|kind| kind.1),
            Self::Real { precision, range } => floating(precision, range).map(|kind| kind.2),
            Self::Complex { precision, range } => floating(precision, range).map(|kind| kind.3),
        }
    }
}

impl fmt::Display for FortranKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (class, precision, range) = match *self {
            Self::Integer { range } => return write!(formatter, "integer kind with a range of {range}"),
            Self::Real { precision, range } => ("real", precision, range),
            Self::Complex { precision, range } => ("complex", precision, range),
        };
        let [precision, range] =
            [precision, range].map(|digits| digits.map_or("MPI_UNDEFINED".into(), |n| n.to_string()));
        write!(formatter, "{class} kind with a precision of {precision} and a range of {range}")
    }
}

impl Predefined {
    /// Fortran's sized type of this class and size, for `MPI_Type_match_size`.
    pub fn match_size(class: TypeClass, size: usize) -> Option<Self> {
        let sized: &[Self] = match class {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
            TypeClass::Logical => &[Logical1, Logical2, Logical4, Logical8, Logical16],
        };
        sized.iter().copied().find(|candidate| candidate.size() == size)
    }

    /// The pair type of this value and index, for `MPI_Type_get_value_index`.
    pub fn value_index(value: Self, index: Self) -> Option<Self> {
        Self::ALL.into_iter().find(|candidate| candidate.pair() == Some((value, index)))
    }
}
