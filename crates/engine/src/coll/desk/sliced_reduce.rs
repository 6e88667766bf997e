//! A reduction in which each member computes one slice of every chunk of the data.
//!
//! A post has a place for each member. The poster's own holds its finished slice of an earlier chunk, and the others
//! hold its operands for their slices of a new chunk. So one post a chunk carries both stages of the pipeline.
//!
//! Cost:  two steps. A rank copies n(p-1)/p bytes in, reduces as many, and copies n out.
//! Suits: long data. Each item is reduced once and then only copied, so all get the same bits.

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::order::fold;
use crate::coll::signature::Signature;
use crate::coll::span::Span;

/// `output` may be `input`.
pub async fn reduce(
    desk: &Desk,
    signature: Signature,
    reduction: &Reduction,
    input: Span<'_>,
    output: Option<Span<'_>>,
) -> Result<()> {
    let (unit, members) = (reduction.unit(), desk.size as usize);
    // Ranks that share a core share its cache, so they fill only half of each post.
    let per_post = desk.size << u32::from(desk.crowded && 2 * members * unit <= super::CELL);
    let share = Pieces::for_all(input.len().div_ceil(members * unit) * unit, unit, per_post);
    let (size, chunks) = (share.size, share.count);
    let slice = |chunk: u64, member: u32| {
        let start =
            if chunk < chunks { share.get(chunk).start * members + member as usize * size } else { input.len() };
        start.min(input.len())..(start + size).min(input.len())
    };
    let place = |post, member, len| Span::split(post, member as usize * size).1.part(0..len);
    // Chunk c is posted in step c, reduced in step c + lag, and collected in step c + 2 lag.
    let lag = (Sitting::lead(desk) + u64::from(!desk.crowded)).min(chunks);
    let sitting = Sitting::new(desk, signature, chunks + 2 * lag);
    for step in 0..chunks + 2 * lag {
        let earlier = step.checked_sub(lag);
        let read = |member| sitting.read(member, step - lag, members * size);
        if let Some(earlier) = earlier {
            sitting.leave_before(earlier);
            sitting.arrival(earlier, desk.others()).await?;
        }
        if step < chunks + lag {
            sitting.room(step).await;
            let post = sitting.draft(step, members * size, &input.into(), 0);
            for (first, end) in [(0, desk.rank), (desk.rank + 1, desk.size)] {
                let operands = input.part(slice(step, first).start..slice(step, end).start);
                place(post, first, operands.len()).pack_shared(&operands.into(), 0);
            }
            if let Some(bytes) = earlier.map(|chunk| slice(chunk, desk.rank)) {
                let (own, posted) = (input.part(bytes.clone()), place(post, desk.rank, bytes.len()));
                let operand =
                    |member| if member == desk.rank { own } else { place(read(member), desk.rank, own.len()) };
                let sum = output.map_or(posted, |output| output.part(bytes));
                fold(reduction, desk.size, operand, sum)?;
                if output.is_some() {
                    posted.pack_shared(&sum.into(), 0);
                }
            }
            sitting.post(step, post);
        }
        if let Some((output, chunk)) = output.zip(step.checked_sub(2 * lag)) {
            for member in desk.others() {
                let sum = output.part(slice(chunk, member));
                sum.copy_from(place(read(member), member, sum.len()));
            }
        }
    }
    sitting.all_are_here();
    Ok(())
}
