//! Gather and scatter along a binomial tree. Each edge carries the blocks of the subtree below it.
//!
//! Needs: blocks of one length.
//! Cost:  ceil(log p) alpha + n beta for n bytes in all. Scratch: the subtree's blocks.
//! Suits: short blocks.

use std::ops::Range;

use volley_datatype::Buffer;

use super::binomial_bcast::{Binomial, descend};
use crate::Result;
use crate::coll::Blocks;
use crate::coll::span::Scratch;
use crate::coll::team::{Team, copy_own};

/// The blocks of a rank's subtree, by place.
struct Subtree {
    tree: Binomial,
    blocks: Scratch,
    len: usize,
}

impl Subtree {
    fn new(team: Team, root: u32, len: usize) -> Result<Self> {
        let tree = Binomial::new(team, root);
        Ok(Subtree { blocks: Scratch::new(tree.subtree.len() * len)?, tree, len })
    }

    fn share(&self, places: Range<u32>) -> Buffer {
        let offset = |place| (place - self.tree.subtree.start) as usize * self.len;
        self.blocks.span().part(offset(places.start)..offset(places.end)).into()
    }

    fn block(&self, place: u32) -> Buffer {
        self.share(place..place + 1)
    }
}

pub async fn gather(team: Team<'_>, own: Option<&Buffer>, all: Option<&Blocks>, root: u32, len: usize) -> Result<()> {
    let subtree = Subtree::new(team, root, len)?;
    let tree = &subtree.tree;
    let arrivals = tree.children().map(|(child, places)| team.receiving(child, subtree.share(places)));
    for arrival in arrivals.collect::<Result<Vec<_>>>()? {
        arrival.await?;
    }
    let Some(all) = all else {
        own.map_or(Ok(()), |own| copy_own(own, &subtree.block(tree.subtree.start)))?;
        return team
            .send(tree.parent().expect("only the root has no parent"), subtree.share(tree.subtree.clone()))
            .await;
    };
    own.map_or(Ok(()), |own| copy_own(own, &all.get(root)))?;
    (1..team.size).try_for_each(|place| copy_own(&subtree.block(place), &all.get(tree.rank_at(place))))
}

pub async fn scatter(team: Team<'_>, own: Option<&Buffer>, all: Option<&Blocks>, root: u32, len: usize) -> Result<()> {
    let subtree = Subtree::new(team, root, len)?;
    let tree = &subtree.tree;
    if let Some(all) = all {
        (0..team.size).try_for_each(|place| copy_own(&all.get(tree.rank_at(place)), &subtree.block(place)))?;
    }
    descend(team, tree, |places| subtree.share(places)).await?;
    own.map_or(Ok(()), |own| copy_own(&subtree.block(tree.subtree.start), own))
}
