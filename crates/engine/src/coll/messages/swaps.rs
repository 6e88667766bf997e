//! An all-to-all in place. In round k the ranks whose numbers add up to k, modulo p, swap their blocks.
//!
//! Cost: p alpha + n beta for n bytes a rank. Scratch: one block.

use crate::Result;
use crate::coll::Blocks;
use crate::coll::span::{Scratch, gpu_for};
use crate::coll::team::Team;

pub async fn alltoall(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    let longest = (0..team.size).map(|rank| blocks.get(rank)).max_by_key(|block| block.len()).unwrap_or_default();
    let scratch = Scratch::on(gpu_for(&longest), longest.len())?;
    for round in 0..team.size {
        let partner = (round + team.size - team.rank) % team.size;
        let block = blocks.get(partner);
        if partner != team.rank && !block.is_empty() {
            let copy = scratch.span().part(0..block.len());
            copy.pack(&block, 0);
            team.trade(partner, copy, partner, block).await?;
        }
    }
    Ok(())
}
