//! An allgather on a ring: in each of p-1 steps a rank passes on the block that it got in the step before.
//!
//! Cost:  (p-1) alpha + n(p-1)/p beta for n bytes in all. No scratch.
//! Suits: long blocks. Where a node's ranks are consecutive, each block enters the node once.

use crate::Result;
use crate::coll::Blocks;
use crate::coll::team::Team;

/// This rank's block is in place.
pub async fn allgather(team: Team<'_>, all: &Blocks) -> Result<()> {
    for step in 1..team.size {
        team.trade(team.ahead(1), all.get(team.behind(step - 1)), team.behind(1), all.get(team.behind(step))).await?;
    }
    Ok(())
}
