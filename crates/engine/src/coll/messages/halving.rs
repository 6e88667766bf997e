//! Rabenseifner's reduction. At each level of the tree two ranks split their range of the data, and each combines one
//! half. The finished pieces then go back through the same levels, to the root or to all.
//!
//! Cost:  2 log p alpha + 2n(p-1)/p beta + n(p-1)/p gamma, and two more steps unless p is a power of two.
//!        Scratch: n, or 2n on a rank that gets no result.
//! Suits: long data. Each item is reduced once and then only copied, so all get the same bits.

use super::doubling;
use super::leaves::Leaves;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

/// Without a `root`, every rank has an `output`.
pub async fn reduce(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Option<Span<'_>>,
    root: Option<u32>,
) -> Result<()> {
    let agree = |common, word| Box::pin(async move { doubling::allreduce(team, &common, word, word).await });
    let unit = reduction.with_common_unit(agree).await?.unit();
    let leaves = Leaves::new(team, reduction, root.unwrap_or(0));
    if let Some(deputy) = leaves.deputy() {
        team.send(deputy, input).await?;
        return if let Some(output) = output { team.receive(deputy, output).await } else { Ok(()) };
    }
    let scratch = Scratch::on(input.gpu(), input.len() * if output.is_some() { 1 } else { 2 })?;
    let (incoming, rest) = scratch.span().split(input.len());
    let sum = output.unwrap_or(rest);
    let mut own = leaves.operand(input, incoming, sum).await?;

    let (mut range, mut splits) = (0..input.len(), Vec::new());
    for level in leaves.levels() {
        let (peer, middle) = (leaves.peer(level), range.start + range.len() / unit / 2 * unit);
        let (lower, upper) = (range.start..middle, middle..range.end);
        let (kept, given) = if team.rank < peer { (lower, upper) } else { (upper, lower) };
        let theirs = incoming.part(0..kept.len());
        team.trade(peer, own.part(given.clone()), peer, theirs).await?;
        leaves.combine(own.part(kept.clone()), peer, theirs, sum.part(kept.clone()))?;
        splits.push((level, sum.part(kept.clone()), sum.part(given)));
        (own, range) = (sum, kept);
    }

    for (level, kept, given) in splits.into_iter().rev() {
        let peer = leaves.peer(level);
        if root.is_none() {
            team.trade(peer, kept, peer, given).await?;
        } else if leaves.peer_is_nearer_root(level) {
            return team.send(peer, kept).await;
        } else {
            team.receive(peer, given).await?;
        }
    }
    match leaves.partner() {
        Some(partner) if root.is_none() => team.send(partner, sum).await,
        _ => Ok(()),
    }
}
