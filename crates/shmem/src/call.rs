//! The description that each public routine gives of itself, and how a routine fails.

use std::ffi::CStr;

use volley_binding::runtime;
use volley_datatype::Predefined;
use volley_engine::monitor::{CallTimer, is_timing};
use volley_engine::{Error, Result};

use crate::pe::Pe;

/// What the engine calls the collectives on which PEs may disagree, and what they stand for here.
const COLLECTIVES: [(&str, &str); 6] = [
    ("MPI_Barrier", "a barrier"),
    ("MPI_Bcast", "a broadcast"),
    ("MPI_Allreduce", "a reduction, a heap routine, shmem_finalize or exit"),
    ("MPI_Allgatherv", "a collect"),
    ("MPI_Allgather", "a collect"),
    ("MPI_Alltoall", "an alltoall"),
];

/// An error, from a cause and a cure. Both are formats.
macro_rules! bad {
    ($cause:literal, $cure:literal) => {
        volley_engine::Error::new(volley_engine::ErrorClass::Arg, format!($cause)).with_cure(format!($cure))
    };
}
pub(crate) use bad;

/// `enum op` of `api/oshmem.c.in`, which makes most of the values.
#[allow(dead_code)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    None,
    Fetch,
    Swap,
    CompareSwap,
    Add,
    And,
    Or,
    Xor,
    Max,
    Min,
    Sum,
    Prod,
    All,
    Any,
    Some,
}

impl Op {
    /// The engine's name for it.
    pub fn in_engine(self) -> volley_datatype::Op {
        use volley_datatype::Op::*;
        match self {
            Op::Swap => Replace,
            Op::Add | Op::Sum => Sum,
            Op::And => Band,
            Op::Or => Bor,
            Op::Xor => Bxor,
            Op::Max => Max,
            Op::Min => Min,
            Op::Prod => Prod,
            Op::None | Op::Fetch | Op::CompareSwap | Op::All | Op::Any | Op::Some => NoOp,
        }
    }
}

/// `struct call` of `api/oshmem.c.in`.
#[repr(C)]
pub struct Call {
    size: u8,
    kind: u8,
    pub op: Op,
    pub is_signed: bool,
    pub nonblocking: bool,
    /// Whether it waits for its condition, or only tests it.
    pub waits: bool,
    /// Whether each variable has a value of its own to be compared with.
    pub vector: bool,
    pub zeroes: bool,
    /// Whether a barrier completes this PE's puts first.
    pub completes: bool,
    /// Whether a broadcast writes the root's `dest` too.
    pub fills_root: bool,
    name: [u8; 54],
}

impl Call {
    /// The bytes in an element.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// The bytes in so many elements, or more than any memory holds.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> usize {
        count.saturating_mul(self.size())
    }

    /// The type that a reduction takes the elements for.
    #[inline]
    pub fn element(&self) -> Predefined {
        use Predefined::*;
        match (self.kind, self.size, self.is_signed) {
            (b'f', 4, _) => Float,
            (b'f', 8, _) => Double,
            (b'f', ..) => LongDouble,
            (b'c', 8, _) => CFloatComplex,
            (b'c', ..) => CDoubleComplex,
            (_, size, true) => [Int8, Int16, Int32, Int64][size.ilog2() as usize],
            (_, size, false) => [Uint8, Uint16, Uint32, Uint64][size.ilog2() as usize],
        }
    }

    /// Runs the routine's body on the running PE. OpenSHMEM has no way to return an error, so one ends the job.
    #[inline(always)]
    pub fn run<T>(&'static self, body: impl FnOnce(&'static Pe) -> Result<T>) -> T {
        let _timer = if is_timing() { self.start_timer() } else { None };
        Pe::running().and_then(body).unwrap_or_else(|error| self.fail(&error))
    }

    fn name(&self) -> &str {
        CStr::from_bytes_until_nul(&self.name).ok().and_then(|name| name.to_str().ok()).unwrap_or_default()
    }

    #[cold]
    #[inline(never)]
    fn start_timer(&'static self) -> Option<CallTimer<'static>> {
        runtime::time_call(self.name())
    }

    #[cold]
    #[inline(never)]
    pub fn fail(&self, error: &Error) -> ! {
        stop(&format!("{} failed", self.name()), error)
    }
}

/// Ends the job, and says why.
pub fn stop(headline: &str, error: &Error) -> ! {
    let cause = COLLECTIVES.iter().fold(error.cause().to_owned(), |text, (name, words)| text.replace(name, words));
    let cure = error.cure().map(|cure| format!("\n  cure:  {cure}.")).unwrap_or_default();
    runtime::abort(1, &format!("{headline}\n  cause: {cause}.{cure}"))
}
