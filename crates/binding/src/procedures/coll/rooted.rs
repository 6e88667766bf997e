//! Broadcast, gather and scatter.

use volley_datatype::Buffer;
use volley_engine::coll::{Bcast, Blocks, Gather, Scatter};

use super::{blocks, check_apart};
use crate::prelude::*;

#[inline(always)]
pub fn bcast(buffer: Later<Buffer>, root: Root, comm: &Comm, launch: Launch) -> Result {
    let data = if root == Root::Null { Buffer::EMPTY } else { buffer.get()? };
    launch.collective(comm, Bcast { data, root: root.number() })
}
pub use self::{bcast as ibcast, bcast as bcast_init};

/// Reads only the arguments that matter on this rank.
fn with_root(
    own: Later<Option<Buffer>>,
    all: impl FnOnce() -> Result<Blocks>,
    is_even: bool,
    root: Root,
    comm: &Comm,
) -> Result<Gather> {
    let own = if root.involves_own_block() { own.get()? } else { None };
    let all = root.is_this_rank(comm).then(all).transpose()?;
    match (root, &all) {
        (Root::Rank(root), Some(all)) => check_apart(comm, own.as_ref(), || all.get(root))?,
        (Root::Rank(_), None) => {
            ensure!(own.is_some(), ERR_BUFFER, "only the root may pass MPI_IN_PLACE"; "pass the address of the data");
        }
        _ => {}
    }
    Ok(Gather { own, all, root: root.number(), is_even })
}

pub fn gather(
    sendbuf: Later<Option<Buffer>>,
    recvbuf: Later<Items>,
    root: Root,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let all = || blocks::even(recvbuf.get()?, comm.peers());
    launch.collective(comm, with_root(sendbuf, all, true, root, comm)?)
}
pub use self::{gather as igather, gather as gather_init};

pub fn gatherv(
    sendbuf: Later<Option<Buffer>>,
    recvbuf: Later<Address>,
    recvcounts: Array<usize>,
    displs: Array<isize>,
    recvtype: Later<&'static Datatype>,
    root: Root,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let all = || blocks::varied(recvbuf.get()?, recvcounts, displs, recvtype.get()?, comm.peers());
    launch.collective(comm, with_root(sendbuf, all, false, root, comm)?)
}
pub use self::{gatherv as igatherv, gatherv as gatherv_init};

pub fn scatter(
    sendbuf: Later<Items>,
    recvbuf: Later<Option<Buffer>>,
    root: Root,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let all = || blocks::even(sendbuf.get()?, comm.peers());
    launch.collective(comm, Scatter(with_root(recvbuf, all, true, root, comm)?))
}
pub use self::{scatter as iscatter, scatter as scatter_init};

pub fn scatterv(
    sendbuf: Later<Address>,
    sendcounts: Array<usize>,
    displs: Array<isize>,
    sendtype: Later<&'static Datatype>,
    recvbuf: Later<Option<Buffer>>,
    root: Root,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let all = || blocks::varied(sendbuf.get()?, sendcounts, displs, sendtype.get()?, comm.peers());
    launch.collective(comm, Scatter(with_root(recvbuf, all, false, root, comm)?))
}
pub use self::{scatterv as iscatterv, scatterv as scatterv_init};
