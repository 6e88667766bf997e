//! A broadcast: the root posts the data piece by piece, and all others copy each piece while it writes the next.
//!
//! Cost: one step, and one copy of n bytes on each rank. The root need not wait for anybody until its slots are full.

use std::iter::once;

use volley_datatype::Buffer;

use super::Desk;
use super::pieces::Pieces;
use super::sitting::Sitting;
use crate::Result;
use crate::coll::signature::Signature;

#[inline(always)]
pub async fn bcast(desk: &Desk, signature: Signature, data: &Buffer, root: u32) -> Result<()> {
    let pieces = Pieces::one_way(desk, data.len(), 1, 1);
    let sitting = Sitting::new(desk, signature.with_data(data.len(), None), pieces.count);
    for step in 0..pieces.count {
        sitting.leave_before(step);
        let bytes = pieces.get(step);
        if desk.rank == root {
            sitting.room(step).await;
            sitting.post_bytes(step, data, bytes);
        } else {
            sitting.arrival(step, once(root)).await?;
            sitting.root_is_here();
            sitting.read(root, step, bytes.len()).unpack(data, bytes.start);
        }
    }
    Ok(())
}
