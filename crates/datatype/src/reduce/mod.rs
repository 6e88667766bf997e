//! The predefined reduction operations, and their kernels.

mod loops;
mod number;
mod table;
#[cfg(target_arch = "x86_64")]
mod x87;

use crate::Predefined;
use crate::predefined::Family;

/// A predefined operation. Its number is its place in [`Op::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    Sum,
    Prod,
    Min,
    Max,
    Band,
    Bor,
    Bxor,
    Land,
    Lor,
    Lxor,
    MinLoc,
    MaxLoc,
    /// Gives its right operand. In one-sided calls the target is on the left and the origin on the right.
    Replace,
    /// Gives its left operand.
    NoOp,
}

impl Op {
    /// Every operation, in the order of their numbers.
    pub const ALL: [Self; 14] = {
        use Op::*;
        [Sum, Prod, Min, Max, Band, Bor, Bxor, Land, Lor, Lxor, MinLoc, MaxLoc, Replace, NoOp]
    };

    /// The operation whose number is `number`.
    pub fn from_number(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    /// The name in C, such as `MPI_SUM`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sum => "MPI_SUM",
            Self::Prod => "MPI_PROD",
            Self::Min => "MPI_MIN",
            Self::Max => "MPI_MAX",
            Self::Band => "MPI_BAND",
            Self::Bor => "MPI_BOR",
            Self::Bxor => "MPI_BXOR",
            Self::Land => "MPI_LAND",
            Self::Lor => "MPI_LOR",
            Self::Lxor => "MPI_LXOR",
            Self::MinLoc => "MPI_MINLOC",
            Self::MaxLoc => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        }
    }

    /// Whether the operands may change places.
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }

    /// Whether the standard allows it on `element`.
    #[inline(always)]
    pub fn is_defined_on(self, element: Predefined) -> bool {
        ALLOWED[element as usize] & 1 << self as u8 != 0
    }

    const fn allows(self, family: Family) -> bool {
        use Family::*;
        match self {
            Self::Sum | Self::Prod => matches!(family, CInteger | FortranInteger | Real | Complex),
            Self::Min | Self::Max => matches!(family, CInteger | FortranInteger | Real),
            Self::Band | Self::Bor | Self::Bxor => matches!(family, CInteger | FortranInteger | Byte),
            // The standard names only C's integers, but programs written for MPICH use the others too.
            Self::Land | Self::Lor | Self::Lxor => matches!(family, CInteger | FortranInteger | Logical),
            Self::MinLoc | Self::MaxLoc => matches!(family, Pair),
            Self::Replace | Self::NoOp => true,
        }
    }
}

/// For each type, one bit for each operation that it allows.
static ALLOWED: [u16; Predefined::ALL.len()] = {
    let mut allowed = [0; Predefined::ALL.len()];
    let mut cell = 0;
    while cell < Predefined::ALL.len() * Op::ALL.len() {
        let (element, op) = (cell / Op::ALL.len(), cell % Op::ALL.len());
        allowed[element] |= (Op::ALL[op].allows(Predefined::ALL[element].family()) as u16) << op;
        cell += 1;
    }
    allowed
};

/// Computes `out = left op right` over a number of bytes.
type Function = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

/// One operation on one type of element.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    function: Function,
    element_size: usize,
}

impl Kernel {
    /// The kernel for `op` on `element`, if the operation is defined on it.
    #[inline(always)]
    pub fn find(op: Op, element: Predefined) -> Option<Self> {
        if !op.is_defined_on(element) {
            return None;
        }
        let function = table::FUNCTIONS[element.representation() as usize][op as usize]?;
        Some(Self { function, element_size: element.size() })
    }

    /// The packed size of one element.
    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// Computes `out[i] = left[i] op right[i]` on packed elements of any alignment.
    ///
    /// # Safety
    /// Each pointer must be valid for `elements` packed elements. `out` may equal `left` or `right`, but must not
    /// overlap them otherwise.
    #[inline]
    pub unsafe fn apply(&self, left: *const u8, right: *const u8, out: *mut u8, elements: usize) {
        // SAFETY: every function in the table has this contract.
        unsafe { (self.function)(left, right, out, elements * self.element_size) }
    }

    /// As [`Kernel::apply`], on the whole elements that make up `bytes`.
    ///
    /// # Safety
    /// As for [`Kernel::apply`].
    #[inline]
    pub unsafe fn apply_to_bytes(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        // SAFETY: every function in the table has this contract.
        unsafe { (self.function)(left, right, out, bytes) }
    }
}
