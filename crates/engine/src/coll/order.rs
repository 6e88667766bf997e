//! The one order in which a team's operands are combined.
//!
//! The first ranks pair up until a power of two of leaves is left, and the leaves form a balanced binary tree. Every
//! algorithm follows this tree, so rounding depends neither on the algorithm nor on the length of the data, and lower
//! ranks always stand on the left.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Reduction;
use super::span::{Scratch, Span};
use crate::Result;

/// Room for the partial results of a fold, which stays in the first-level cache.
const STACK_ROOM: usize = 24 << 10;

#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub leaves: u32,
    pairs: u32,
}

impl Tree {
    pub fn new(ranks: u32) -> Self {
        let leaves = 1 << ranks.ilog2();
        Tree { leaves, pairs: ranks - leaves }
    }

    pub fn leaf_of(self, rank: u32) -> u32 {
        rank - (rank.div_ceil(2)).min(self.pairs)
    }

    pub fn first_rank_of(self, leaf: u32) -> u32 {
        leaf + leaf.min(self.pairs)
    }

    /// The other rank of the same leaf.
    pub fn partner_of(self, rank: u32) -> Option<u32> {
        (rank < 2 * self.pairs).then_some(rank ^ 1)
    }
}

/// Combines the operands of two or more ranks. `out` may be one of them.
#[inline(always)]
pub(super) fn fold<'a>(reduction: &Reduction, ranks: u32, operand: impl Fn(u32) -> Span<'a>, out: Span) -> Result<()> {
    if ranks == 2 {
        return reduction.apply(operand(0), operand(1), out);
    }
    // Only what has been moved needs an address, so the path above keeps it all in registers.
    let moved = operand;
    fold_many(reduction, ranks, &moved, out)
}

fn fold_many<'a>(reduction: &Reduction, ranks: u32, operand: &dyn Fn(u32) -> Span<'a>, out: Span) -> Result<()> {
    let (tree, unit) = (Tree::new(ranks), reduction.unit().min(out.len().max(1)));
    let partials = tree.leaves.ilog2() as usize + 1;
    // A multiple of 64 items keeps partial results aligned; fewer will do for long items.
    let fitting = STACK_ROOM / partials / unit;
    let items = if fitting >= 64 { fitting - fitting % 64 } else { fitting.max(1) };
    let block = if out.gpu().is_some() { out.len().max(1) } else { unit * items };
    let mut stack = MaybeUninit::<[u128; STACK_ROOM / size_of::<u128>()]>::uninit();
    let heap = (fitting == 0 || out.gpu().is_some()).then(|| Scratch::on(out.gpu(), partials * block)).transpose()?;
    // SAFETY: the array outlives the span, and each partial result is written before it is read.
    let room = heap.as_ref().map_or(unsafe { Span::new(stack.as_mut_ptr().cast(), STACK_ROOM) }, Scratch::span);
    (0..out.len()).step_by(block).try_for_each(|start| {
        let bytes = start..out.len().min(start + block);
        let (work, spare) = room.split(bytes.len());
        let fold = Fold { reduction, tree, operand: &|rank| operand(rank).part(bytes.clone()) };
        fold.subtree(0..tree.leaves, out.part(bytes.clone()), work, spare).map(drop)
    })
}

struct Fold<'a, 'b> {
    reduction: &'a Reduction,
    tree: Tree,
    operand: &'a dyn Fn(u32) -> Span<'b>,
}

impl<'b> Fold<'_, 'b> {
    /// Returns where the result is: in `out`, which is written last, or in a single operand.
    fn subtree(&self, leaves: Range<u32>, out: Span<'b>, work: Span<'b>, spare: Span<'b>) -> Result<Span<'b>> {
        let first = self.tree.first_rank_of(leaves.start);
        let (left, right) = match self.tree.first_rank_of(leaves.end) - first {
            1 => return Ok((self.operand)(first)),
            2 => ((self.operand)(first), (self.operand)(first + 1)),
            _ => {
                let middle = leaves.start.midpoint(leaves.end);
                let right = self.subtree(middle..leaves.end, work, work, spare)?;
                let (work, spare) = spare.split(out.len());
                (self.subtree(leaves.start..middle, work, work, spare)?, right)
            }
        };
        self.reduction.apply(left, right, out)?;
        Ok(out)
    }
}
