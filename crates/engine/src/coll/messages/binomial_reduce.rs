//! A reduction to any root: at each level of the tree, the rank on the root's side takes over the other's sum.
//!
//! Cost:  ceil(log p)(alpha + n beta + n gamma). Scratch: up to 2n.
//! Suits: short data.

use super::leaves::Leaves;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

pub async fn reduce(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Option<Span<'_>>,
    root: u32,
) -> Result<()> {
    let leaves = Leaves::new(team, reduction, root);
    if let Some(deputy) = leaves.deputy() {
        return team.send(deputy, input).await;
    }
    let scratch = Scratch::on(input.gpu(), input.len() * if output.is_some() { 1 } else { 2 })?;
    let (incoming, rest) = scratch.span().split(input.len());
    let sum = output.unwrap_or(rest);
    let mut own = leaves.operand(input, incoming, sum).await?;
    for level in leaves.levels() {
        let peer = leaves.peer(level);
        if leaves.peer_is_nearer_root(level) {
            return team.send(peer, own).await;
        }
        team.receive(peer, incoming).await?;
        leaves.combine(own, peer, incoming, sum)?;
        own = sum;
    }
    Ok(())
}
