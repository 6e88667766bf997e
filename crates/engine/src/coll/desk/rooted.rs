//! Gather and scatter of equal blocks. Whoever has the data posts it piece by piece, and the others copy each piece
//! while it writes the next.
//!
//! Cost: one step, and one copy of each block on either side. A rank that only posts waits for nobody until its slots
//! are full.

use std::iter::once;

use volley_datatype::Buffer;

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::Blocks;
use crate::coll::signature::Signature;
use crate::coll::team::check_own;

/// What a rank brings to either operation.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// It has no block of its own if that is in place.
    Root(Option<&'a Buffer>, &'a Blocks),
    Other(&'a Buffer),
}

impl Part<'_> {
    #[inline(always)]
    fn block_len(self, desk: &Desk) -> usize {
        match self {
            Part::Root(_, all) => all.len_of(desk.rank),
            Part::Other(own) => own.len(),
        }
    }
}

#[inline(always)]
pub async fn gather(desk: &Desk, signature: Signature, part: Part<'_>) -> Result<()> {
    let len = part.block_len(desk);
    let pieces = Pieces::one_way(desk, len, 1, 1);
    let sitting = Sitting::new(desk, signature.with_data(len, None), pieces.count);
    for step in 0..pieces.count {
        sitting.leave_before(step);
        let bytes = pieces.get(step);
        match part {
            Part::Other(own) => {
                sitting.room(step).await;
                sitting.post_bytes(step, own, bytes);
            }
            Part::Root(own, all) => {
                if let Some(own) = own {
                    let block = all.get(desk.rank);
                    check_own(own, &block)?;
                    block.copy_from(bytes.start, own, bytes.start, bytes.len());
                }
                sitting.look_ahead(desk.others(), len);
                sitting.arrival(step, desk.others()).await?;
                sitting.all_are_here();
                for member in desk.others() {
                    sitting.read(member, step, bytes.len()).unpack(&all.get(member), bytes.start);
                }
            }
        }
    }
    Ok(())
}

/// A post has a piece for each other member, in the order of the root's [`Desk::others`].
#[inline(always)]
pub async fn scatter(desk: &Desk, signature: Signature, part: Part<'_>, root: u32) -> Result<()> {
    let (len, per_post) = (part.block_len(desk), desk.size - 1);
    let pieces = Pieces::one_way(desk, len, 1, per_post);
    let sitting = Sitting::new(desk, signature.with_data(len, None), pieces.count);
    for step in 0..pieces.count {
        sitting.leave_before(step);
        let bytes = pieces.get(step);
        let post_len = per_post as usize * bytes.len();
        match part {
            Part::Other(own) => {
                sitting.look_ahead(once(root), post_len);
                sitting.arrival(step, once(root)).await?;
                sitting.root_is_here();
                sitting.read(root, step, post_len).block(desk.place_with(root), bytes.len()).unpack(own, bytes.start);
            }
            Part::Root(own, all) => {
                sitting.room(step).await;
                let draft = sitting.draft(step, post_len, &all.get(desk.first_other()), bytes.start);
                desk.deal(draft, all, bytes.clone());
                sitting.post(step, draft);
                if let Some(own) = own {
                    let block = all.get(desk.rank);
                    check_own(&block, own)?;
                    own.copy_from(bytes.start, &block, bytes.start, bytes.len());
                }
            }
        }
    }
    Ok(())
}
