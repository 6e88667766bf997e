//! Operations in which every member posts for all others: barrier, allgather and all-to-all.
//!
//! Cost: one step. A rank copies what it sends once, and what it receives once; long data goes piece by piece.

use std::ops::Range;

use volley_datatype::Buffer;

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::Blocks;
use crate::coll::signature::{Kind, Signature};
use crate::coll::span::Span;
use crate::coll::team::check_own;

#[inline(always)]
pub async fn barrier(desk: &Desk, signature: Signature) -> Result<()> {
    let sitting = Sitting::new(desk, signature, 1);
    sitting.room(0).await;
    sitting.post(0, Span::EMPTY);
    sitting.arrival(0, desk.others()).await?;
    sitting.all_are_here();
    Ok(())
}

/// `own` is `None` if it is in place. The blocks may differ in length.
pub async fn allgather(desk: &Desk, signature: Signature, own: Option<&Buffer>, all: &Blocks) -> Result<()> {
    let in_place = all.get(desk.rank);
    let sent = own.unwrap_or(&in_place);
    let fill = |post: Span, bytes: Range<usize>| {
        let bytes = clip(bytes, sent);
        post.part(0..bytes.len()).pack_shared(sent, bytes.start);
    };
    exchange(desk, signature, (own, all), (sent, 1), fill).await
}

/// `sent` is `None` if it is in place. A post has a piece for each other member, in the order of [`Desk::others`].
pub async fn alltoall(desk: &Desk, signature: Signature, sent: Option<&Blocks>, received: &Blocks) -> Result<()> {
    let own = sent.map(|sent| sent.get(desk.rank));
    let sent = sent.unwrap_or(received);
    let first = sent.get(desk.first_other());
    let fill = |post: Span, bytes: Range<usize>| desk.deal(post, sent, bytes);
    exchange(desk, signature, (own.as_ref(), received), (&first, desk.size - 1), fill).await
}

/// `fill` writes a post: one piece for all, or one for each, starting with a piece of `first`.
/// `own` is what the rank sends to itself.
#[inline(always)]
async fn exchange(
    desk: &Desk,
    signature: Signature,
    (own, received): (Option<&Buffer>, &Blocks),
    (first, per_post): (&Buffer, u32),
    fill: impl Fn(Span, Range<usize>),
) -> Result<()> {
    let own_block = received.get(desk.rank);
    let pieces = Pieces::for_all(received.longest(), 1, per_post);
    let signature = match signature.is_of(Kind::Allgatherv) {
        true => signature.with_blocks((0..desk.size).map(|member| received.len_of(member)), None),
        false => signature.with_data(own_block.len(), None),
    };
    let sitting = Sitting::new(desk, signature, pieces.count);
    own.map_or(Ok(()), |own| check_own(own, &own_block))?;
    let mut posted = 0;
    for step in 0..pieces.count {
        sitting.leave_before(step);
        while posted < pieces.count.min(step + Sitting::lead(desk) + 1) {
            let bytes = pieces.get(posted);
            sitting.room(posted).await;
            let draft = sitting.draft(posted, per_post as usize * bytes.len(), first, bytes.start);
            fill(draft, bytes.clone());
            sitting.post(posted, draft);
            let bytes = clip(bytes, &own_block);
            own.inspect(|own| own_block.copy_from(bytes.start, own, bytes.start, bytes.len()));
            posted += 1;
        }
        sitting.arrival(step, desk.others()).await?;
        let bytes = pieces.get(step);
        for (member, place) in desk.others().zip((0..desk.size - 1).rev()) {
            let post = sitting.read(member, step, per_post as usize * bytes.len());
            let (piece, block) = (post.block(place.min(per_post - 1), bytes.len()), received.get(member));
            let bytes = clip(bytes.clone(), &block);
            piece.part(0..bytes.len()).unpack(&block, bytes.start);
        }
        sitting.trade_places(step, per_post as usize * bytes.len());
    }
    sitting.all_are_here();
    Ok(())
}

/// As much of a piece as a block has.
#[inline(always)]
fn clip(bytes: Range<usize>, block: &Buffer) -> Range<usize> {
    bytes.start.min(block.len())..bytes.end.min(block.len())
}
