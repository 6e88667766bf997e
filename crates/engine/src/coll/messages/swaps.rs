//! An all-to-all in place. In round k the ranks whose numbers add up to k, modulo p, swap their blocks.
//!
//! Cost: p alpha + n beta for n bytes a rank. Scratch: one block.

use crate::Result;
use crate::coll::Blocks;
use crate::coll::span::Scratch;
use crate::coll::team::Team;

pub async fn alltoall(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    let scratch = Scratch::new((0..team.size).map(|rank| blocks.get(rank).len()).max().unwrap_or(0))?;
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
