//! Checks a collective's arguments against each other, and makes the engine's operation of them.
//!
//! # Safety
//! Each function needs for its `data` and `into` what [`Items::bytes`] needs. The operations write only `into`.

#![allow(unsafe_op_in_unsafe_fn, reason = "all functions pass on the same promise")]

use volley_datatype::Buffer as Bytes;
use volley_engine::coll::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, NeighborExchange, Reduce, ReduceScatter, Scan, Scatter,
};

use crate::buffer::Items;
use crate::op::Op;
use crate::peer::sealed::Rank;
use crate::{Comm, Data, Error, ErrorClass, Result};

/// How a buffer is divided.
#[derive(Clone, Copy)]
enum Cut<'a> {
    /// Into parts of this length.
    Even(usize),
    By(&'a [usize]),
}

impl Cut<'_> {
    /// Fails unless `parts` parts make up `len` items.
    #[inline(always)]
    fn check(self, len: usize, parts: usize) -> Result<()> {
        match self {
            Cut::Even(each) => require_len(len, each as u128 * parts as u128),
            Cut::By(counts) if counts.len() != parts => {
                let cause = format!("there are {} counts for {parts} ranks", counts.len());
                Err(Error::new(ErrorClass::Count, cause, "pass one count for each rank"))
            }
            Cut::By(counts) => require_len(len, counts.iter().map(|&count| count as u128).sum()),
        }
    }

    #[inline(always)]
    fn len(self, index: usize) -> usize {
        match self {
            Cut::Even(each) => each,
            Cut::By(counts) => counts[index],
        }
    }

    #[inline(always)]
    fn is_even(self) -> bool {
        matches!(self, Cut::Even(_))
    }

    #[inline(always)]
    unsafe fn blocks<T: Data>(self, items: Items<T>, parts: usize) -> Result<Blocks> {
        self.check(items.len(), parts)?;
        if let (Cut::Even(each), Some(_)) = (self, items.plain_len()) {
            return Ok(Blocks::packed(items.bytes(), each * size_of::<T>()));
        }
        let mut end = 0;
        let block = |index| {
            let first = end;
            end += self.len(index);
            items.part(first, end - first).bytes()
        };
        Ok((0..parts).map(block).collect())
    }
}

#[inline(always)]
fn require_len(len: usize, needed: u128) -> Result<()> {
    #[cold]
    fn wrong_len(len: usize, needed: u128) -> Error {
        let cause = format!("a buffer has {len} items where the other arguments call for {needed}");
        Error::new(ErrorClass::Count, cause, "pass a slice of exactly that length")
    }
    if len as u128 == needed { Ok(()) } else { Err(wrong_len(len, needed)) }
}

#[inline(always)]
fn check_root(comm: &Comm, root: usize) -> Result<i32> {
    root.among(comm.inner().size())
}

#[inline(always)]
pub unsafe fn bcast<T: Data>(comm: &Comm, buffer: Items<T>, root: usize) -> Result<Bcast> {
    Ok(Bcast { data: buffer.bytes(), root: check_root(comm, root)? })
}

unsafe fn rooted<T: Data>(comm: &Comm, own: Items<T>, all: Items<T>, cut: Cut, root: usize) -> Result<Gather> {
    let all = (comm.rank() == root).then(|| cut.blocks(all, comm.size())).transpose()?;
    Ok(Gather { own: Some(own.bytes()), all, root: check_root(comm, root)?, is_even: cut.is_even() })
}

pub unsafe fn gather<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, root: usize) -> Result<Gather> {
    rooted(comm, data, into, Cut::Even(data.len()), root)
}

pub unsafe fn gatherv<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    counts: &[usize],
    root: usize,
) -> Result<Gather> {
    rooted(comm, data, into, Cut::By(counts), root)
}

pub unsafe fn scatter<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, root: usize) -> Result<Scatter> {
    rooted(comm, into, data, Cut::Even(into.len()), root).map(Scatter)
}

pub unsafe fn scatterv<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    counts: &[usize],
    root: usize,
) -> Result<Scatter> {
    rooted(comm, into, data, Cut::By(counts), root).map(Scatter)
}

#[inline(always)]
unsafe fn gather_on_all<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, cut: Cut) -> Result<Allgather> {
    Ok(Allgather { own: Some(data.bytes()), all: cut.blocks(into, comm.size())?, is_even: cut.is_even() })
}

pub unsafe fn allgather<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>) -> Result<Allgather> {
    gather_on_all(comm, data, into, Cut::Even(data.len()))
}

pub unsafe fn allgatherv<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, counts: &[usize]) -> Result<Allgather> {
    gather_on_all(comm, data, into, Cut::By(counts))
}

