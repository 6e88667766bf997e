//! What a rank takes an operation to be. It travels with the data, so that ranks find out when they disagree.

use std::fmt;

use volley_datatype::Op;

use crate::{Error, ErrorClass};

macro_rules! kinds {
    ($($kind:ident: $name:literal,)*) => {
        /// A collective operation, in any of its forms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind,)* }

        const KINDS: &[(Kind, &str)] = &[$((Kind::$kind, $name),)*];
    };
}

kinds! {
    Internal: "a collective call on a window or a file",
    Barrier: "MPI_Barrier",
    Bcast: "MPI_Bcast",
    Gather: "MPI_Gather",
    Gatherv: "MPI_Gatherv",
    Scatter: "MPI_Scatter",
    Scatterv: "MPI_Scatterv",
    Allgather: "MPI_Allgather",
    Allgatherv: "MPI_Allgatherv",
    Alltoall: "MPI_Alltoall",
    Alltoallv: "MPI_Alltoallv or MPI_Alltoallw",
    Reduce: "MPI_Reduce",
    Allreduce: "MPI_Allreduce",
    ReduceScatter: "MPI_Reduce_scatter",
    Scan: "MPI_Scan",
    Exscan: "MPI_Exscan",
    Neighbors: "a neighbourhood collective",
}

const KIND_BITS: u32 = 5;
const OP_BITS: u32 = 4;
/// Enough for any root of a team that shares a desk.
const ROOT_BITS: u32 = 5;
const BRIEF_BITS: u32 = KIND_BITS + ROOT_BITS;
const NUMBER_BITS: u32 = 20;
/// The highest bit of the number sets nonblocking operations apart.
const BACKGROUND: i32 = 1 << (BRIEF_BITS + NUMBER_BITS - 1);
/// Where blocks may differ, a checksum of their lengths shares the highest bits of the size.
const CHECKSUM_BITS: u32 = 16;
const CHECKSUM: u64 = MARK - (MARK >> CHECKSUM_BITS);
const MARK: u64 = 1 << 63;
const PERSISTENT: i32 = 1 << (BRIEF_BITS + NUMBER_BITS);

impl Kind {
    fn has_root(self) -> bool {
        matches!(self, Kind::Bcast | Kind::Gather | Kind::Gatherv | Kind::Scatter | Kind::Scatterv | Kind::Reduce)
    }

    /// Whether the operation has algorithms on shared memory.
    #[inline(always)]
    pub(super) fn uses_desks(self) -> bool {
        use Kind::*;
        !matches!(self, Internal | Gatherv | Scatterv | Alltoallv | Scan | Exscan | Neighbors)
    }
}

/// From the lowest bit: the kind, the low bits of the root, the predefined reduction plus one, the size in bytes,
/// and a mark that tells a desk's members of data on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature(pub u64);

impl Signature {
    #[inline(always)]
    pub fn new(kind: Kind, root: u32) -> Self {
        Signature(kind as u64 | u64::from(root % (1 << ROOT_BITS)) << KIND_BITS)
    }

    #[inline(always)]
    pub fn with_data(self, len: usize, op: Option<Op>) -> Self {
        Signature(self.0 | (op.map_or(0, |op| op as u64 + 1) | (len as u64) << OP_BITS) << BRIEF_BITS)
    }

    /// For an operation on blocks of these lengths.
    #[inline(always)]
    pub fn with_blocks(self, lens: impl Iterator<Item = usize>, op: Option<Op>) -> Self {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let add = |(total, hash): (usize, u64), len| {
            (total + len, (hash.rotate_left(5) ^ len as u64).wrapping_mul(GOLDEN_RATIO))
        };
        let (total, hash) = lens.fold((0, 0), add);
        Signature(self.with_data(total, op).0 ^ hash & CHECKSUM)
    }

    #[inline(always)]
    pub fn is_of(self, kind: Kind) -> bool {
        self.field(0, KIND_BITS) == kind as usize
    }

    pub fn marked(self) -> Self {
        Signature(self.0 | MARK)
    }

    pub fn unmarked(self) -> Self {
        Signature(self.0 & !MARK)
    }

    fn field(self, shift: u32, bits: u32) -> usize {
        (self.0 >> shift) as usize % (1 << bits)
    }

