//! The first step of every reduction along the [`Tree`]: one rank of each pair takes over the other's operand.

use crate::Result;
use crate::coll::Reduction;
use crate::coll::order::Tree;
use crate::coll::span::Span;
use crate::coll::team::Team;

/// A rank's view of the leaves. The root stands for its own leaf, and the lower rank for any other.
#[derive(Clone, Copy)]
pub struct Leaves<'a> {
    team: Team<'a>,
    reduction: &'a Reduction,
    tree: Tree,
    root: u32,
}

impl<'a> Leaves<'a> {
    pub fn new(team: Team<'a>, reduction: &'a Reduction, root: u32) -> Self {
        Leaves { team, reduction, tree: Tree::new(team.size), root }
    }

    fn own(self) -> u32 {
        self.tree.leaf_of(self.team.rank)
    }

    fn rank_for(self, leaf: u32) -> u32 {
        if leaf == self.tree.leaf_of(self.root) { self.root } else { self.tree.first_rank_of(leaf) }
    }

    /// The bit in which two leaves differ that meet, for each level of the tree from the bottom up.
    pub fn levels(self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        (0..self.tree.leaves.ilog2()).map(|level| 1 << level)
    }

    /// The rank that this one meets at a level.
    pub fn peer(self, level: u32) -> u32 {
        self.rank_for(self.own() ^ level)
    }

    /// Whether the peer at a level is on the root's side of it.
    pub fn peer_is_nearer_root(self, level: u32) -> bool {
        (self.own() ^ self.tree.leaf_of(self.root)) & level != 0
    }

    pub fn partner(self) -> Option<u32> {
        self.tree.partner_of(self.team.rank)
    }

    /// The partner, if it stands for this rank's leaf.
    pub fn deputy(self) -> Option<u32> {
        self.partner().filter(|&partner| partner == self.rank_for(self.own()))
    }

    /// For a rank without a deputy: gives the leaf's operand, which is `input` or has been put in `sum`.
    pub async fn operand<'b>(self, input: Span<'b>, incoming: Span<'_>, sum: Span<'b>) -> Result<Span<'b>> {
        let Some(partner) = self.partner() else { return Ok(input) };
        self.team.receive(partner, incoming).await?;
        self.combine(input, partner, incoming, sum)?;
        Ok(sum)
    }

    /// Combines two operands, with that of the lower rank on the left.
    pub fn combine(self, own: Span, peer: u32, theirs: Span, out: Span) -> Result<()> {
        let (left, right) = if self.team.rank < peer { (own, theirs) } else { (theirs, own) };
        self.reduction.apply(left, right, out)
    }
}
