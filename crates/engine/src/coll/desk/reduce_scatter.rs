//! A reduce-scatter: each member posts a piece of every other's block, and combines the pieces of its own in place.
//!
//! Cost: one step. A rank copies n(p-1)/p bytes in, and reduces as many. No scratch.

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::order::fold;
use crate::coll::signature::Signature;
use crate::coll::span::Span;

/// Member r gets the bytes from `bounds[r]` to `bounds[r + 1]`. `output` may be the first block, if all are equal.
pub async fn reduce_scatter(
    desk: &Desk,
    signature: Signature,
    reduction: &Reduction,
    (input, output): (Span<'_>, Span<'_>),
    bounds: &[usize],
) -> Result<()> {
    let block = |member: u32| input.part(bounds[member as usize]..bounds[member as usize + 1]);
    let longest = (0..desk.size).map(|member| block(member).len()).max().unwrap_or(0);
    let pieces = Pieces::for_all(longest, reduction.unit(), desk.size - 1);
    let signature = signature.with_blocks((0..desk.size).map(|member| block(member).len()), reduction.op());
    let sitting = Sitting::new(desk, signature, pieces.count);
    let post_len = |step| (desk.size - 1) as usize * pieces.get(step).len();
    let (mut posted, mut outcome) = (0, Ok(()));
    for step in 0..pieces.count {
        sitting.leave_before(step);
        while posted < pieces.count.min(step + Sitting::lead(desk) + 1) {
            let bytes = pieces.get(posted);
            sitting.room(posted).await;
            let draft = sitting.draft(posted, post_len(posted), &block(desk.first_other()).into(), bytes.start);
            for (member, place) in desk.others().zip(0..) {
                let piece = block(member).clipped(bytes.clone());
                draft.block(place, bytes.len()).part(0..piece.len()).pack_shared(&piece.into(), 0);
            }
            sitting.post(posted, draft);
            posted += 1;
        }
        sitting.arrival(step, desk.others()).await?;
        let bytes = pieces.get(step);
        let own = block(desk.rank).clipped(bytes.clone());
        let operand = |member| match member == desk.rank {
            true => own,
            false => sitting
                .read(member, step, post_len(step))
                .block(desk.place_with(member), bytes.len())
                .part(0..own.len()),
        };
        // A rank whose operation fails still does its part, so that the members stay in step.
        outcome = outcome.and(fold(reduction, desk.size, operand, output.clipped(bytes.clone())));
        sitting.trade_places(step, post_len(step));
    }
    sitting.all_are_here();
    outcome
}
