//! Datatypes: immutable type maps that remember how they were built.

mod array;
mod constructor;
mod elements;
mod external32;
mod fortran;
mod summary;

pub use array::{DistributedDimension, Distribution, Order, SubarrayDimension};
pub use constructor::{Constructor, Lengths, Unit};
pub use fortran::{FortranKind, TypeClass};

use crate::layout::Piece;
use crate::{Layout, Predefined, TypeError};
use constructor::{Expansion, Part};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use summary::Summary;

/// How deep datatypes may nest. Each dimension of a subarray or distributed array counts as up to three levels.
pub const MAX_NESTING: usize = 256;

/// An immutable type map. A clone shares its description, and a predefined type holds no reference at all.
#[derive(Clone, Debug)]
pub struct Datatype(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Predefined(Predefined),
    Derived(Arc<Derived>),
}

#[derive(Debug)]
struct Derived {
    constructor: Constructor,
    has_large_counts: bool,
    expansion: Option<Expansion>,
    summary: Summary,
    layout: Layout,
}

impl From<Predefined> for Datatype {
    #[inline]
    fn from(predefined: Predefined) -> Self {
        Self::predefined(predefined)
    }
}

impl Datatype {
    #[inline]
    pub const fn predefined(predefined: Predefined) -> Self {
        Self(Kind::Predefined(predefined))
    }

    /// Builds and compiles a derived type, in time and memory proportional to the constructor's arguments.
    pub fn new(constructor: Constructor) -> Result<Self, TypeError> {
        Self::derive(constructor, false)
    }

    /// As [`Datatype::new`], for the large-count form of a constructor, which reports its arguments differently.
    pub fn with_large_counts(constructor: Constructor) -> Result<Self, TypeError> {
        Self::derive(constructor, true)
    }

    fn derive(constructor: Constructor, has_large_counts: bool) -> Result<Self, TypeError> {
        constructor.validate()?;
        let expansion = constructor.expand()?;
        let parts = || constructor.parts(expansion.as_ref());
        let summary = match constructor.outline()? {
            Some(outline) => Summary::of(&constructor, None, outline.into_iter().map(Ok)),
            None => Summary::of(&constructor, expansion.as_ref().and_then(|it| it.extent), parts()),
        }?;
        let piece = match &constructor {
            Constructor::Indexed { lengths, displacements, unit, old } if old.is_contiguous() => {
                Piece::of_blocks(old.layout().piece(), unit.bytes(1, old)?, lengths.blocks(displacements))
            }
            _ => compile(parts()),
        }?;
        let layout = Layout::new(piece, summary.extent());
        Ok(Self(Kind::Derived(Arc::new(Derived { constructor, has_large_counts, expansion, summary, layout }))))
    }

    /// The named type that this is, if it is not derived.
    #[inline]
    pub fn as_predefined(&self) -> Option<Predefined> {
        match self.0 {
            Kind::Predefined(predefined) => Some(predefined),
            Kind::Derived(_) => None,
        }
    }

    /// What a derived type was built from.
    pub fn constructor(&self) -> Option<&Constructor> {
        match &self.0 {
            Kind::Predefined(_) => None,
            Kind::Derived(derived) => Some(&derived.constructor),
        }
    }

    /// Whether the type came from [`Datatype::with_large_counts`].
    pub fn has_large_counts(&self) -> bool {
        matches!(&self.0, Kind::Derived(derived) if derived.has_large_counts)
    }

    /// The predefined type of all the elements, if they have the same one.
    #[inline]
    pub fn element(&self) -> Option<Predefined> {
        match &self.0 {
            Kind::Predefined(predefined) => Some(*predefined),
            Kind::Derived(derived) => derived.summary.element,
        }
    }

    /// The bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Kind::Predefined(predefined) => predefined.size(),
            Kind::Derived(derived) => derived.layout.size(),
        }
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        match &self.0 {
            Kind::Predefined(_) => 0,
            Kind::Derived(derived) => derived.summary.lb(),
        }
    }

    /// The distance from one item to the next, which may be zero or negative.
    #[inline]
    pub fn extent(&self) -> isize {
        match &self.0 {
            Kind::Predefined(predefined) => predefined.extent() as isize,
            Kind::Derived(derived) => derived.layout.extent(),
        }
    }

    /// The displacement of the lowest byte of data.
    pub fn true_lb(&self) -> isize {
        self.layout().piece().reach().start
    }

    /// The distance from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> isize {
        self.layout().piece().reach().len() as isize
    }

    /// Whether any number of items make up a single run, which starts at the true lower bound.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        match &self.0 {
            Kind::Predefined(predefined) => predefined.is_contiguous(),
            Kind::Derived(derived) => derived.layout.is_contiguous(),
        }
    }

    /// See [`Layout::span`].
    pub fn span(&self, count: usize) -> Result<Range<isize>, TypeError> {
        self.layout().span(count)
    }

    /// See [`Layout::for_each_run`].
    pub fn for_each_run(&self, offset: usize, len: usize, visit: impl FnMut(isize, usize)) {
        self.layout().for_each_run(offset, len, visit);
    }

    /// Where the type's bytes lie.
    #[inline]
    pub fn layout(&self) -> &Layout {
        static NAMED: [OnceLock<Layout>; Predefined::ALL.len()] = [const { OnceLock::new() }; _];
        match &self.0 {
            Kind::Predefined(predefined) => NAMED[*predefined as usize].get_or_init(|| named_layout(*predefined)),
            Kind::Derived(derived) => &derived.layout,
        }
    }

    fn summary(&self) -> Summary {
        match &self.0 {
            Kind::Predefined(predefined) => Summary::named(*predefined),
            Kind::Derived(derived) => derived.summary.clone(),
        }
    }
}

impl Derived {
    /// The parts that hold data.
    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        // No part is an error, or the type would not have been built.
        let parts = self.constructor.parts(self.expansion.as_ref()).flatten();
        parts.filter(|part| part.repeats > 0 && part.length > 0 && part.datatype.size() > 0)
    }
}

fn named_layout(predefined: Predefined) -> Layout {
    let extent = predefined.extent() as isize;
    let piece = match predefined.pair() {
        None => Ok(Piece::run(predefined.size())),
        Some((value, index)) => {
            Piece::sequence([Ok(Piece::run(value.size())), Piece::run(index.size()).shifted(extent / 2)].into_iter())
        }
    };
    Layout::new(piece.expect("a pair is too small to overflow"), extent)
}

fn compile<'a>(parts: impl Iterator<Item = Result<Part<'a>, TypeError>>) -> Result<Piece, TypeError> {
    // Equal neighbours share one node, which is how a sequence knows them to be equal.
    let mut last_block = (std::ptr::null(), 0, Piece::EMPTY);
    Piece::sequence(parts.map(|part| {
        let Part { displacement, repeats, stride, length, datatype } = part?;
        if repeats == 0 {
            return Ok(Piece::EMPTY);
        }
        let layout = datatype.layout();
        let item = std::ptr::from_ref(layout.piece());
        if (last_block.0, last_block.1) != (item, length) {
            last_block = (item, length, layout.piece().clone().repeated(length, layout.extent())?);
        }
        last_block.2.clone().repeated(repeats, stride)?.shifted(displacement)
    }))
}
