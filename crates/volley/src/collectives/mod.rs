//! Operations that all ranks of a communicator call.

mod forms;
mod plan;

use forms::collectives;
use volley_engine::coll::Barrier;

use crate::landing::Landing;
use crate::op::Op;
use crate::request::Started;
use crate::runtime::timer;
use crate::{Borrowed, Buffer, BufferMut, Comm, Contiguous, Data, Owned, Request, Result, Scope, ScopedRequest};

impl Comm {
    /// Returns once every rank has called it.
    #[inline]
    pub fn barrier(&mut self) -> Result<()> {
        let _timer = timer("Comm::barrier");
        Ok(self.for_collectives()?.perform(&Barrier)?)
    }

    /// Starts [`barrier`](Self::barrier).
    pub fn ibarrier(&mut self) -> Result<Request<()>> {
        let _timer = timer("ibarrier");
        let comm = self.for_collectives()?;
        // SAFETY: there are no buffers.
        unsafe { Started::new((), |()| forms::start(comm, Barrier, Landing::NOWHERE)) }.map(Request::new)
    }
}

collectives! {
    /// Copies the root's buffer to that of every other rank.
    bcast, ibcast(mut buffer: B, root: usize);

    /// Collects equal parts on the root, in rank order. On the other ranks `into` is ignored, and may be empty.
    ///
    /// ```
    /// volley::run(|world| {
    ///     let mut ranks = vec![0; if world.rank() == 0 { world.size() } else { 0 }];
    ///     world.gather(&world.rank(), &mut ranks, 0)?;
    ///     assert!(ranks.iter().copied().eq(0..ranks.len()));
    ///     Ok(())
    /// })
    /// ```
    gather, igather(&data: S, mut into: R + Contiguous, root: usize);

    /// Like [`gather`](Self::gather), with `counts[r]` items from rank `r`. Only the root needs the counts.
    gatherv, igatherv(&data: S, mut into: R + Contiguous, counts: &[usize], root: usize);

    /// Deals the root's data out in equal parts. On the other ranks `data` is ignored, and may be empty.
    scatter, iscatter(&data: S + Contiguous, mut into: R, root: usize);

    /// Like [`scatter`](Self::scatter), with `counts[r]` items for rank `r`. Only the root needs the counts.
    scatterv, iscatterv(&data: S + Contiguous, mut into: R, counts: &[usize], root: usize);

    /// Collects equal parts on every rank, in rank order.
    allgather, iallgather(&data: S, mut into: R + Contiguous);

    /// Like [`allgather`](Self::allgather), with `counts[r]` items from rank `r`.
    ///
    /// ```
    /// volley::run(|world| {
    ///     let (own, mut counts) = (vec!['x'; world.rank() + 1], vec![0; world.size()]);
    ///     world.allgather(&own.len(), &mut counts)?;
    ///     let mut all = vec![' '; counts.iter().sum()];
    ///     world.allgatherv(&own, &mut all, &counts)?;
    ///     assert!(all.iter().all(|&letter| letter == 'x'));
    ///     Ok(())
    /// })
    /// ```
    allgatherv, iallgatherv(&data: S, mut into: R + Contiguous, counts: &[usize]);

    /// Sends one of `data`'s equal parts to each rank, and receives one from each.
    alltoall, ialltoall(&data: S + Contiguous, mut into: R + Contiguous);

    /// Like [`alltoall`](Self::alltoall), with `sent[r]` items for rank `r`, and `received[r]` from it.
    alltoallv, ialltoallv(&data: S + Contiguous, mut into: R + Contiguous, sent: &[usize], received: &[usize]);

    /// Combines the ranks' data item by item, on the root. On the other ranks `into` is ignored, and may be empty.
    reduce, ireduce(&data: S, mut into: R, op: impl Op<T>, root: usize);

    /// Combines the ranks' data item by item. Every rank gets the same bits.
    allreduce, iallreduce(&data: S, mut into: R, op: impl Op<T>);

    /// Like [`allreduce`](Self::allreduce), but the result replaces the data.
    allreduce_in_place, iallreduce_in_place(mut buffer: B, op: impl Op<T>);

    /// Combines the ranks' data item by item, and deals the result out in equal parts.
    reduce_scatter, ireduce_scatter(&data: S, mut into: R, op: impl Op<T>);

    /// Like [`reduce_scatter`](Self::reduce_scatter), with `counts[r]` items for rank `r`.
    reduce_scatterv, ireduce_scatterv(&data: S, mut into: R, counts: &[usize], op: impl Op<T>);

    /// Combines the data of the ranks up to this one.
    scan, iscan(&data: S, mut into: R, op: impl Op<T>);

    /// Combines the data of the ranks before this one. On rank 0, `into` stays as it is.
    exscan, iexscan(&data: S, mut into: R, op: impl Op<T>);

    /// Sends `data` to each neighbour in the topology, and receives an equal part from each. Where a grid has no
    /// neighbour, its part stays as it is.
    neighbor_allgather, ineighbor_allgather(&data: S, mut into: R + Contiguous);

    /// Like [`neighbor_allgather`](Self::neighbor_allgather), but each neighbour gets its own part of `data`.
    neighbor_alltoall, ineighbor_alltoall(&data: S + Contiguous, mut into: R + Contiguous);

    /// Like [`neighbor_alltoall`](Self::neighbor_alltoall), with a count for each destination and for each source.
    neighbor_alltoallv, ineighbor_alltoallv(
        &data: S + Contiguous, mut into: R + Contiguous, sent: &[usize], received: &[usize]
    );
}
