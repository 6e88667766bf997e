//! Visiting any byte range of a layout. Finding its first byte takes a division or a binary search at each level.
//!
//! Addresses wrap: the builders have checked every displacement, and a base may be anything, null included.

use super::{Piece, Run, Shape};

/// Receives a byte range of a layout, in packed order.
pub trait Visitor: Sized {
    fn run(&mut self, address: isize, len: usize);

    /// Whole copies of `piece` at the first `count` of `places`.
    fn copies(&mut self, piece: &Piece, places: impl Places, count: usize) {
        walk_each(piece, places, count, self);
    }
}

/// The addresses of the copies of a piece.
pub trait Places: Copy {
    fn at(self, index: usize) -> isize;
    fn take(self, count: usize) -> impl Iterator<Item = isize>;
    /// The places from `index` on.
    fn skip(self, index: usize) -> Self;
    /// Every place moved by `bytes`.
    fn shift(self, bytes: isize) -> Self;
    /// The distance between neighbours, if it is fixed.
    fn stride(self) -> Option<isize> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Strided {
    pub origin: isize,
    pub stride: isize,
}

impl Places for Strided {
    #[inline(always)]
    fn stride(self) -> Option<isize> {
        Some(self.stride)
    }

    #[inline(always)]
    fn at(self, index: usize) -> isize {
        self.origin.wrapping_add(self.stride.wrapping_mul(index as isize))
    }

    #[inline(always)]
    fn take(self, count: usize) -> impl Iterator<Item = isize> {
        (0..count).map(move |index| self.at(index))
    }

    #[inline(always)]
    fn skip(self, index: usize) -> Self {
        Self { origin: self.at(index), ..self }
    }

    #[inline(always)]
    fn shift(self, bytes: isize) -> Self {
        Self { origin: self.origin.wrapping_add(bytes), ..self }
    }
}

#[derive(Clone, Copy)]
struct Listed<'a> {
    origin: isize,
    offsets: &'a [i32],
}

impl Places for Listed<'_> {
    #[inline(always)]
    fn at(self, index: usize) -> isize {
        self.origin.wrapping_add(self.offsets[index] as isize)
    }

    #[inline(always)]
    fn take(self, count: usize) -> impl Iterator<Item = isize> {
        self.offsets[..count].iter().map(move |&offset| self.origin.wrapping_add(offset as isize))
    }

    #[inline(always)]
    fn skip(self, index: usize) -> Self {
        Self { offsets: &self.offsets[index..], ..self }
    }

    #[inline(always)]
    fn shift(self, bytes: isize) -> Self {
        Self { origin: self.origin.wrapping_add(bytes), ..self }
    }
}

/// Visits bytes `skip..skip + len` of `piece`, placed at `origin`. `len` is not 0.
#[inline(always)]
pub fn walk(piece: &Piece, origin: isize, skip: usize, len: usize, visitor: &mut impl Visitor) {
    let origin = origin.wrapping_add(piece.offset);
    match &piece.node {
        None => visitor.run(origin.wrapping_add_unsigned(skip), len),
        Some(node) => walk_shape(&node.shape, origin, skip, len, visitor),
    }
}

fn walk_shape(shape: &Shape, origin: isize, skip: usize, mut len: usize, visitor: &mut impl Visitor) {
    match shape {
        Shape::Strided { child, stride, .. } => {
            walk_copies(child, Strided { origin, stride: *stride }, skip, len, visitor)
        }
        Shape::Listed { child, offsets } => walk_copies(child, Listed { origin, offsets }, skip, len, visitor),
        Shape::Sequence { pieces, starts } => {
            let first = if skip == 0 { 0 } else { starts.partition_point(|&start| start <= skip) - 1 };
            let mut skip = skip - starts[first];
            for piece in &pieces[first..] {
                let part = len.min(piece.size - skip);
                walk(piece, origin, skip, part, visitor);
                (skip, len) = (0, len - part);
                if len == 0 {
                    break;
                }
            }
        }
    }
}

/// Visits bytes `skip..skip + len` of the copies of `piece` at `places`.
pub fn walk_copies(piece: &Piece, places: impl Places, skip: usize, mut len: usize, visitor: &mut impl Visitor) {
    let (mut index, within) = if skip == 0 { (0, 0) } else { (skip / piece.size, skip % piece.size) };
    if within > 0 {
        let part = len.min(piece.size - within);
        walk(piece, places.at(index), within, part, visitor);
        (index, len) = (index + 1, len - part);
    }
    let (whole, rest) = (len / piece.size, len % piece.size);
    if whole > 0 {
        visitor.copies(piece, places.skip(index), whole);
    }
    if rest > 0 {
        walk(piece, places.at(index + whole), 0, rest, visitor);
    }
}

/// Visits whole copies of `piece` one by one.
pub fn walk_each(piece: &Piece, places: impl Places, count: usize, visitor: &mut impl Visitor) {
    for origin in places.take(count) {
        walk(piece, origin, 0, piece.size, visitor);
    }
}

/// Joins the runs that touch before it passes them on.
pub struct Coalescer<'a> {
    pending: Run,
    visit: &'a mut dyn FnMut(isize, usize),
}

impl Coalescer<'_> {
    fn flush(&mut self) {
        if self.pending.len > 0 {
            (self.visit)(self.pending.offset, self.pending.len);
        }
    }
}

impl Visitor for Coalescer<'_> {
    #[inline]
    fn run(&mut self, address: isize, len: usize) {
        if address == self.pending.offset.wrapping_add_unsigned(self.pending.len) {
            self.pending.len += len;
        } else {
            self.flush();
            self.pending = Run { offset: address, len };
        }
    }
}

/// Calls `visit` for each maximal run that `walk` comes upon.
pub fn coalesced(visit: &mut dyn FnMut(isize, usize), walk: impl FnOnce(&mut Coalescer)) {
    let mut coalescer = Coalescer { pending: Run { offset: 0, len: 0 }, visit };
    walk(&mut coalescer);
    coalescer.flush();
}

impl Shape {
    /// The maximal runs of all `size` bytes.
    pub(super) fn list_runs(&self, size: usize, most: usize) -> Box<[Run]> {
        let mut runs = Vec::with_capacity(most);
        coalesced(&mut |offset, len| runs.push(Run { offset, len }), |visitor| walk_shape(self, 0, 0, size, visitor));
        runs.into()
    }
}
