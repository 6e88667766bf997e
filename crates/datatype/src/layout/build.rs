//! Building pieces in their simplest shape, with checked arithmetic.

use super::{Node, Piece, Shape, cover, repeat_range};
use crate::TypeError::{self, Overflow};
use std::ops::Range;
use std::sync::Arc;

/// A node of at most this many runs lists them, so that its copies are handled as records with fields.
const FEW_RUNS: usize = 16;
/// Runs of different lengths are cut into blocks of one size if that makes at most this many of each, on average.
/// A loop over equal blocks has no branch to mispredict.
const BLOCKS_PER_RUN: usize = 4;
/// A constructor adds at most three levels: its list of blocks, their repeats and a block's items.
const MAX_DEPTH: usize = 3 * crate::MAX_NESTING + 1;

impl Piece {
    pub const EMPTY: Self = Self::run(0);

    /// `size` contiguous bytes at offset 0.
    pub const fn run(size: usize) -> Self {
        Self { offset: 0, size, node: None }
    }

    /// This piece, `bytes` further on.
    #[inline(always)]
    pub fn shifted(self, bytes: isize) -> Result<Self, TypeError> {
        if self.size == 0 {
            return Ok(Self::EMPTY);
        }
        let reach = self.reach();
        reach.start.checked_add(bytes).and(reach.end.checked_add(bytes)).ok_or(Overflow)?;
        Ok(Self { offset: self.offset + bytes, ..self })
    }

    /// `count` copies of this piece, each `stride` bytes after the last.
    #[inline(always)]
    pub fn repeated(self, count: usize, stride: isize) -> Result<Self, TypeError> {
        let size = checked_size(self.size.checked_mul(count))?;
        if size == 0 {
            return Ok(Self::EMPTY);
        } else if count == 1 {
            return Ok(self);
        }
        let reach = repeat_range(self.reach(), count, stride).ok_or(Overflow)?;
        if self.is_run() && stride == self.size as isize {
            return Ok(Self { size, ..self });
        }
        self.strided(count, stride, reach)
    }

    fn strided(self, count: usize, stride: isize, reach: Range<isize>) -> Result<Self, TypeError> {
        let size = self.size * count;
        let (child, count, stride) = match self.node.as_ref().map(|node| &node.shape) {
            Some(Shape::Strided { child, count: inner_count, stride: inner_stride })
                if inner_stride.checked_mul(*inner_count as isize) == Some(stride) =>
            {
                (child.clone(), inner_count * count, *inner_stride)
            }
            _ => (self.at(0), count, stride),
        };
        Self::node(Shape::Strided { child, count, stride }, self.offset, size, reach)
    }

    /// Blocks of adjacent copies of the run `item`, each given by a displacement in units of `scale` and a length.
    pub fn of_blocks(item: &Self, scale: i64, blocks: impl Iterator<Item = (i64, i64)>) -> Result<Self, TypeError> {
        let mut list = Vec::with_capacity(blocks.size_hint().1.unwrap_or(0));
        let mut add = |(displacement, length): (i64, i64)| {
            let offset = item.offset.checked_add(displacement.checked_mul(scale)? as isize)?;
            let size = item.size.checked_mul(length as usize)?;
            offset.checked_add(isize::try_from(size).ok()?)?;
            append(&mut list, Self { offset, size, node: None })
        };
        blocks.take_while(|_| item.size > 0).try_for_each(&mut add).ok_or(Overflow)?;
        Self::of_list(list)
    }

    /// `pieces`, one after another in packed order.
    pub fn sequence(mut pieces: impl Iterator<Item = Result<Self, TypeError>>) -> Result<Self, TypeError> {
        let count = pieces.size_hint().0;
        if pieces.size_hint() == (1, Some(1)) {
            return pieces.next().expect("there is one");
        }
        let mut list = Vec::with_capacity(count);
        for piece in pieces {
            let piece = piece?;
            if piece.size > 0 {
                append(&mut list, piece).ok_or(Overflow)?;
            }
        }
        Self::of_list(list)
    }

