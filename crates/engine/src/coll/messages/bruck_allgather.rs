//! Bruck's allgather. A rank holds the blocks from its own on, going round, and their number doubles in each round.
//!
//! Cost:  ceil(log p) alpha + n(p-1)/p beta for n bytes in all. Scratch: n.
//! Suits: short blocks, of any lengths.

use crate::Result;
use crate::coll::Blocks;
use crate::coll::span::Scratch;
use crate::coll::team::Team;

/// This rank's block is in place.
pub async fn allgather(team: Team<'_>, all: &Blocks) -> Result<()> {
    let mut bounds = vec![0];
    for place in 0..team.size {
        bounds.push(bounds[place as usize] + all.get(team.ahead(place)).len());
    }
    let scratch = Scratch::new(bounds[team.size as usize])?;
    let blocks = |first: u32, count: u32| scratch.span().part(bounds[first as usize]..bounds[(first + count) as usize]);
    blocks(0, 1).pack(&all.get(team.rank), 0);
    for distance in team.distances() {
        let count = distance.min(team.size - distance);
        team.trade(team.behind(distance), blocks(0, count), team.ahead(distance), blocks(distance, count)).await?;
    }
    (1..team.size).for_each(|place| blocks(place, 1).unpack(&all.get(team.ahead(place)), 0));
    Ok(())
}
