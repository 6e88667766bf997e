//! Prefix reductions. In each round a rank passes its sum on, twice as far as before, and puts the sum that it gets
//! to the left of its own.
//!
//! Cost: ceil(log p)(alpha + n beta + n gamma); twice the gamma if exclusive. Scratch: n, or 2n if exclusive.

use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

/// `output` may be `input`. An exclusive scan does not touch it on rank 0.
pub async fn scan(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Span<'_>,
    is_exclusive: bool,
) -> Result<()> {
    let scratch = Scratch::new(input.len() * if is_exclusive { 2 } else { 1 })?;
    let (incoming, rest) = scratch.span().split(input.len());
    let sum = if is_exclusive { rest } else { output };
    sum.copy_from(input);
    for distance in team.distances() {
        let sending =
            (team.rank + distance < team.size).then(|| team.sending(team.rank + distance, sum)).transpose()?;
        let source = team.rank.checked_sub(distance);
        if let Some(source) = source {
            team.receive(source, incoming).await?;
        }
        if let Some(sending) = sending {
            sending.await?;
        }
        if source.is_some() {
            reduction.apply(incoming, sum, sum)?;
            if is_exclusive && distance == 1 {
                output.copy_from(incoming);
            } else if is_exclusive {
                reduction.apply(incoming, output, output)?;
            }
        }
    }
    Ok(())
}
