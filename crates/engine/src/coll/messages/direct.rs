//! Each rank sends straight to those that need its data. In step k it sends k places on and receives from k places
//! back, so no rank is everybody's target at once, and a window of steps is in flight together.
//!
//! Cost:  up to (p-1) alpha + n beta for n bytes in all, in p/64 rounds. Nothing is forwarded or staged.
//! Suits: long or uneven blocks, small teams and intercommunicators.

use smallvec::SmallVec;
use volley_datatype::Buffer;

use crate::coll::Blocks;
use crate::coll::team::{Team, copy_own};
use crate::comm::Neighbors;
use crate::{ErrorClass, PROC_NULL, Result};

const WINDOW: u32 = 64;

/// `sent` and `received` give the block for and from each member, if there is one.
pub async fn exchange(
    team: Team<'_>,
    sent: impl Fn(u32) -> Option<Buffer>,
    received: impl Fn(u32) -> Option<Buffer>,
) -> Result<()> {
    // Both groups of an intercommunicator must count the same steps.
    let places = team.size.max(team.outsiders.unwrap_or(0));
    let is_member = team.outsiders.is_none();
    let wrap = |place: u32| if place < places { place } else { place - places };
    let peer = |place: u32| Some(wrap(place)).filter(|&peer| peer < team.size && !(is_member && peer == team.rank));
    for first in (0..places).step_by(WINDOW as usize) {
        let (mut arrivals, mut sendings) = (SmallVec::<[_; 3]>::new(), SmallVec::<[_; 3]>::new());
        let steps = first..places.min(first + WINDOW);
        for to in steps.clone().filter_map(|step| peer(team.rank + step)) {
            if let Some(data) = sent(to) {
                sendings.push(if received(to).is_some() { team.trading(to, data) } else { team.sending(to, data) }?);
            }
        }
        for from in steps.filter_map(|step| peer(team.rank + places - step)) {
            if let Some(data) = received(from) {
                arrivals.push(team.receiving(from, data)?);
            }
        }
        // The other transfers end even if a size is wrong, so that no peer is left waiting for this rank.
        let own = (is_member && first == 0).then(|| sent(team.rank).zip(received(team.rank))).flatten();
        let mut outcome = own.map_or(Ok(()), |(sent, received)| copy_own(&sent, &received));
        for arrival in &mut arrivals {
            match arrival.await {
                Err(error) if !matches!(error.class(), ErrorClass::Truncate | ErrorClass::Count) => return Err(error),
                result => outcome = outcome.and(result),
            }
        }
        for sending in &mut sendings {
            sending.await?;
        }
        outcome?;
    }
    Ok(())
}

/// Trades with a topology's neighbours.
pub async fn with_neighbors(team: Team<'_>, neighbors: &Neighbors, sent: &Blocks, received: &Blocks) -> Result<()> {
    let Neighbors { sources, destinations, .. } = neighbors;
    let (mut arrivals, mut sendings) = (SmallVec::<[_; 6]>::new(), SmallVec::<[_; 6]>::new());
    for edge in neighbors.send_order().filter(|&edge| destinations[edge] != PROC_NULL) {
        sendings.push(team.trading(destinations[edge] as u32, sent.get(edge as u32))?);
    }
    for (&source, edge) in sources.iter().zip(0..).filter(|&(&source, _)| source != PROC_NULL) {
        arrivals.push(team.receiving(source as u32, received.get(edge))?);
    }
    for arrival in &mut arrivals {
        arrival.await?;
    }
    for sending in &mut sendings {
        sending.await?;
    }
    Ok(())
}
