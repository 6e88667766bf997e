//! Collectives among the neighbours of a topology.

use volley_datatype::Buffer;
use volley_engine::coll::{Blocks, NeighborExchange};

use super::blocks;
use crate::prelude::*;

/// `sent` and `received` are told how many blocks there are.
fn exchange(
    sent: impl FnOnce(u32) -> Result<Blocks>,
    received: impl FnOnce(u32) -> Result<Blocks>,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let neighbors = comm.inner.neighbors().ok_or_else(|| {
        error!(ERR_TOPOLOGY, "the communicator has no topology";
            "pass one from MPI_Cart_create, MPI_Graph_create or MPI_Dist_graph_create")
    })?;
    let (sent, received) = (sent(neighbors.destinations.len() as u32)?, received(neighbors.sources.len() as u32)?);
    launch.collective(comm, NeighborExchange { sent, received })
}

/// A rank without neighbours on one side need have no buffer for it.
fn even(buffer: Later<Items>, count: u32) -> Result<Blocks> {
    if count == 0 { Ok(Blocks::same(Buffer::EMPTY)) } else { blocks::even(buffer.get()?, count) }
}

fn same(buffer: Later<Buffer>, count: u32) -> Result<Blocks> {
    Ok(Blocks::same(if count == 0 { Buffer::EMPTY } else { buffer.get()? }))
}

pub fn neighbor_allgather(sendbuf: Later<Buffer>, recvbuf: Later<Items>, comm: &Comm, launch: Launch) -> Result {
    exchange(|count| same(sendbuf, count), |count| even(recvbuf, count), comm, launch)
}
pub use self::{neighbor_allgather as ineighbor_allgather, neighbor_allgather as neighbor_allgather_init};

pub fn neighbor_allgatherv(
    sendbuf: Later<Buffer>,
    recvbuf: Address,
    recvcounts: Array<usize>,
    displs: Array<isize>,
    recvtype: &'static Datatype,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let received = |count| blocks::varied(recvbuf, recvcounts, displs, recvtype, count);
    exchange(|count| same(sendbuf, count), received, comm, launch)
}
pub use self::{neighbor_allgatherv as ineighbor_allgatherv, neighbor_allgatherv as neighbor_allgatherv_init};

pub fn neighbor_alltoall(sendbuf: Later<Items>, recvbuf: Later<Items>, comm: &Comm, launch: Launch) -> Result {
    exchange(|count| even(sendbuf, count), |count| even(recvbuf, count), comm, launch)
}
pub use self::{neighbor_alltoall as ineighbor_alltoall, neighbor_alltoall as neighbor_alltoall_init};

pub fn neighbor_alltoallv(
    sendbuf: Address,
    sendcounts: Array<usize>,
    sdispls: Array<isize>,
    sendtype: &'static Datatype,
    recvbuf: Address,
    recvcounts: Array<usize>,
    rdispls: Array<isize>,
    recvtype: &'static Datatype,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let sent = |count| blocks::varied(sendbuf, sendcounts, sdispls, sendtype, count);
    exchange(sent, |count| blocks::varied(recvbuf, recvcounts, rdispls, recvtype, count), comm, launch)
}
pub use self::{neighbor_alltoallv as ineighbor_alltoallv, neighbor_alltoallv as neighbor_alltoallv_init};

pub fn neighbor_alltoallw(
    sendbuf: Address,
    sendcounts: Array<usize>,
    sdispls: Array<isize>,
    sendtypes: Array<&'static Datatype>,
    recvbuf: Address,
    recvcounts: Array<usize>,
    rdispls: Array<isize>,
    recvtypes: Array<&'static Datatype>,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let sent = |count| blocks::mixed(sendbuf, sendcounts, sdispls, sendtypes, count);
    exchange(sent, |count| blocks::mixed(recvbuf, recvcounts, rdispls, recvtypes, count), comm, launch)
}
pub use self::{neighbor_alltoallw as ineighbor_alltoallw, neighbor_alltoallw as neighbor_alltoallw_init};
