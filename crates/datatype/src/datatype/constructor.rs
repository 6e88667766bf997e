//! The standard's constructors, and the one form that they all reduce to.

use super::array::{self, DistributedDimension, Order, SubarrayDimension};
use super::{Datatype, FortranKind};
use crate::TypeError;

/// A constructor with its arguments, as the program gave them. `old` is the type that is built upon.
#[derive(Clone, Debug)]
pub enum Constructor {
    Dup {
        old: Datatype,
    },
    Contiguous {
        count: i64,
        old: Datatype,
    },
    /// `MPI_Type_vector` and `MPI_Type_create_hvector`.
    Vector {
        count: i64,
        length: i64,
        stride: i64,
        unit: Unit,
        old: Datatype,
    },
    /// `MPI_Type_indexed` and its `h` and `_block` forms.
    Indexed {
        lengths: Lengths,
        displacements: Box<[i64]>,
        unit: Unit,
        old: Datatype,
    },
    Struct {
        lengths: Box<[i64]>,
        displacements: Box<[i64]>,
        types: Box<[Datatype]>,
    },
    Subarray {
        dimensions: Box<[SubarrayDimension]>,
        order: Order,
        old: Datatype,
    },
    Darray {
        processes: i64,
        rank: i64,
        dimensions: Box<[DistributedDimension]>,
        order: Order,
        old: Datatype,
    },
    Resized {
        lb: i64,
        extent: i64,
        old: Datatype,
    },
    Fortran(FortranKind),
}

/// What a stride or a displacement counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the old type.
    Extents,
    Bytes,
}

/// The lengths of an indexed type's blocks.
#[derive(Clone, Debug)]
pub enum Lengths {
    Same(i64),
    Each(Box<[i64]>),
}

/// `repeats` blocks that lie `stride` bytes apart from `displacement` on, each of `length` items of `datatype`.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub displacement: isize,
    pub repeats: usize,
    pub stride: isize,
    pub length: usize,
    pub datatype: &'a Datatype,
}

/// A type in simpler terms, for the constructors that the standard defines so: a vector at a displacement in bytes.
#[derive(Debug)]
pub struct Expansion {
    pub displacement: i64,
    pub count: i64,
    pub stride: i64,
    pub length: i64,
    pub old: Datatype,
    /// If set, the bounds are 0 and this.
    pub extent: Option<i64>,
}

impl Expansion {
    pub fn of(old: Datatype) -> Self {
        Self { displacement: 0, count: 1, stride: 0, length: 1, old, extent: None }
    }
}

impl Unit {
    #[inline]
    pub(super) fn bytes(self, amount: i64, old: &Datatype) -> Result<i64, TypeError> {
        match self {
            Self::Extents => amount.checked_mul(old.extent() as i64).ok_or(TypeError::Overflow),
            Self::Bytes => Ok(amount),
        }
    }
}

impl Lengths {
    #[inline]
    fn get(&self, index: usize) -> i64 {
        match self {
            Self::Same(length) => *length,
            Self::Each(lengths) => lengths[index],
        }
    }

    /// Each block that holds items: its displacement and its length.
    #[inline]
    pub(super) fn blocks(&self, displacements: &[i64]) -> impl Iterator<Item = (i64, i64)> {
        displacements.iter().enumerate().map(move |(index, &at)| (at, self.get(index))).filter(|block| block.1 > 0)
    }
}

impl Constructor {
    /// For an indexed type, which may have very many parts: two that have the same bounds and as many items.
    pub(super) fn outline(&self) -> Result<Option<[Part<'_>; 2]>, TypeError> {
        let Self::Indexed { lengths, displacements, unit, old } = self else { return Ok(None) };
        let (scale, extent) = (i128::from(unit.bytes(1, old)?), old.extent() as i128);
        let (mut items, mut lowest, mut highest) = (0u128, i128::MAX, i128::MIN);
        for (displacement, length) in lengths.blocks(displacements) {
            let first = i128::from(displacement) * scale;
            let last = first + i128::from(length - 1) * extent;
            (items, lowest, highest) =
                (items + length as u128, lowest.min(first.min(last)), highest.max(first.max(last)));
        }
        let part = |at: i128, repeats: u128| {
            let (displacement, repeats) = (isize::try_from(at).ok()?, usize::try_from(repeats).ok()?);
            Some(Part { displacement, repeats, stride: 0, length: 1, datatype: old })
        };
        let parts = || Some([part(lowest, 1)?, part(highest, items - 1)?]);
        (items > 0).then(|| parts().ok_or(TypeError::Overflow)).transpose()
    }

