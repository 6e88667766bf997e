//! Operations that are composed by node: up through a rank's [`Tiers`], across the top, and down again.
//!
//! Each team works on its desks if it has them, and on messages if not, with the same result.
//! Cost: the sum over at most three tiers. Only one rank of each node uses the network.

use volley_datatype::Buffer;

use super::call::Call;
use super::span::{OnHost, Scratch, Span};
use super::tiers::Tier;
use super::{Reduction, desk, messages};
use crate::Result;

pub(super) async fn barrier(call: &Call<'_>) -> Result<()> {
    let Some(tier) = call.tiers().sole() else {
        return Box::pin(allreduce(call, &Reduction::of_nothing(), Span::EMPTY, Span::EMPTY)).await;
    };
    match call.desk_of(tier).await? {
        Some(desk) => desk::barrier(desk, call.signature).await,
        None => messages::barrier(call.team()).await,
    }
}

pub(super) async fn bcast(call: &Call<'_>, data: &Buffer, root: u32) -> Result<()> {
    let tiers = || call.tiers().iter().map(|tier| (tier, call.tiers().source(call.comm, tier, root)));
    // A rank receives in at most one of its teams. It then serves the higher ones first, since they have more to do.
    let receiving = tiers().filter(|(tier, source)| tier.rank != *source);
    let sending = tiers().rev().filter(|(tier, source)| tier.rank == *source);
    for (tier, source) in receiving.chain(sending).collect::<smallvec::SmallVec<[_; 3]>>() {
        bcast_in(call, tier, data, source).await?;
    }
    Ok(())
}

async fn bcast_in(call: &Call<'_>, tier: &Tier, data: &Buffer, root: u32) -> Result<()> {
    if let Some(desk) = call.desk_of(tier).await?
        && let Some(signature) =
            desk.route(call.signature, data.len(), data.device().is_some(), tier.rank == root).await?
    {
        return desk::bcast(desk, signature, data, root).await;
    }
    messages::bcast(tier.team(call.team()), data, root).await
}

/// Without a `root`, every member gets an output.
async fn reduce_in(
    call: &Call<'_>,
    tier: &Tier,
    reduction: &Reduction,
    (input, output): (Span<'_>, Span<'_>),
    root: Option<u32>,
) -> Result<()> {
    let wanted = root.is_none_or(|root| root == tier.rank).then_some(output);
    // Long data is sliced, so that all post for all, except in a team of two.
    let is_heard = (tier.team(call.team()).size > 2) || root != Some(tier.rank);
    if let Some(desk) = call.desk_of(tier).await?
        && let Some(signature) = desk.route(call.signature, input.len(), input.gpu().is_some(), is_heard).await?
        && let Some(reduction) = desk.adapt(signature, reduction, input.len()).await?
    {
        let (input, output) = (OnHost::input(input)?, OnHost::output(wanted.unwrap_or(Span::EMPTY))?);
        desk::reduce(desk, signature, &reduction, (input.span(), wanted.map(|_| output.span())), root).await?;
        output.store();
        return Ok(());
    }
    match root {
        Some(root) => messages::reduce(tier.team(call.team()), reduction, input, wanted, root).await,
        None => messages::allreduce(tier.team(call.team()), reduction, input, output).await,
    }
}

fn can_go_by_node(call: &Call<'_>, reduction: &Reduction) -> bool {
    call.tiers().keeps_order || reduction.is_commutative()
}

pub(super) async fn allreduce(call: &Call<'_>, reduction: &Reduction, input: Span<'_>, output: Span<'_>) -> Result<()> {
    if !can_go_by_node(call, reduction) {
        return messages::allreduce(call.team(), reduction, input, output).await;
    }
    let mut operand = input;
    for tier in call.tiers().iter() {
        reduce_in(call, tier, reduction, (operand, output), (!tier.is_top).then_some(0)).await?;
        operand = output;
    }
    for tier in call.tiers().iter().rev() {
        if !tier.is_top {
            bcast_in(call, tier, &output.into(), 0).await?;
        }
    }
    Ok(())
}

/// Only the root uses `output`.
pub(super) async fn reduce(
    call: &Call<'_>,
    reduction: &Reduction,
    (input, output): (Span<'_>, Span<'_>),
    root: u32,
) -> Result<()> {
    let (tiers, is_root) = (call.tiers(), call.comm.rank() == root);
    if !can_go_by_node(call, reduction) {
        return messages::reduce(call.team(), reduction, input, is_root.then_some(output), root).await;
    }
    // The top team's sum goes to the member that stands for the root, and from there to the root.
    let target = |tier: &Tier| if tier.is_top { tiers.source(call.comm, tier, root) } else { 0 };
    let needs_room = !is_root && tiers.iter().any(|tier| tier.rank == target(tier));
    let scratch = Scratch::on(input.gpu(), if needs_room { input.len() } else { 0 })?;
    let (mut operand, sum) = (input, if is_root { output } else { scratch.span() });
    for tier in tiers.iter() {
        reduce_in(call, tier, reduction, (operand, sum), Some(target(tier))).await?;
        operand = sum;
    }
    match tiers.top_member_for(call.comm, root) {
        Some(holder) if is_root && holder != root => call.team().receive(holder, output).await,
        Some(holder) if !is_root && holder == call.comm.rank() => call.team().send(root, sum).await,
        _ => Ok(()),
    }
}