    fn root(self) -> usize {
        self.field(KIND_BITS, ROOT_BITS)
    }

    fn op(self) -> Option<Op> {
        Op::from_number((self.field(BRIEF_BITS, OP_BITS) as u8).wrapping_sub(1))
    }

    fn len(self) -> u64 {
        let checksum = if self.is_of(Kind::Allgatherv) || self.is_of(Kind::ReduceScatter) { CHECKSUM } else { 0 };
        (self.unmarked().0 & !checksum) >> (BRIEF_BITS + OP_BITS)
    }

    /// The error for a rank whose signature differs from ours. `ranks` is the size of the communicator.
    #[cold]
    pub fn disagreement(self, rank: u32, theirs: Signature, ranks: u32) -> Error {
        let kind = |signature: Signature| KINDS[signature.field(0, KIND_BITS)];
        let ((own_kind, own_name), (their_kind, their_name)) = (kind(self), kind(theirs));
        let differ = |class, what: &str, theirs: &dyn fmt::Display, own: &dyn fmt::Display| {
            let cause = format!("the ranks disagree on the {what}: rank {rank} has {theirs}, and this rank has {own}");
            Error::new(class, cause).with_cure(format!("pass the same {what} on every rank"))
        };
        if own_kind != their_kind {
            let cause = format!("rank {rank} called {their_name} where this rank called {own_name}");
            return Error::new(ErrorClass::NotSame, cause).with_cure(SAME_ORDER);
        }
        if own_kind.has_root() && self.root() != theirs.root() {
            let modulo = if ranks > 1 << ROOT_BITS { format!(" (modulo {})", 1 << ROOT_BITS) } else { String::new() };
            let root = |signature: Signature| format!("root {}{modulo}", signature.root());
            return differ(ErrorClass::Root, "root", &root(theirs), &root(self));
        }
        if self.op() != theirs.op() {
            let op = |signature: Signature| signature.op().map_or("an operation of its own", Op::name);
            return differ(ErrorClass::Op, "operation", &op(theirs), &op(self));
        }
        if self.len() == theirs.len() {
            let cause = format!("the ranks disagree on the counts: rank {rank} cuts the data into other blocks");
            return Error::new(ErrorClass::Count, cause).with_cure("pass the same counts on every rank");
        }
        wrong_size(format_args!("rank {rank} has"), theirs.len() as usize, self.len() as usize)
    }
}

pub(super) const SAME_ORDER: &str =
    "call a communicator's collectives in the same order, and with the same root, on every rank";
pub(super) const SAME_SIZE: &str = "pass counts and datatypes that describe the same data on both sides";

/// `subject` is, say, "rank 2 sent".
#[cold]
pub(super) fn wrong_size(subject: fmt::Arguments, len: usize, expected: usize) -> Error {
    let class = if len > expected { ErrorClass::Truncate } else { ErrorClass::Count };
    Error::new(class, format!("the sizes disagree: {subject} {len} bytes, and this rank expects {expected}"))
        .with_cure(SAME_SIZE)
}

/// The tag of an operation's messages: its number, kind and root, or the number of a persistent operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(pub i32);

impl Tag {
    #[inline(always)]
    pub fn new(number: u32, kind: Kind, root: u32) -> Self {
        Tag(((number % (1 << (NUMBER_BITS - 1))) << BRIEF_BITS) as i32 | Signature::new(kind, root).0 as i32)
    }

    pub fn in_background(self) -> Self {
        Tag(self.0 | BACKGROUND)
    }

    pub fn is_blocking(self) -> bool {
        self.0 < BACKGROUND
    }

    pub fn persistent(number: u32) -> Self {
        Tag(PERSISTENT | (number % PERSISTENT as u32) as i32)
    }

    pub fn is_persistent(self) -> bool {
        self.0 >= PERSISTENT
    }

    pub fn signature(self) -> Signature {
        Signature(self.0 as u64 % (1 << BRIEF_BITS))
    }

    /// Whether the two tags give different accounts of one operation.
    pub fn contradicts(self, other: Tag) -> bool {
        self != other && !self.is_persistent() && self.0 >> BRIEF_BITS == other.0 >> BRIEF_BITS
    }
}
