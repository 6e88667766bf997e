//! Algorithms on messages, and the choice among them.
//!
//! Costs are for p ranks and n bytes: alpha for each message, beta for each byte sent, gamma for each byte reduced.
//! A choice depends only on what all members agree on.

mod binomial_bcast;
mod binomial_gather;
mod binomial_reduce;
mod bruck_allgather;
mod bruck_alltoall;
pub(super) mod direct;
mod direct_reduce;
mod dissemination;
mod doubling;
mod halving;
mod leaves;
mod ring;
pub(super) mod scan;
mod scatter_allgather;
mod swaps;

use volley_datatype::Buffer;

use super::span::{Scratch, Span};
use super::team::{Team, copy_own};
use super::{Blocks, Reduction};
use crate::Result;

/// The bytes that take as long to send as a message takes to start: alpha / beta.
const MESSAGE_COST: usize = 8 << 10;
/// Blocks up to this length are worth forwarding through other ranks, to save messages.
const SHORT_BLOCK: usize = MESSAGE_COST / 8;

/// Bounds the memory for operands that have arrived. A round costs little beside so many bytes.
const LONGEST_PIECE: usize = 128 * MESSAGE_COST;

/// Two ranks that cut an allreduce send as many bytes, in one more round. They save only half of the arithmetic.
const LONGEST_WHOLE_FOR_TWO: usize = 32 * MESSAGE_COST;

/// Whether cutting the data into a piece for each rank saves more bytes than its further rounds cost.
fn is_long(team: Team, len: usize) -> bool {
    len >= 4 * MESSAGE_COST && len >= team.size as usize * 64
}

pub(super) async fn barrier(team: Team<'_>) -> Result<()> {
    if team.is_flat() {
        direct::exchange(team, |_| Some(Buffer::EMPTY), |_| Some(Buffer::EMPTY)).await
    } else {
        dissemination::barrier(team).await
    }
}

pub(super) async fn bcast(team: Team<'_>, data: &Buffer, root: u32) -> Result<()> {
    if team.size > 2 && is_long(team, data.len() / 4) {
        scatter_allgather::bcast(team, data, root).await
    } else if !team.is_flat() {
        binomial_bcast::bcast(team, data, root).await
    } else if team.rank == root {
        direct::exchange(team, |to| (to != root).then(|| data.clone()), |_| None).await
    } else {
        team.receive(root, data.clone()).await
    }
}

/// The length of the blocks of a gather or scatter, if they should travel along a tree.
fn tree_block(team: Team, own: Option<&Buffer>, all: Option<&Blocks>, is_even: bool) -> Option<usize> {
    let len = all.map(|all| all.get(0).len()).or(own.map(Buffer::len))?;
    (is_even && team.outsiders.is_none() && len <= SHORT_BLOCK && !team.is_flat()).then_some(len)
}

/// Only the root has `all`. It has no `own` if that is in place, or if it is no member.
pub(super) async fn gather(
    team: Team<'_>,
    own: Option<&Buffer>,
    all: Option<&Blocks>,
    root: u32,
    is_even: bool,
) -> Result<()> {
    match (tree_block(team, own, all, is_even), all) {
        (Some(len), _) => binomial_gather::gather(team, own, all, root, len).await,
        (None, Some(all)) => {
            direct::exchange(team, |to| own.filter(|_| to == root).cloned(), |from| Some(all.get(from))).await
        }
        (None, None) => team.send(root, own.cloned().unwrap_or_default()).await,
    }
}

/// The reverse of [`gather`].
pub(super) async fn scatter(
    team: Team<'_>,
    own: Option<&Buffer>,
    all: Option<&Blocks>,
    root: u32,
    is_even: bool,
) -> Result<()> {
    match (tree_block(team, own, all, is_even), all) {
        (Some(len), _) => binomial_gather::scatter(team, own, all, root, len).await,
        (None, Some(all)) => {
            direct::exchange(team, |to| Some(all.get(to)), |from| own.filter(|_| from == root).cloned()).await
        }
        (None, None) => team.receive(root, own.cloned().unwrap_or_default()).await,
    }
}

/// `own` is `None` if it is in place.
pub(super) async fn allgather(team: Team<'_>, own: Option<&Buffer>, all: &Blocks) -> Result<()> {
    if team.outsiders.is_some() {
        return direct::exchange(team, |_| own.cloned(), |from| Some(all.get(from))).await;
    }
    let in_place = all.get(team.rank);
    own.map_or(Ok(()), |own| copy_own(own, &in_place))?;
    if team.is_flat() {
        direct::exchange(team, |to| (to != team.rank).then(|| in_place.clone()), |from| Some(all.get(from))).await
    } else if all.total_len(team.size) < team.size as usize * MESSAGE_COST {
        bruck_allgather::allgather(team, all).await
    } else {
        ring::allgather(team, all).await
    }
}

