//! Barrier, allgather and all-to-all.

use volley_datatype::Buffer;
use volley_engine::coll::{Allgather, Alltoall, Barrier, Blocks};

use super::{blocks, check_apart};
use crate::prelude::*;

#[inline(always)]
pub fn barrier(comm: &Comm, launch: Launch) -> Result {
    launch.collective(comm, Barrier)
}
pub use self::{barrier as ibarrier, barrier as barrier_init};

fn gather_on_all(own: Option<Buffer>, all: Blocks, is_even: bool, comm: &Comm, launch: Launch) -> Result {
    check_apart(comm, own.as_ref(), || all.get(comm.inner.rank()))?;
    launch.collective(comm, Allgather { own, all, is_even })
}

pub fn allgather(sendbuf: Option<Buffer>, recvbuf: Items, comm: &Comm, launch: Launch) -> Result {
    gather_on_all(sendbuf, blocks::even(recvbuf, comm.peers())?, true, comm, launch)
}
pub use self::{allgather as iallgather, allgather as allgather_init};

pub fn allgatherv(
    sendbuf: Option<Buffer>,
    recvbuf: Address,
    recvcounts: Array<usize>,
    displs: Array<isize>,
    recvtype: &'static Datatype,
    comm: &Comm,
    launch: Launch,
) -> Result {
    gather_on_all(sendbuf, blocks::varied(recvbuf, recvcounts, displs, recvtype, comm.peers())?, false, comm, launch)
}
pub use self::{allgatherv as iallgatherv, allgatherv as allgatherv_init};

fn transpose(sent: Option<Blocks>, received: Blocks, is_even: bool, comm: &Comm, launch: Launch) -> Result {
    let own = if comm.is_inter() { 0 } else { comm.inner.rank() };
    check_apart(comm, sent.as_ref().map(|sent| sent.get(own)).as_ref(), || received.get(own))?;
    launch.collective(comm, Alltoall { sent, received, is_even })
}

pub fn alltoall(sendbuf: Option<Items>, recvbuf: Items, comm: &Comm, launch: Launch) -> Result {
    let sent = sendbuf.map(|block| blocks::even(block, comm.peers())).transpose()?;
    transpose(sent, blocks::even(recvbuf, comm.peers())?, true, comm, launch)
}
pub use self::{alltoall as ialltoall, alltoall as alltoall_init};

pub fn alltoallv(
    sendbuf: Option<Address>,
    sendcounts: Array<usize>,
    sdispls: Array<isize>,
    sendtype: Later<&'static Datatype>,
    recvbuf: Address,
    recvcounts: Array<usize>,
    rdispls: Array<isize>,
    recvtype: &'static Datatype,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let sent = sendbuf.map(|buffer| blocks::varied(buffer, sendcounts, sdispls, sendtype.get()?, comm.peers()));
    let received = blocks::varied(recvbuf, recvcounts, rdispls, recvtype, comm.peers())?;
    transpose(sent.transpose()?, received, false, comm, launch)
}
pub use self::{alltoallv as ialltoallv, alltoallv as alltoallv_init};

pub fn alltoallw(
    sendbuf: Option<Address>,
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
    let sent = sendbuf.map(|buffer| blocks::mixed(buffer, sendcounts, sdispls, sendtypes, comm.peers()));
    let received = blocks::mixed(recvbuf, recvcounts, rdispls, recvtypes, comm.peers())?;
    transpose(sent.transpose()?, received, false, comm, launch)
}
pub use self::{alltoallw as ialltoallw, alltoallw as alltoallw_init};
