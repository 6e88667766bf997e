//! Prefix reductions. In each round a rank passes its sum on, twice as far as before, and puts the sum that it gets
//! to the left of its own. Long data goes piece by piece, so that one rank combines while the other sends.
//!
//! Three ranks or fewer, and ranks that share cores, form a chain instead: each gets one sum and passes one on.
//!
//! Cost: ceil(log p)(alpha + n beta + n gamma); twice the gamma if exclusive. A chain takes p - 1 steps for the first
//! piece, but each rank does only one round's work. Scratch: two pieces.

use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

/// As much as a send hands over without waiting for its receiver, within a node and between nodes.
const PIECE: usize = 64 << 10;
const FAR_PIECE: usize = 256 << 10;

/// `output` may be `input`. An exclusive scan does not touch it on rank 0.
pub async fn scan(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Span<'_>,
    is_exclusive: bool,
) -> Result<()> {
    let size =
        reduction.piece_len(input.len(), if input.len() > PIECE && team.ends_are_apart() { FAR_PIECE } else { PIECE });
    // What the rank before sends is the first sum of an exclusive scan, and an inclusive one combines it where it lies.
    let is_apart = input.address() != output.address();
    let (rank, is_chain) = (team.rank, team.size <= 3 || team.shares_cores());
    let ahead = |distance| Some(rank + distance).filter(|&to| to < team.size);
    // Whom a round sends to, whom it receives from, and whether a later round sends the new sum.
    let round = |distance: u32| match distance {
        1 if is_chain => (None, rank.checked_sub(1), ahead(1).is_some()),
        _ if is_chain => (ahead(1), None, false),
        _ => (ahead(distance), rank.checked_sub(distance), ahead(2 * distance).is_some()),
    };
    let distances = || (0..if is_chain { 2 } else { team.distances().count() }).map(|round| 1 << round);
    let needs_scratch = rank > 1 && !is_chain || rank > 0 && (!is_apart || is_exclusive && round(1).2);
    let scratch = Scratch::new(if needs_scratch { 2 * size } else { 0 })?;
    for start in (0..input.len().max(1)).step_by(size.max(1)) {
        let (input, output) = (input.clipped(start..start + size), output.clipped(start..start + size));
        let room = |index| scratch.span().block(index, input.len());
        let mut sum = input;
        for distance in distances() {
            let (to, from, is_passed_on) = round(distance);
            let sending = to.map(|to| team.sending(to, sum)).transpose()?;
            let mut incoming = None;
            if let Some(source) = from {
                let place = *incoming.insert(if distance == 1 && is_apart { output } else { room(0) });
                team.receive(source, place).await?;
            }
            if let Some(sending) = sending {
                sending.await?;
            }
            let Some(incoming) = incoming else { continue };
            if !is_exclusive || is_passed_on {
                let longer = if is_exclusive { room(1) } else { output };
                reduction.apply(incoming, sum, longer)?;
                sum = longer;
            }
            if is_exclusive && distance == 1 {
                output.copy_from(incoming);
            } else if is_exclusive {
                reduction.apply(incoming, output, output)?;
            }
        }
        if team.rank == 0 && !is_exclusive {
            output.copy_from(input);
        }
    }
    Ok(())
}
