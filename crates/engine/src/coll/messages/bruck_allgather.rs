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
    let len = all.len_of(team.rank);
    let adjacent = all.joined(0..team.size, &(0..len));
    let mut bounds = vec![0];
    for place in (0..team.size).take_while(|_| adjacent.is_none()) {
        bounds.push(bounds[place as usize] + all.len_of(team.ahead(place)));
    }
    let bound = |place: u32| if adjacent.is_some() { place as usize * len } else { bounds[place as usize] };
    let scratch = Scratch::new(bound(team.size))?;
    let blocks = |first: u32, count: u32| scratch.span().part(bound(first)..bound(first + count));
    blocks(0, 1).pack(&all.get(team.rank), 0);
    for distance in team.distances() {
        let count = distance.min(team.size - distance);
        team.trade(team.behind(distance), blocks(0, count), team.ahead(distance), blocks(distance, count)).await?;
    }
    if let Some((lower, rest)) = adjacent.map(|all| all.split(bound(team.rank))) {
        rest.copy_from(blocks(0, team.size - team.rank));
        lower.copy_from(blocks(team.size - team.rank, team.rank));
    } else {
        (1..team.size).for_each(|place| blocks(place, 1).unpack(&all.get(team.ahead(place)), 0));
    }
    Ok(())
}
