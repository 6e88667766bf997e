//! Prefix reductions. In each round a rank passes its sum on, twice as far as before, and puts the sum that it gets
//! to the left of its own. Long data goes piece by piece, so that one rank combines while the other sends.
//!
//! Cost: ceil(log p)(alpha + n beta + n gamma); twice the gamma if exclusive. Scratch: two pieces.

use crate::Result;
use crate::coll::Reduction;
use crate::coll::span::{Scratch, Span};
use crate::coll::team::Team;

/// As much as a send hands over without waiting for its receiver.
const PIECE: usize = 64 << 10;

/// `output` may be `input`. An exclusive scan does not touch it on rank 0.
pub async fn scan(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Span<'_>,
    is_exclusive: bool,
) -> Result<()> {
    let size = reduction.piece_len(input.len(), PIECE);
    // What the rank before sends is the first sum of an exclusive scan, and an inclusive one combines it where it lies.
    let is_apart = input.address() != output.address();
    let needs_scratch = team.rank > 1 || team.rank == 1 && (!is_apart || is_exclusive && team.size > 3);
    let scratch = Scratch::new(if needs_scratch { 2 * size } else { 0 })?;
    for start in (0..input.len().max(1)).step_by(size.max(1)) {
        let (input, output) = (input.clipped(start..start + size), output.clipped(start..start + size));
        let room = |index| scratch.span().block(index, input.len());
        let mut sum = input;
        for distance in team.distances() {
            let to = Some(team.rank + distance).filter(|&to| to < team.size);
            let sending = to.map(|to| team.sending(to, sum)).transpose()?;
            let mut incoming = None;
            if let Some(source) = team.rank.checked_sub(distance) {
                let place = *incoming.insert(if distance == 1 && is_apart { output } else { room(0) });
                team.receive(source, place).await?;
            }
            if let Some(sending) = sending {
                sending.await?;
            }
            let Some(incoming) = incoming else { continue };
            if !is_exclusive || team.rank + 2 * distance < team.size {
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
