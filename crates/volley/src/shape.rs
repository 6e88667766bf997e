//! Regular parts of a slice: columns, planes and blocks.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use volley_datatype::{Constructor, Datatype, Lengths, TypeError, Unit};

use crate::buffer::Items;
use crate::data::datatype;
use crate::{Buffer, BufferMut, Contiguous, Data, Error, ErrorClass, Result};

/// A regular choice among the items of a slice or a file, like a derived datatype in C. Make it once and use it often.
///
/// ```
/// use volley::Shape;
///
/// volley::run(|world| {
///     let mut grid = [0, 1, 2, 3, 4, 5, 6, 7, 8];
///     let middle_column = Shape::strided(1, 3, 1, 3)?;
///     world.send(&middle_column.of(&grid)?, world.rank(), 0)?;
///
///     let last_row = Shape::block([3, 3], [2..3, 0..3])?;
///     world.recv(&mut last_row.of(&mut grid)?, world.rank(), 0)?;
///     assert_eq!(grid, [0, 1, 2, 3, 4, 5, 1, 4, 7]);
///     Ok(())
/// })
/// ```
#[derive(Clone)]
pub struct Shape<T>(Arc<Compiled>, PhantomData<fn(T) -> T>);

struct Compiled {
    outline: Outline,
    len: usize,
    datatype: Datatype,
}

/// All in items.
#[derive(Debug)]
struct Outline {
    start: usize,
    /// A count and a stride for each loop, from the innermost.
    loops: Vec<(usize, usize)>,
    /// How long a slice must be.
    span: usize,
    /// The distance after which a file's view repeats.
    period: usize,
}

impl Outline {
    fn compile(&self, item: Datatype) -> Result<Datatype> {
        let extent = item.extent() as usize;
        let bytes = |items: usize| items.checked_mul(extent).and_then(|bytes| i64::try_from(bytes).ok());
        let build = |constructor: Option<Constructor>| {
            Datatype::new(constructor.ok_or_else(too_large)?)
                .map_err(|error: TypeError| Error::new(ErrorClass::Count, error.to_string(), "choose fewer items"))
        };
        let old = self.loops.iter().try_fold(item, |old, &(count, stride)| {
            let sizes = i64::try_from(count).ok().zip(bytes(stride));
            build(sizes.map(|(count, stride)| Constructor::Vector { count, length: 1, stride, unit: Unit::Bytes, old }))
        })?;
        let old = build(bytes(self.start).map(|start| Constructor::Indexed {
            lengths: Lengths::Same(1),
            displacements: [start].into(),
            unit: Unit::Bytes,
            old,
        }))?;
        build(bytes(self.period).map(|extent| Constructor::Resized { lb: 0, extent, old }))
    }
}

impl<T: Data> Shape<T> {
    /// `count` runs of `len` items each. The first begins at `start`, and each of the others `stride` items further on.
    pub fn strided(start: usize, count: usize, len: usize, stride: usize) -> Result<Self> {
        if len > stride {
            let cause = format!("runs of {len} items overlap if their stride is {stride}");
            return Err(Error::new(ErrorClass::Arg, cause, "count the stride from the start of one run to the next"));
        }
        let period = count.checked_mul(stride).ok_or_else(too_large)?;
        let span = if count * len == 0 { 0 } else { start.checked_add(period - stride + len).ok_or_else(too_large)? };
        Shape::new(Outline { start, loops: vec![(len, 1), (count, stride)], span, period })
    }

    /// A block of an array that has the given `sizes`, and whose last index runs fastest.
    pub fn block<const N: usize>(sizes: [usize; N], ranges: [Range<usize>; N]) -> Result<Self> {
        let (mut start, mut stride, mut loops) = (0usize, 1usize, Vec::new());
        for (dimension, (size, range)) in sizes.into_iter().zip(ranges).enumerate().rev() {
            if range.start > range.end || range.end > size {
                let cause = format!("dimension {dimension} has the size {size}, and so no range {range:?}");
                return Err(Error::new(ErrorClass::Arg, cause, "keep the block inside the array"));
            }
            let outer = stride.checked_mul(size).ok_or_else(too_large)?;
            start = start.checked_add(range.start * stride).ok_or_else(too_large)?;
            loops.push((range.len(), stride));
            stride = outer;
        }
        Shape::new(Outline { start, loops, span: stride, period: stride })
    }

    fn new(outline: Outline) -> Result<Self> {
        let (datatype, len) = (outline.compile(datatype::<T>())?, outline.loops.iter().map(|each| each.0).product());
        Ok(Shape(Arc::new(Compiled { outline, len, datatype }), PhantomData))
    }

    /// How many items it chooses.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it chooses no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The chosen items of a buffer, which must be long enough.
    pub fn of<B: Contiguous<T>>(&self, buffer: B) -> Result<View<B, T>> {
        let (needed, len) = (self.0.outline.span, buffer.items().span);
        if len < needed {
            let cause = format!("the shape spans {needed} items, but the buffer has {len}");
            return Err(Error::new(ErrorClass::Buffer, cause, "pass the whole array"));
        }
        Ok(View { buffer, shape: self.clone() })
    }

    pub(crate) fn datatype(&self) -> &Datatype {
        &self.0.datatype
    }

    /// Files hold items without their padding.
    pub(crate) fn datatype_in_file(&self) -> Result<Datatype> {
        self.0.outline.compile(T::DESCRIPTION.packed_type())
    }
}

impl<T> fmt::Debug for Shape<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shape").field(&self.0.outline).finish()
    }
}

fn too_large() -> Error {
    Error::new(ErrorClass::Count, "the shape is larger than any memory or file", "check its sizes for an overflow")
}

/// The items of a buffer that a [`Shape`] chooses. [`Shape::of`] makes one.
#[derive(Clone, Debug)]
pub struct View<B, T> {
    buffer: B,
    shape: Shape<T>,
}

impl<B, T> View<B, T> {
    /// The whole buffer.
    pub fn into_inner(self) -> B {
        self.buffer
    }
}

// SAFETY: `Shape::of` has checked that the shape lies within the buffer, which nobody can change while it is in here.
unsafe impl<T: Data, B: Buffer<T>> Buffer<T> for View<B, T> {
    #[inline]
    fn items(&self) -> Items<'_, T> {
        let mut items = self.buffer.items();
        (items.shape, items.span) = (Some(&self.shape), self.shape.0.outline.span);
        items
    }
}

// SAFETY: as above.
unsafe impl<T: Data, B: BufferMut<T>> BufferMut<T> for View<B, T> {
    #[inline]
    fn items_mut(&mut self) -> Items<'_, T> {
        let mut items = self.buffer.items_mut();
        (items.shape, items.span) = (Some(&self.shape), self.shape.0.outline.span);
        items
    }
}
