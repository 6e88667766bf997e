//! Bruck's all-to-all. A block that must go d places ahead makes one hop for each bit of d.
//!
//! Needs: blocks of one length.
//! Cost:  ceil(log p)(alpha + n/2 beta) for n bytes a rank. Scratch: 2n.
//! Suits: very short blocks among many ranks.

use crate::Result;
use crate::coll::Blocks;
use crate::coll::span::Scratch;
use crate::coll::team::{Team, check_own};

/// `sent` may be `received`.
pub async fn alltoall(team: Team<'_>, sent: &Blocks, received: &Blocks) -> Result<()> {
    check_own(&sent.get(0), &received.get(0))?;
    let len = received.get(0).len();
    let scratch = Scratch::new(2 * team.size as usize * len)?;
    let (held, parcels) = scratch.span().split(team.size as usize * len);
    (0..team.size).for_each(|way| held.block(way, len).pack(&sent.get(team.ahead(way)), 0));
    for distance in team.distances() {
        let hopping = || (0..team.size).filter(|way| way & distance != 0).zip(0..);
        let count = hopping().count();
        let (outgoing, incoming) = (parcels.block(0, count * len), parcels.block(1, count * len));
        hopping().for_each(|(way, at)| outgoing.block(at, len).copy_from(held.block(way, len)));
        team.trade(team.ahead(distance), outgoing, team.behind(distance), incoming).await?;
        hopping().for_each(|(way, at)| held.block(way, len).copy_from(incoming.block(at, len)));
    }
    (0..team.size).for_each(|way| held.block(way, len).unpack(&received.get(team.behind(way)), 0));
    Ok(())
}
