//! A barrier in which each rank signals the ranks 1, 2, 4 and so on places ahead, one in each round.
//!
//! Cost: ceil(log p) alpha.

use volley_datatype::Buffer;

use crate::Result;
use crate::coll::team::Team;

pub async fn barrier(team: Team<'_>) -> Result<()> {
    for distance in team.distances() {
        team.trade(team.ahead(distance), Buffer::EMPTY, team.behind(distance), Buffer::EMPTY).await?;
    }
    Ok(())
}
