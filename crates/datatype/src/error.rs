//! Why a datatype cannot be built or used.

use crate::{FortranKind, MAX_NESTING};

/// Why a datatype cannot be built or used. Dimensions and blocks are numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    #[error("the count is {0}; it must not be negative")]
    NegativeCount(i64),
    #[error("the length of block {block} is {length}; it must not be negative")]
    NegativeLength { block: usize, length: i64 },
    #[error("the arrays that describe the blocks differ in length")]
    UnequalArrays,
    #[error("the datatype's size, extent or a displacement in it does not fit in 64 bits")]
    Overflow,
    #[error("{count} items of this datatype reach further than a 64-bit address can")]
    BufferOverflow { count: usize },
    #[error("datatypes nest at most {MAX_NESTING} deep; list the parts in one struct or indexed type instead")]
    TooDeep,
    #[error("an array needs at least one dimension")]
    NoDimensions,
    #[error("dimension {dimension} has size {size}, which does not hold {length} elements that start at {start}")]
    OutsideArray { dimension: usize, size: i64, length: i64, start: i64 },
    #[error("the {what} of dimension {dimension} is {value}; it must be positive")]
    NotPositive { what: &'static str, dimension: usize, value: i64 },
    #[error(
        "dimension {dimension} has size {size}, which {processes} blocks of {block} do not cover; \
         use a larger block or MPI_DISTRIBUTE_DFLT_DARG"
    )]
    BlocksTooSmall { dimension: usize, size: i64, processes: i64, block: i64 },
    #[error("the sizes of the process grid must multiply to the number of processes, {processes}")]
    GridMismatch { processes: i64 },
    #[error("rank {rank} is not among the {processes} processes of the grid")]
    RankOutsideGrid { rank: i64, processes: i64 },
    #[error("Fortran has no {0}")]
    NoSuchKind(FortranKind),
    #[error("the bytes do not describe a layout")]
    MalformedLayout,
}
