//! A broadcast that scatters the data along a binomial tree, and then gathers the pieces on every rank.
//!
//! Cost:  2 ceil(log p) alpha + 2n(p-1)/p beta. The allgather is Bruck's, in place: a range that wraps round is two
//!        messages. Data with gaps is packed first.
//! Suits: long data.

use std::ops::Range;

use volley_datatype::Buffer;

use super::binomial_bcast::{Binomial, descend};
use crate::Result;
use crate::coll::span::{Packed, gpu_for};
use crate::coll::team::Team;

pub async fn bcast(team: Team<'_>, data: &Buffer, root: u32) -> Result<()> {
    let tree = Binomial::new(team, root);
    let (place, size) = (tree.subtree.start, team.size);
    let packed = if place == 0 { Packed::input(data, gpu_for(data)) } else { Packed::output(data, gpu_for(data)) }?;
    let piece = data.len().div_ceil(size as usize);
    let offset = |place| data.len().min(place as usize * piece);
    let share = |places: Range<u32>| Buffer::from(packed.span().part(offset(places.start)..offset(places.end)));
    descend(team, &tree, share).await?;

    for distance in team.distances() {
        let count = distance.min(size - distance);
        let wrapped = |first: u32| [first..size.min(first + count), 0..(first + count).saturating_sub(size)];
        let (mut sendings, mut arrivals) = (Vec::new(), Vec::new());
        // The root has everything, and its buffer must not be written.
        if team.behind(distance) != root {
            for places in wrapped(place).into_iter().filter(|places| !places.is_empty()) {
                sendings.push(team.sending(team.behind(distance), share(places))?);
            }
        }
        if place != 0 {
            for places in wrapped((place + distance) % size).into_iter().filter(|places| !places.is_empty()) {
                arrivals.push(team.receiving(team.ahead(distance), share(places))?);
            }
        }
        for arrival in arrivals {
            arrival.await?;
        }
        for sending in sendings {
            sending.await?;
        }
    }
    if place != 0 {
        packed.store();
    }
    Ok(())
}
