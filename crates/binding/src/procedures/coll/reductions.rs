//! Reductions and scans.

use volley_datatype::Buffer;
use volley_engine::coll::{Allreduce, Reduce, ReduceScatter, Reduction, Scan};

use super::check_apart;
use super::ops::reduction;
use crate::prelude::*;

/// `input` is `None` if it is in place.
#[inline(always)]
fn operands(input: Option<Buffer>, output: Buffer, reduction: Reduction, comm: &Comm) -> Result<Allreduce> {
    check_apart(comm, input.as_ref(), || output.clone())?;
    Ok(Allreduce { input: input.unwrap_or_else(|| output.clone()), output, reduction })
}

#[inline(always)]
pub fn allreduce(
    sendbuf: Option<Buffer>,
    recvbuf: Buffer,
    datatype: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    launch.collective(comm, operands(sendbuf, recvbuf, reduction(op, datatype)?, comm)?)
}
pub use self::{allreduce as iallreduce, allreduce as allreduce_init};

pub fn reduce(
    sendbuf: Later<Option<Buffer>>,
    recvbuf: Later<Buffer>,
    datatype: Handle,
    op: Later<&Op>,
    root: Root,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let input = if root.involves_own_block() { sendbuf.get()? } else { Some(Buffer::EMPTY) };
    let output = if root.is_this_rank(comm) {
        recvbuf.get()?
    } else {
        ensure!(input.is_some(), ERR_BUFFER, "only the root may pass MPI_IN_PLACE"; "pass the address of the data");
        Buffer::EMPTY
    };
    let reduction = if root == Root::Null { Reduction::of_nothing() } else { reduction(op.get()?, datatype)? };
    launch.collective(comm, Reduce { operands: operands(input, output, reduction, comm)?, root: root.number() })
}
pub use self::{reduce as ireduce, reduce as reduce_init};

pub fn scan(
    sendbuf: Option<Buffer>,
    recvbuf: Buffer,
    datatype: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    comm.inner.require_intra()?;
    let operands = operands(sendbuf, recvbuf, reduction(op, datatype)?, comm)?;
    launch.collective(comm, Scan { operands, is_exclusive: false })
}
pub use self::{scan as iscan, scan as scan_init};

/// Rank 0 gets no result, so it needs a `recvbuf` only if its operand is there.
pub fn exscan(
    sendbuf: Option<Buffer>,
    recvbuf: Later<Buffer>,
    datatype: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    comm.inner.require_intra()?;
    let is_first = comm.inner.rank() == 0;
    let output =
        recvbuf.get().or_else(|error| if is_first && sendbuf.is_some() { Ok(Buffer::EMPTY) } else { Err(error) })?;
    let mut operands = operands(sendbuf, output, reduction(op, datatype)?, comm)?;
    if is_first {
        operands.output = Buffer::EMPTY;
    }
    launch.collective(comm, Scan { operands, is_exclusive: true })
}
pub use self::{exscan as iexscan, exscan as exscan_init};

fn reduce_and_scatter(
    (sendbuf, recvbuf): (Option<Address>, Address),
    counts: impl ExactSizeIterator<Item = Result<usize>>,
    handle: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let datatype = handle.get::<Datatype>()?;
    let (mut bounds, mut total) = (Vec::with_capacity(counts.len() + 1), 0usize);
    bounds.push(0);
    for count in counts {
        let sum = total.checked_add(count?);
        total = sum.ok_or_else(|| error!(ERR_COUNT, "the counts add up to more than any buffer can hold"))?;
        bounds.push(total);
    }
    let rank = comm.inner.rank() as usize;
    let input = sendbuf.unwrap_or(recvbuf).items(total, datatype)?.buffer()?;
    let output = recvbuf.items(bounds[rank + 1] - bounds[rank], datatype)?.buffer()?;
    check_apart(comm, sendbuf.and(Some(&input)), || output.clone())?;
    bounds.iter_mut().for_each(|bound| *bound *= datatype.map.size());
    let operands = Allreduce { input, output, reduction: reduction(op, handle)? };
    launch.collective(comm, ReduceScatter { operands, bounds })
}

pub fn reduce_scatter(
    sendbuf: Option<Address>,
    recvbuf: Address,
    recvcounts: Array<usize>,
    datatype: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let counts = recvcounts.with_len(comm.inner.size() as usize)?.iter();
    reduce_and_scatter((sendbuf, recvbuf), counts, datatype, op, comm, launch)
}
pub use self::{reduce_scatter as ireduce_scatter, reduce_scatter as reduce_scatter_init};

pub fn reduce_scatter_block(
    sendbuf: Option<Address>,
    recvbuf: Address,
    recvcount: usize,
    datatype: Handle,
    op: &Op,
    comm: &Comm,
    launch: Launch,
) -> Result {
    reduce_and_scatter((sendbuf, recvbuf), (0..comm.inner.size()).map(|_| Ok(recvcount)), datatype, op, comm, launch)
}
pub use self::{reduce_scatter_block as ireduce_scatter_block, reduce_scatter_block as reduce_scatter_block_init};
