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
    pub fn shifted(self, bytes: isize) -> Result<Self, TypeError> {
        if self.size == 0 {
            return Ok(Self::EMPTY);
        }
        let reach = self.reach();
        reach.start.checked_add(bytes).and(reach.end.checked_add(bytes)).ok_or(Overflow)?;
        Ok(self.at(self.offset + bytes))
    }

    /// `count` copies of this piece, each `stride` bytes after the last.
    pub fn repeated(self, count: usize, stride: isize) -> Result<Self, TypeError> {
        let size = checked_size(self.size.checked_mul(count))?;
        if size == 0 {
            return Ok(Self::EMPTY);
        } else if count == 1 {
            return Ok(self);
        }
        let reach = repeat_range(self.reach(), count, stride).ok_or(Overflow)?;
        let (child, count, stride) = match self.node.as_ref().map(|node| &node.shape) {
            None if stride == self.size as isize => return Ok(Self { size, ..self }),
            Some(Shape::Strided { child, count: inner_count, stride: inner_stride })
                if inner_stride.checked_mul(*inner_count as isize) == Some(stride) =>
            {
                (child.clone(), inner_count * count, *inner_stride)
            }
            _ => (self.at(0), count, stride),
        };
        Self::node(Shape::Strided { child, count, stride }, self.offset, size, reach)
    }

    /// `pieces`, one after another in packed order.
    pub fn sequence(pieces: impl Iterator<Item = Result<Self, TypeError>>) -> Result<Self, TypeError> {
        let (mut list, mut size, mut reach) = (Vec::new(), 0usize, None);
        for piece in pieces {
            let piece = piece?;
            if piece.size > 0 {
                size = checked_size(size.checked_add(piece.size))?;
                reach = Some(reach.map_or(piece.reach(), |reach| cover(reach, piece.reach())));
                append(&mut list, piece);
            }
        }
        let Some(reach) = reach else { return Ok(Self::EMPTY) };
        reach.end.checked_sub(reach.start).ok_or(Overflow)?;
        if !all_alike(&list) {
            list = inline_small_nodes(list);
            list = equal_blocks(&list, size).unwrap_or(list);
        }

        let origin = list[0].offset;
        if all_alike(&list) {
            let stride = list.get(1).map_or(0, |second| second.offset - origin);
            if list.windows(2).all(|pair| pair[1].offset - pair[0].offset == stride) {
                return list[0].clone().repeated(list.len(), stride);
            }
            if let Ok(offsets) = list.iter().map(|piece| i32::try_from(piece.offset - origin)).collect() {
                return Self::node(Shape::Listed { child: list[0].at(0), offsets }, origin, size, reach);
            }
        }
        let starts = list.iter().scan(0, |end, piece| Some(std::mem::replace(end, *end + piece.size))).collect();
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
        let few_runs = (runs <= FEW_RUNS).then(|| shape.list_runs(size));
        let reach = reach.start - offset..reach.end - offset;
        let node = Node { shape, reach, runs, few_runs, depth: below + 1, table: Default::default() };
        Ok(Self { offset, size, node: Some(Arc::new(node)) })
    }
}

pub(super) fn checked_size(size: Option<usize>) -> Result<usize, TypeError> {
    size.filter(|&size| isize::try_from(size).is_ok()).ok_or(Overflow)
}

/// Adds a piece to a list, joining it to the last if both are runs and touch.
fn append(list: &mut Vec<Piece>, piece: Piece) {
    match list.last_mut() {
        Some(last) if last.is_run() && piece.is_run() && last.reach().end == piece.offset => last.size += piece.size,
        _ => list.push(piece),
    }
}

/// Whether the pieces differ in their offsets alone.
fn all_alike(list: &[Piece]) -> bool {
    let identity = |piece: &Piece| (piece.size, piece.node.as_ref().map(Arc::as_ptr));
    list.iter().all(|piece| identity(piece) == identity(&list[0]))
}

fn inline_small_nodes(list: Vec<Piece>) -> Vec<Piece> {
    let mut flat = Vec::with_capacity(list.len());
    for piece in list {
        match piece.few_runs() {
            Some(runs) => {
                runs.iter().for_each(|run| append(&mut flat, Piece::run(run.len).at(piece.offset + run.offset)))
            }
            None => append(&mut flat, piece),
        }
    }
    flat
}

/// A long list of short runs, cut into blocks of one size.
fn equal_blocks(list: &[Piece], size: usize) -> Option<Vec<Piece>> {
    if list.len() <= FEW_RUNS || !list.iter().all(Piece::is_run) {
        return None;
    }
    let block = list.iter().fold(0, |divisor, piece| greatest_common_divisor(piece.size, divisor));
    let blocks = list.iter().flat_map(|piece| piece.reach().step_by(block)).map(|offset| Piece::run(block).at(offset));
    (size / block <= BLOCKS_PER_RUN * list.len()).then(|| blocks.collect())
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
