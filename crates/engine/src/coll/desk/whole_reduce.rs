//! A reduction in which the members post their operands, and whoever wants the result computes all of it.
//!
//! Cost:  one step. A rank copies n bytes, and reduces (p-1) n if it gets the result.
//! Suits: short data, and any data between two ranks. All compute the same expression, so they get the same bits.

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::Reduction;
use crate::coll::order::fold;
use crate::coll::signature::Signature;
use crate::coll::span::Span;

#[inline(always)]
pub async fn reduce(
    desk: &Desk,
    signature: Signature,
    reduction: &Reduction,
    input: Span<'_>,
    output: Option<Span<'_>>,
    root: Option<u32>,
) -> Result<()> {
    let pieces = match root {
        Some(_) => Pieces::one_way(desk, input.len(), reduction.unit(), 1),
        None => Pieces::for_all(input.len(), reduction.unit(), 1),
    };
    let sitting = Sitting::new(desk, signature, pieces.count);
    let mut posted = if root == Some(desk.rank) { pieces.count } else { 0 };
    let mut outcome = Ok(());
    for step in 0..pieces.count {
        sitting.leave_before(step);
        while posted < pieces.count.min(step + Sitting::lead(desk) + 1) {
            sitting.room(posted).await;
            sitting.post_bytes(posted, &input.into(), pieces.get(posted));
            posted += 1;
        }
        let Some(output) = output else { continue };
        sitting.arrival(step, desk.others()).await?;
        sitting.all_are_here();
        let bytes = pieces.get(step);
        // A rank whose operation fails still does its part, so that the members stay in step.
        if let Err(error) =
            combine(desk, &sitting, step, reduction, input.part(bytes.clone()), output.part(bytes.clone()))
        {
            outcome = Err(error);
        }
        if root.is_none() {
            sitting.trade_places(step, bytes.len());
        }
    }
    outcome
}

/// Combines this member's operand with the others' posts of a step.
#[inline(always)]
pub fn combine(desk: &Desk, sitting: &Sitting, step: u64, reduction: &Reduction, own: Span, out: Span) -> Result<()> {
    fold(
        reduction,
        desk.size,
        #[inline(always)]
        move |member| if member == desk.rank { own } else { sitting.read(member, step, own.len()) },
        out,
    )
}
