//! Compiled layouts: where a datatype's bytes lie, with the types of its elements forgotten.
//!
//! A layout is a graph of three loop shapes over contiguous runs. Nodes are shared and never unrolled beyond a few
//! runs, so its memory follows the datatype's description.

mod build;
mod flat;
mod order;
mod walk;
mod wire;

pub use flat::{Flat, Table};
#[cfg(target_arch = "x86_64")]
pub use walk::Strided;
pub use walk::{Places, Visitor, walk_each};

use crate::{Device, TypeError};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// Where the bytes of one item of a datatype lie, and how far apart its items are. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Layout(Arc<Item>);

#[derive(Debug)]
struct Item {
    piece: Piece,
    extent: isize,
    /// Only in the layout of a buffer, never in that of a datatype.
    device: Option<Arc<dyn Device>>,
}

/// Some bytes at an offset: one run, or the arrangement that a node describes. Only a run can be empty.
#[derive(Clone, Debug)]
pub struct Piece {
    offset: isize,
    size: usize,
    node: Option<Arc<Node>>,
}

/// An arrangement of bytes. The first of them, in packed order, is at offset 0.
#[derive(Debug)]
struct Node {
    shape: Shape,
    /// From the lowest byte to just past the highest.
    reach: Range<isize>,
    /// How many runs a walk visits.
    runs: usize,
    /// Those runs, if they are few.
    few_runs: Option<Box<[Run]>>,
    depth: usize,
    table: OnceLock<Arc<Table>>,
}

#[derive(Debug)]
enum Shape {
    /// Copies of one piece at a fixed distance.
    Strided { child: Piece, count: usize, stride: isize },
    /// Copies of one piece at listed offsets.
    Listed { child: Piece, offsets: Box<[i32]> },
    /// Different pieces. `starts` holds the packed offset of each.
    Sequence { pieces: Box<[Piece]>, starts: Box<[usize]> },
}

/// Contiguous bytes.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub offset: isize,
    pub len: usize,
}

impl Piece {
    #[inline]
    pub fn offset(&self) -> isize {
        self.offset
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn is_run(&self) -> bool {
        self.node.is_none()
    }

    /// The runs of a node, counted from the piece's offset, if they are few.
    #[inline]
    pub fn few_runs(&self) -> Option<&[Run]> {
        self.node.as_ref()?.few_runs.as_deref()
    }

    /// The length and the stride of a node's runs, if it is one run repeated.
    #[inline]
    pub fn strided_runs(&self) -> Option<(usize, isize)> {
        match &self.node.as_ref()?.shape {
            Shape::Strided { child, stride, .. } if child.is_run() => Some((child.size, *stride)),
            _ => None,
        }
    }

    fn runs(&self) -> usize {
        self.node.as_ref().map_or(1, |node| node.runs)
    }

    /// From the lowest byte to just past the highest. The builders have checked that this fits.
    #[inline]
    pub fn reach(&self) -> Range<isize> {
        let reach = self.node.as_ref().map_or(0..self.size as isize, |node| node.reach.clone());
        self.offset + reach.start..self.offset + reach.end
    }
}

/// What `count` copies of `range` cover, each `stride` after the last, unless that overflows. `count` is not 0.
#[inline]
pub fn repeat_range(range: Range<isize>, count: usize, stride: isize) -> Option<Range<isize>> {
    let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
    let (start, end) = (range.start.checked_add(last.min(0))?, range.end.checked_add(last.max(0))?);
    end.checked_sub(start).map(|_| start..end)
}

/// The smallest range that covers both.
pub fn cover(a: Range<isize>, b: Range<isize>) -> Range<isize> {
    a.start.min(b.start)..a.end.max(b.end)
}

impl Layout {
    pub(crate) fn new(piece: Piece, extent: isize) -> Self {
        Self(Arc::new(Item { piece, extent, device: None }))
    }

    /// `layout`, or else single bytes, in a device's memory.
    pub(crate) fn on_device(layout: Option<&Layout>, device: Arc<dyn Device>) -> Self {
        let (piece, extent) = layout.map_or((Piece::run(1), 1), |layout| (layout.piece().clone(), layout.extent()));
        Self(Arc::new(Item { piece, extent, device: Some(device) }))
    }

    #[inline]
    pub(crate) fn device(&self) -> Option<&Arc<dyn Device>> {
        self.0.device.as_ref()
    }

    #[inline]
    pub(crate) fn piece(&self) -> &Piece {
        &self.0.piece
    }

    /// The bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.piece.size
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.0.extent
    }

    /// Whether any number of items make up a single run.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.piece().is_run() && (self.size() == 0 || self.extent() == self.size() as isize)
    }

    /// The mean length of the runs in one item.
    pub fn mean_run(&self) -> usize {
        self.size() / self.piece().runs()
    }

    /// The displacements that `count` items touch, from the lowest to just past the highest; `0..0` if none.
    #[inline]
    pub fn span(&self, count: usize) -> Result<Range<isize>, TypeError> {
        if count == 0 || self.size() == 0 {
            return Ok(0..0);
        }
        repeat_range(self.piece().reach(), count, self.extent()).ok_or(TypeError::BufferOverflow { count })
    }

    /// Calls `visit(displacement, length)`, in packed order, for each maximal run among bytes `offset..offset + len`
    /// of the items that repeat without end from displacement 0.
    ///
    /// # Panics
    /// If `len` is not 0 and the layout holds no data.
    pub fn for_each_run(&self, offset: usize, len: usize, mut visit: impl FnMut(isize, usize)) {
        walk::coalesced(&mut visit, |visitor| self.walk(0, offset, len, visitor));
    }

    /// Visits bytes `offset..offset + len` of the items that repeat from `origin`.
    #[inline]
    pub(crate) fn walk(&self, origin: isize, offset: usize, len: usize, visitor: &mut impl Visitor) {
        if len == 0 {
        } else if self.is_contiguous() {
            assert!(self.size() > 0, "an empty layout has no bytes to visit");
            visitor.run(origin.wrapping_add(self.piece().offset).wrapping_add_unsigned(offset), len);
        } else if offset + len <= self.size() {
            walk::walk(self.piece(), origin, offset, len, visitor);
        } else {
            walk::walk_copies(self.piece(), walk::Strided { origin, stride: self.extent() }, offset, len, visitor);
        }
    }
}