    /// The types that this one is built upon.
    pub fn datatypes(&self) -> &[Datatype] {
        match self {
            Self::Dup { old }
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::Indexed { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. }
            | Self::Resized { old, .. } => std::slice::from_ref(old),
            Self::Struct { types, .. } => types,
            Self::Fortran(_) => &[],
        }
    }

    /// Checks that no count or length is negative, and that arrays agree in length.
    pub(super) fn validate(&self) -> Result<(), TypeError> {
        let (count, lengths, arrays_agree): (i64, &[i64], bool) = match self {
            Self::Contiguous { count, .. } => (*count, &[], true),
            Self::Vector { count, length, .. } => (*count, std::slice::from_ref(length), true),
            Self::Indexed { lengths: Lengths::Same(length), .. } => (0, std::slice::from_ref(length), true),
            Self::Indexed { lengths: Lengths::Each(lengths), displacements, .. } => {
                (0, lengths, lengths.len() == displacements.len())
            }
            Self::Struct { lengths, displacements, types } => {
                (0, lengths, lengths.len() == displacements.len() && lengths.len() == types.len())
            }
            _ => return Ok(()),
        };
        if count < 0 {
            Err(TypeError::NegativeCount(count))
        } else if let Some(block) = lengths.iter().position(|&length| length < 0) {
            Err(TypeError::NegativeLength { block, length: lengths[block] })
        } else if !arrays_agree {
            Err(TypeError::UnequalArrays)
        } else {
            Ok(())
        }
    }

    pub(super) fn expand(&self) -> Result<Option<Expansion>, TypeError> {
        Ok(Some(match self {
            Self::Subarray { dimensions, order, old } => array::subarray(dimensions, *order, old)?,
            Self::Darray { processes, rank, dimensions, order, old } => {
                Expansion::of(array::darray(*processes, *rank, dimensions, *order, old)?)
            }
            Self::Fortran(kind) => Expansion::of(kind.predefined().ok_or(TypeError::NoSuchKind(*kind))?.into()),
            _ => return Ok(None),
        }))
    }

    /// The type map of a valid constructor, given what it expands to.
    pub(super) fn parts<'a>(
        &'a self,
        expansion: Option<&'a Expansion>,
    ) -> impl Iterator<Item = Result<Part<'a>, TypeError>> {
        let count = match self {
            Self::Indexed { displacements, .. } | Self::Struct { displacements, .. } => displacements.len(),
            _ => 1,
        };
        let block = |displacement: i64, length: i64, datatype| Part {
            displacement: displacement as isize,
            repeats: 1,
            stride: 0,
            length: length as usize,
            datatype,
        };
        (0..count).map(move |index| {
            Ok(match self {
                Self::Dup { old } | Self::Resized { old, .. } => block(0, 1, old),
                Self::Contiguous { count, old } => block(0, *count, old),
                Self::Vector { count, length, stride, unit, old } => {
                    let stride = if *count > 1 { unit.bytes(*stride, old)? } else { 0 };
                    Part { repeats: *count as usize, stride: stride as isize, ..block(0, *length, old) }
                }
                Self::Indexed { lengths, displacements, unit, old } => {
                    let length = lengths.get(index);
                    block(if length > 0 { unit.bytes(displacements[index], old)? } else { 0 }, length, old)
                }
                Self::Struct { lengths, displacements, types } => {
                    block(displacements[index], lengths[index], &types[index])
                }
                Self::Subarray { .. } | Self::Darray { .. } | Self::Fortran(_) => {
                    let Expansion { displacement, count, stride, length, old, .. } =
                        expansion.expect("these constructors have an expansion");
                    Part { repeats: *count as usize, stride: *stride as isize, ..block(*displacement, *length, old) }
                }
            })
        })
    }
}