    /// Pieces that are not empty, and of which no two runs touch.
    fn of_list(mut list: Vec<Self>) -> Result<Self, TypeError> {
        let size = checked_size(list.iter().try_fold(0usize, |size, piece| size.checked_add(piece.size)))?;
        let Some(reach) = list.iter().map(Piece::reach).reduce(cover) else { return Ok(Self::EMPTY) };
        reach.end.checked_sub(reach.start).ok_or(Overflow)?;
        if !all_alike(&list) {
            if !list.iter().all(Piece::is_run) {
                list = inline_small_nodes(list).ok_or(Overflow)?;
            }
            if let Some((block, offsets)) = equal_blocks(&list, size, &reach) {
                return Self::node(Shape::Listed { child: Self::run(block), offsets }, list[0].offset, size, reach);
            }
        }

        let origin = list[0].offset;
        if all_alike(&list) {
            let stride = list.get(1).map_or(0, |second| second.offset - origin);
            if list.windows(2).all(|pair| pair[1].offset - pair[0].offset == stride) {
                return list[0].clone().repeated(list.len(), stride);
            }
            if list.iter().all(|piece| i32::try_from(piece.offset - origin).is_ok()) {
                let offsets = list.iter().map(|piece| (piece.offset - origin) as i32).collect();
                return Self::node(Shape::Listed { child: list[0].at(0), offsets }, origin, size, reach);
            }
        }
        let mut starts: Box<[_]> = vec![0; list.len()].into();
        (1..list.len()).for_each(|index| starts[index] = starts[index - 1] + list[index - 1].size);
        list.iter_mut().for_each(|piece| piece.offset -= origin);
        Self::node(Shape::Sequence { pieces: list.into(), starts }, origin, size, reach)
    }

    /// This piece with its first byte at `offset`.
    fn at(&self, offset: isize) -> Self {
        Self { offset, ..self.clone() }
    }

    fn depth(&self) -> usize {
        self.node.as_ref().map_or(0, |node| node.depth)
    }

    /// A piece at `offset` that covers `reach`.
    fn node(shape: Shape, offset: isize, size: usize, reach: Range<isize>) -> Result<Self, TypeError> {
        let (runs, below) = match &shape {
            Shape::Strided { child, .. } | Shape::Listed { child, .. } => {
                (size / child.size * child.runs(), child.depth())
            }
            Shape::Sequence { pieces, .. } => {
                pieces.iter().fold((0, 0), |(runs, depth), piece| (runs + piece.runs(), piece.depth().max(depth)))
            }
        };
        if below >= MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        let few_runs = (runs <= FEW_RUNS).then(|| shape.list_runs(size, runs));
        let reach = reach.start - offset..reach.end - offset;
        let node = Node { shape, reach, runs, few_runs, depth: below + 1, table: Default::default() };
        Ok(Self { offset, size, node: Some(Arc::new(node)) })
    }
}

pub(super) fn checked_size(size: Option<usize>) -> Result<usize, TypeError> {
    size.filter(|&size| isize::try_from(size).is_ok()).ok_or(Overflow)
}

/// Adds a piece to a list, joining it to the last if both are runs and touch. `None` if the run would be too long.
#[inline(always)]
fn append(list: &mut Vec<Piece>, piece: Piece) -> Option<()> {
    match list.last_mut() {
        Some(last) if last.is_run() && piece.is_run() && last.reach().end == piece.offset => {
            last.size = checked_size(last.size.checked_add(piece.size)).ok()?;
        }
        _ => list.push(piece),
    }
    Some(())
}

/// Whether the pieces differ in their offsets alone.
fn all_alike(list: &[Piece]) -> bool {
    let identity = |piece: &Piece| (piece.size, piece.node.as_ref().map(Arc::as_ptr));
    list.iter().all(|piece| identity(piece) == identity(&list[0]))
}

fn inline_small_nodes(list: Vec<Piece>) -> Option<Vec<Piece>> {
    let mut flat = Vec::with_capacity(list.len());
    for piece in list {
        match piece.few_runs() {
            Some(runs) => {
                runs.iter().try_for_each(|run| append(&mut flat, Piece::run(run.len).at(piece.offset + run.offset)))
            }
            None => append(&mut flat, piece),
        }?;
    }
    Some(flat)
}

/// A long list of short runs of several lengths, cut into blocks of one size: that size, and their offsets.
fn equal_blocks(list: &[Piece], size: usize, reach: &Range<isize>) -> Option<(usize, Box<[i32]>)> {
    if list.len() <= FEW_RUNS
        || !list.iter().all(Piece::is_run)
        || all_alike(list)
        || i32::try_from(reach.len()).is_err()
    {
        return None;
    }
    let block = list.iter().fold(list[0].size, |divisor, piece| match divisor.is_power_of_two() {
        true => 1 << (divisor | piece.size).trailing_zeros(),
        false => greatest_common_divisor(piece.size, divisor),
    });
    (size / block <= BLOCKS_PER_RUN * list.len()).then(|| {
        // Writing a few offsets too many for each run spares a branch on its length, which is hard to predict.
        let (mut offsets, mut end) = (vec![0; size / block + BLOCKS_PER_RUN], 0);
        for piece in list {
            let (first, count) = ((piece.offset - list[0].offset) as i32, piece.size / block);
            let offset = |index: usize| first.wrapping_add((index * block) as i32);
            offsets[end..][..BLOCKS_PER_RUN].copy_from_slice(&std::array::from_fn::<_, BLOCKS_PER_RUN, _>(offset));
            (BLOCKS_PER_RUN..count).for_each(|index| offsets[end + index] = offset(index));
            end += count;
        }
        offsets.truncate(end);
        (block, offsets.into())
    })
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
