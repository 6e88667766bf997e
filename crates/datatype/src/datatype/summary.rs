//! What is known of a type map as a whole: its bounds, its alignment and its elements.

use super::constructor::{Constructor, Part};
use crate::TypeError::{self, Overflow};
use crate::layout::{cover, repeat_range};
use crate::{MAX_NESTING, Predefined};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Summary {
    bounds: Bounds,
    alignment: usize,
    nesting: usize,
    /// The type of all the elements, if they have the same one.
    pub element: Option<Predefined>,
    /// The number of basic elements. A pair is two.
    pub elements: usize,
    pub external32_size: usize,
}

/// A type's lower and upper bound. Explicit ones may run backwards.
#[derive(Clone, Debug)]
enum Bounds {
    Empty,
    /// Those of the data, with padding for alignment.
    Natural(Range<isize>),
    /// Set by a resize. In the types built on it they outrank natural bounds, as the standard's markers do.
    Explicit(Range<isize>),
}

impl Bounds {
    fn of(part: Part, item: Self) -> Option<Self> {
        let place = |item| {
            let block = repeat_range(item, part.length, part.datatype.extent())?;
            let all = repeat_range(block, part.repeats, part.stride)?;
            Some(all.start.checked_add(part.displacement)?..all.end.checked_add(part.displacement)?)
        };
        Some(match item {
            Self::Empty => Self::Empty,
            Self::Natural(item) => Self::Natural(place(item)?),
            Self::Explicit(item) => Self::Explicit(place(item)?),
        })
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Natural(a), Self::Natural(b)) => Self::Natural(cover(a, b)),
            (Self::Explicit(a), Self::Explicit(b)) => Self::Explicit(cover(a, b)),
            (kept @ Self::Explicit(_), _) | (kept, Self::Empty) | (_, kept) => kept,
        }
    }

    /// Rounds a natural extent up to `alignment`, and checks that the extent fits.
    fn padded(self, alignment: usize) -> Option<Self> {
        let Range { start, end } = self.range();
        let extent = end.checked_sub(start)?;
        let Self::Natural(_) = self else { return Some(self) };
        let extent = isize::try_from(extent.unsigned_abs().next_multiple_of(alignment)).ok()?;
        Some(Self::Natural(start..start.checked_add(extent)?))
    }

    fn range(&self) -> Range<isize> {
        match self {
            Self::Empty => 0..0,
            Self::Natural(range) | Self::Explicit(range) => range.clone(),
        }
    }
}

impl Summary {
    pub fn named(predefined: Predefined) -> Self {
        Self {
            bounds: Bounds::Natural(0..predefined.extent() as isize),
            alignment: predefined.alignment(),
            nesting: 0,
            element: Some(predefined),
            elements: if predefined.pair().is_some() { 2 } else { 1 },
            external32_size: predefined.external32_size(),
        }
    }

    pub fn of<'a>(
        constructor: &Constructor,
        array_extent: Option<i64>,
        parts: impl Iterator<Item = Result<Part<'a>, TypeError>>,
    ) -> Result<Self, TypeError> {
        let mut whole =
            Self { bounds: Bounds::Empty, alignment: 1, nesting: 1, element: None, elements: 0, external32_size: 0 };
        for part in parts {
            whole.add(part?).ok_or(Overflow)?;
        }
        match *constructor {
            Constructor::Resized { lb, extent, .. } => {
                whole.bounds = Bounds::Explicit(lb as isize..lb.checked_add(extent).ok_or(Overflow)? as isize);
            }
            // A type without blocks still has the elements, and the depth, of the type that it holds on to.
            Constructor::Indexed { ref old, .. } => {
                (whole.element, whole.nesting) = (old.element(), old.summary().nesting + 1);
            }
            _ => {}
        }
        if let Some(extent) = array_extent {
            whole.bounds = Bounds::Explicit(0..extent as isize);
        }
        whole.bounds = whole.bounds.padded(whole.alignment).ok_or(Overflow)?;
        if whole.nesting > MAX_NESTING { Err(TypeError::TooDeep) } else { Ok(whole) }
    }

    fn add(&mut self, part: Part) -> Option<()> {
        let item = part.datatype.summary();
        let items = part.repeats.checked_mul(part.length)?;
        let elements = items.checked_mul(item.elements)?;
        if self.elements == 0 {
            self.element = item.element;
        } else if elements > 0 && self.element != item.element {
            self.element = None;
        }
        self.nesting = self.nesting.max(item.nesting + 1);
        self.elements = self.elements.checked_add(elements)?;
        self.external32_size = self.external32_size.checked_add(items.checked_mul(item.external32_size)?)?;
        if items > 0 {
            self.alignment = self.alignment.max(item.alignment);
            self.bounds = self.bounds.clone().join(Bounds::of(part, item.bounds)?);
        }
        Some(())
    }

    pub fn lb(&self) -> isize {
        self.bounds.range().start
    }

    pub fn extent(&self) -> isize {
        self.bounds.range().end - self.lb()
    }
}
