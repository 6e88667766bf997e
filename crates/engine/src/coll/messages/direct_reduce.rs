//! Each rank sends its operands straight to the ranks that want the result, and those combine them.
//!
//! Cost:  (p-1)(alpha + m beta + m gamma) in one round, for results of m bytes. Scratch: p m.
//! Suits: short data in a small team, and long reduce-scatters, where m = n/p makes it bandwidth-optimal.

use volley_datatype::Buffer;

use super::direct;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::order::fold;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

pub async fn reduce<'a>(
    team: Team<'_>,
    reduction: &Reduction,
    operand_for: impl Fn(u32) -> Option<Span<'a>>,
    output: Option<Span<'_>>,
) -> Result<()> {
    let len = output.map_or(0, Span::len);
    let operands = Scratch::on(output.and_then(Span::gpu), len.saturating_mul(team.size as usize))?;
    let operand = |rank| operands.span().block(rank, len);
    direct::exchange(team, |to| operand_for(to).map(Buffer::from), |from| output.map(|_| operand(from).into())).await?;
    output.map_or(Ok(()), |output| fold(reduction, team.size, operand, output))
}
