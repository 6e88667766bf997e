//! Operations between the groups of an intercommunicator in which rank 0 of each group speaks for it.
//!
//! Cost: the operations within a group, and one message across.

use volley_datatype::Buffer;

use super::signature::Tag;
use super::span::{Scratch, Span};
use super::team::Team;
use super::{Reduction, messages};
use crate::{Comm, PROC_NULL, ROOT, Result};

pub(super) async fn barrier(comm: &Comm, tag: Tag) -> Result<()> {
    allreduce(comm, tag, &Reduction::of_nothing(), Span::EMPTY, Span::EMPTY).await
}

pub(super) async fn bcast(comm: &Comm, tag: Tag, data: &Buffer, root: i32) -> Result<()> {
    match root {
        PROC_NULL => return Ok(()),
        ROOT => return Team::remote(comm, tag).send(0, data.clone()).await,
        _ if comm.rank() == 0 => Team::remote(comm, tag).receive(root as u32, data.clone()).await?,
        _ => {}
    }
    messages::bcast(Team::local(comm, tag), data, 0).await
}

/// The local group's result on its rank 0, and nothing on the others.
async fn local_sum(comm: &Comm, tag: Tag, reduction: &Reduction, input: Span<'_>) -> Result<Scratch> {
    let sum = Scratch::on(input.gpu(), if comm.rank() == 0 { input.len() } else { 0 })?;
    messages::reduce(Team::local(comm, tag), reduction, input, (comm.rank() == 0).then_some(sum.span()), 0).await?;
    Ok(sum)
}

/// Gives rank 0 the remote group's result in `output`.
async fn remote_sum(comm: &Comm, tag: Tag, reduction: &Reduction, input: Span<'_>, output: Span<'_>) -> Result<()> {
    let sum = local_sum(comm, tag, reduction, input).await?;
    if comm.rank() == 0 { Team::remote(comm, tag).trade(0, sum.span(), 0, output).await } else { Ok(()) }
}

pub(super) async fn reduce(
    comm: &Comm,
    tag: Tag,
    reduction: &Reduction,
    (input, output): (Span<'_>, Span<'_>),
    root: i32,
) -> Result<()> {
    match root {
        PROC_NULL => Ok(()),
        ROOT => Team::remote(comm, tag).receive(0, output).await,
        _ => {
            let sum = local_sum(comm, tag, reduction, input).await?;
            if comm.rank() == 0 { Team::remote(comm, tag).send(root as u32, sum.span()).await } else { Ok(()) }
        }
    }
}

pub(super) async fn allreduce(
    comm: &Comm,
    tag: Tag,
    reduction: &Reduction,
    input: Span<'_>,
    output: Span<'_>,
) -> Result<()> {
    remote_sum(comm, tag, reduction, input, output).await?;
    messages::bcast(Team::local(comm, tag), &output.into(), 0).await
}

pub(super) async fn reduce_scatter(
    comm: &Comm,
    tag: Tag,
    reduction: &Reduction,
    (input, output): (Span<'_>, Span<'_>),
    bounds: &[usize],
) -> Result<()> {
    let whole = Scratch::on(input.gpu(), if comm.rank() == 0 { input.len() } else { 0 })?;
    remote_sum(comm, tag, reduction, input, whole.span()).await?;
    messages::deal(Team::local(comm, tag), whole.span(), bounds, output).await
}