#[inline(always)]
unsafe fn transpose<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, cuts: [Cut; 2]) -> Result<Alltoall> {
    let (sent, received) = (cuts[0].blocks(data, comm.size())?, cuts[1].blocks(into, comm.size())?);
    Ok(Alltoall { sent: Some(sent), received, is_even: cuts[0].is_even() })
}

pub unsafe fn alltoall<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>) -> Result<Alltoall> {
    transpose(comm, data, into, [Cut::Even(data.len().div_ceil(comm.size())); 2])
}

pub unsafe fn alltoallv<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    sent: &[usize],
    received: &[usize],
) -> Result<Alltoall> {
    transpose(comm, data, into, [Cut::By(sent), Cut::By(received)])
}

/// A rank that gets no result has no `into`.
#[inline(always)]
unsafe fn operands<T: Data>(data: Items<T>, into: Option<Items<T>>, op: impl Op<T>) -> Result<Allreduce> {
    into.map_or(Ok(()), |into| require_len(into.len(), data.len() as u128))?;
    let output = if let Some(into) = into { into.bytes() } else { Bytes::EMPTY };
    Ok(Allreduce { input: data.bytes(), output, reduction: op.reduction() })
}

#[inline(always)]
pub unsafe fn reduce<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    op: impl Op<T>,
    root: usize,
) -> Result<Reduce> {
    Ok(Reduce { operands: operands(data, (comm.rank() == root).then_some(into), op)?, root: check_root(comm, root)? })
}

#[inline(always)]
pub unsafe fn allreduce<T: Data>(_: &Comm, data: Items<T>, into: Items<T>, op: impl Op<T>) -> Result<Allreduce> {
    operands(data, Some(into), op)
}

#[inline(always)]
pub unsafe fn allreduce_in_place<T: Data>(_: &Comm, buffer: Items<T>, op: impl Op<T>) -> Result<Allreduce> {
    operands(buffer, Some(buffer), op)
}

unsafe fn deal_result<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    cut: Cut,
    op: impl Op<T>,
) -> Result<ReduceScatter> {
    cut.check(data.len(), comm.size())?;
    require_len(into.len(), cut.len(comm.rank()) as u128)?;
    let mut bounds = vec![0];
    (0..comm.size()).for_each(|rank| bounds.push(bounds[rank] + cut.len(rank) * T::DESCRIPTION.packed));
    let operands = Allreduce { input: data.bytes(), output: into.bytes(), reduction: op.reduction() };
    Ok(ReduceScatter { operands, bounds })
}

pub unsafe fn reduce_scatter<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    op: impl Op<T>,
) -> Result<ReduceScatter> {
    deal_result(comm, data, into, Cut::Even(into.len()), op)
}

pub unsafe fn reduce_scatterv<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    counts: &[usize],
    op: impl Op<T>,
) -> Result<ReduceScatter> {
    deal_result(comm, data, into, Cut::By(counts), op)
}

pub unsafe fn scan<T: Data>(_: &Comm, data: Items<T>, into: Items<T>, op: impl Op<T>) -> Result<Scan> {
    Ok(Scan { operands: operands(data, Some(into), op)?, is_exclusive: false })
}

pub unsafe fn exscan<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>, op: impl Op<T>) -> Result<Scan> {
    Ok(Scan { operands: operands(data, (comm.rank() > 0).then_some(into), op)?, is_exclusive: true })
}

pub unsafe fn neighbor_allgather<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>) -> Result<NeighborExchange> {
    let received = Cut::Even(data.len()).blocks(into, comm.neighbors()?.sources.len())?;
    Ok(NeighborExchange { sent: Blocks::same(data.bytes()), received })
}

unsafe fn with_neighbors<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    cuts: [Cut; 2],
) -> Result<NeighborExchange> {
    let neighbors = comm.neighbors()?;
    let sent = cuts[0].blocks(data, neighbors.destinations.len())?;
    Ok(NeighborExchange { sent, received: cuts[1].blocks(into, neighbors.sources.len())? })
}

pub unsafe fn neighbor_alltoall<T: Data>(comm: &Comm, data: Items<T>, into: Items<T>) -> Result<NeighborExchange> {
    let neighbors = comm.neighbors()?;
    let cut = |items: Items<T>, parts: &[i32]| Cut::Even(items.len().div_ceil(parts.len().max(1)));
    with_neighbors(comm, data, into, [cut(data, &neighbors.destinations), cut(into, &neighbors.sources)])
}

pub unsafe fn neighbor_alltoallv<T: Data>(
    comm: &Comm,
    data: Items<T>,
    into: Items<T>,
    sent: &[usize],
    received: &[usize],
) -> Result<NeighborExchange> {
    with_neighbors(comm, data, into, [Cut::By(sent), Cut::By(received)])
}
