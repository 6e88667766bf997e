//! A broadcast along a binomial tree: the ranks that have the data double in each round.
//!
//! Cost:  ceil(log p)(alpha + n beta).
//! Suits: short data.

use std::ops::Range;

use smallvec::SmallVec;
use volley_datatype::Buffer;

use crate::Result;
use crate::coll::team::Team;

/// A rank's place in a binomial tree. Places count from the root, and each subtree is a range of them.
pub struct Binomial {
    root: u32,
    size: u32,
    pub subtree: Range<u32>,
}

impl Binomial {
    pub fn new(team: Team, root: u32) -> Self {
        let place = team.behind(root);
        let end = if place == 0 { team.size } else { team.size.min(place + (1 << place.trailing_zeros())) };
        Binomial { root, size: team.size, subtree: place..end }
    }

    pub fn rank_at(&self, place: u32) -> u32 {
        (place + self.root) % self.size
    }

    pub fn parent(&self) -> Option<u32> {
        let place = self.subtree.start;
        (place > 0).then(|| self.rank_at(place & (place - 1)))
    }

    /// Each child's rank and subtree, the farthest first.
    pub fn children(&self) -> impl Iterator<Item = (u32, Range<u32>)> {
        let Range { start, end } = self.subtree;
        let distances = (0..(end - start).next_power_of_two().ilog2()).rev().map(|round| 1 << round);
        distances.map(move |far| (self.rank_at(start + far), start + far..end.min(start + 2 * far)))
    }
}

pub async fn bcast(team: Team<'_>, data: &Buffer, root: u32) -> Result<()> {
    descend(team, &Binomial::new(team, root), |_| data.clone()).await
}

/// Receives the `share` of this rank's subtree, and sends each child that of its own.
pub async fn descend(team: Team<'_>, tree: &Binomial, share: impl Fn(Range<u32>) -> Buffer) -> Result<()> {
    if let Some(parent) = tree.parent() {
        team.receive(parent, share(tree.subtree.clone())).await?;
    }
    let sendings = tree.children().map(|(child, subtree)| team.sending(child, share(subtree)));
    let mut sendings = sendings.collect::<Result<SmallVec<[_; 4]>>>()?;
    for sending in &mut sendings {
        sending.await?;
    }
    Ok(())
}
