//! An allreduce by recursive doubling: at each level of the tree, two ranks trade and combine all that they have.
//!
//! Cost:  log p (alpha + n beta + n gamma), and two more steps unless p is a power of two. Scratch: n.
//! Suits: short data. Both ranks compute the same expression, so all get the same bits.

use super::leaves::Leaves;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

pub async fn allreduce(team: Team<'_>, reduction: &Reduction, input: Span<'_>, output: Span<'_>) -> Result<()> {
    let leaves = Leaves::new(team, reduction, 0);
    if let Some(deputy) = leaves.deputy() {
        team.send(deputy, input).await?;
        return team.receive(deputy, output).await;
    }
    let incoming = Scratch::on(input.gpu(), input.len())?;
    let mut own = leaves.operand(input, incoming.span(), output).await?;
    for peer in leaves.levels().map(|level| leaves.peer(level)) {
        team.trade(peer, own, peer, incoming.span()).await?;
        leaves.combine(own, peer, incoming.span(), output)?;
        own = output;
    }
    if let Some(partner) = leaves.partner() {
        team.send(partner, output).await?;
    }
    Ok(())
}