/// `sent` is `None` if it is in place.
pub(super) async fn alltoall(team: Team<'_>, sent: Option<&Blocks>, received: &Blocks, is_even: bool) -> Result<()> {
    let rounds = team.distances().count();
    let is_short = is_even && received.get(0).len() * rounds <= 2 * SHORT_BLOCK && team.size as usize > 2 * rounds;
    if is_short && team.outsiders.is_none() && !team.is_flat() {
        return bruck_alltoall::alltoall(team, sent.unwrap_or(received), received).await;
    }
    let Some(sent) = sent else { return swaps::alltoall(team, received).await };
    // Uneven exchanges are often sparse, and then an empty block should cost nothing.
    let block = |blocks: &Blocks, rank| Some(blocks.get(rank)).filter(|block| is_even || !block.is_empty());
    direct::exchange(team, |to| block(sent, to), |from| block(received, from)).await
}

/// Only the root has an `output`, which may be its `input`.
pub(super) async fn reduce(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    output: Option<Span<'_>>,
    root: u32,
) -> Result<()> {
    if team.size == 1 {
        output.inspect(|output| output.copy_from(input));
        Ok(())
    } else if team.size > 2 && is_long(team, input.len()) {
        halving::reduce(team, reduction, input, output, Some(root)).await
    } else if input.len() <= SHORT_BLOCK && team.is_flat() {
        direct_reduce::reduce(team, reduction, |to| (to == root).then_some(input), output).await
    } else {
        binomial_reduce::reduce(team, reduction, input, output, root).await
    }
}

/// `output` may be `input`.
pub(super) async fn allreduce(team: Team<'_>, reduction: &Reduction, input: Span<'_>, output: Span<'_>) -> Result<()> {
    if team.size == 1 {
        output.copy_from(input);
        Ok(())
    } else if is_long(team, input.len()) && (team.size > 2 || input.len() > LONGEST_WHOLE_FOR_TWO) {
        halving::reduce(team, reduction, input, Some(output), None).await
    } else if team.size > 2 && input.len() <= SHORT_BLOCK && team.is_flat() {
        direct_reduce::reduce(team, reduction, |_| Some(input), Some(output)).await
    } else {
        doubling::allreduce(team, reduction, input, output).await
    }
}

/// Rank r gets the bytes from `bounds[r]` to `bounds[r + 1]`. `output` may be the first block, if all are equal.
pub(super) async fn reduce_scatter(
    team: Team<'_>,
    reduction: &Reduction,
    input: Span<'_>,
    bounds: &[usize],
    output: Span<'_>,
) -> Result<()> {
    if team.size > 1 && (team.is_flat() || input.len() * team.distances().count() > team.size as usize * MESSAGE_COST) {
        let block = |to: u32| input.part(bounds[to as usize]..bounds[to as usize + 1]);
        let longest = (0..team.size).map(|to| block(to).len()).max().unwrap_or(0);
        let size = reduction.piece_len(longest, LONGEST_PIECE);
        for start in (0..longest.max(1)).step_by(size.max(1)) {
            let piece = |to| Some(block(to).clipped(start..start + size));
            direct_reduce::reduce(team, reduction, piece, Some(output.clipped(start..start + size))).await?;
        }
        return Ok(());
    }
    if input.len() <= MESSAGE_COST {
        // To have all of it takes half as many rounds as to be dealt a part.
        let whole = Scratch::on(input.gpu(), input.len())?;
        allreduce(team, reduction, input, whole.span()).await?;
        output.copy_from(whole.span().part(bounds[team.rank as usize]..bounds[team.rank as usize + 1]));
        return Ok(());
    }
    let whole = Scratch::on(input.gpu(), if team.rank == 0 { input.len() } else { 0 })?;
    reduce(team, reduction, input, (team.rank == 0).then_some(whole.span()), 0).await?;
    deal(team, whole.span(), bounds, output).await
}

/// Gives each rank its part of what rank 0 has in `whole`.
pub(super) async fn deal(team: Team<'_>, whole: Span<'_>, bounds: &[usize], output: Span<'_>) -> Result<()> {
    let parts = || bounds.windows(2).map(|ends| ends[0]..ends[1]);
    let all: Option<Blocks> = (team.rank == 0).then(|| parts().map(|part| whole.part(part).into()).collect());
    let is_even = parts().all(|part| part.len() == output.len());
    scatter(team, Some(&output.into()), all.as_ref(), 0, is_even).await
}
