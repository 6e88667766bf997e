//! Partitioned communication.

use volley_datatype::Buffer;
use volley_engine::p2p::partitioned::{PartitionedReceive, PartitionedSend};

use crate::prelude::*;

pub fn psend_init(
    buf: Address,
    partitions: usize,
    count: usize,
    datatype: &'static Datatype,
    dest: Dest,
    tag: Tag,
    comm: &Comm,
    _info: Option<&Info>,
    request: Out<Handle>,
) -> Result {
    let send = PartitionedSend::new(&comm.inner, whole(buf, partitions, count, datatype)?, partitions, dest.0, tag.0)?;
    request.create(Request::new(comm.handle, Role::PartitionedSend(send), None))
}

pub fn precv_init(
    buf: Address,
    partitions: usize,
    count: usize,
    datatype: &'static Datatype,
    source: Source,
    tag: Tag,
    comm: &Comm,
    _info: Option<&Info>,
    request: Out<Handle>,
) -> Result {
    ensure!(source.0 != consts::ANY_SOURCE, ERR_RANK, "a partitioned receive cannot use MPI_ANY_SOURCE"; "name the sender");
    let buffer = whole(buf, partitions, count, datatype)?;
    let receive = PartitionedReceive::new(&comm.inner, buffer, partitions, source.0, tag.0)?;
    request.create(Request::new(comm.handle, Role::PartitionedReceive(receive), None))
}

fn whole(buf: Address, partitions: usize, count: usize, datatype: &'static Datatype) -> Result<Buffer> {
    let total = partitions.checked_mul(count);
    let total =
        total.ok_or_else(|| error!(ERR_COUNT, "{partitions} partitions of {count} items do not fit in memory"))?;
    buf.items(total, datatype)?.buffer()
}

pub fn pready(partition: usize, request: &Request) -> Result {
    mark_ready(request, [partition])
}

pub fn pready_range(partition_low: usize, partition_high: usize, request: &Request) -> Result {
    mark_ready(request, partition_low..=partition_high)
}

pub fn pready_list(array_of_partitions: Vec<usize>, request: &Request) -> Result {
    mark_ready(request, array_of_partitions)
}

fn mark_ready(request: &Request, partitions: impl IntoIterator<Item = usize>) -> Result {
    let marked = match &request.role {
        Role::PartitionedSend(send) if request.active().is_some() => send.mark_ready(partitions).map_err(Error::from),
        Role::PartitionedSend(_) => Err(error!(ERR_REQUEST, "the request is not active"; "call MPI_Start first")),
        _ => Err(error!(ERR_REQUEST, "the request does not come from MPI_Psend_init")),
    };
    marked.map_err(|error| error.on(request.owner))
}

pub fn parrived(request: Option<&Request>, partition: usize, flag: Out<bool>) -> Result {
    let Some(request) = request else { return flag.set(true) };
    let arrived = match (&request.role, request.active()) {
        (Role::PartitionedReceive(_), None) => Ok(true),
        (Role::PartitionedReceive(receive), Some(round)) => receive.has_arrived(round, partition).map_err(Error::from),
        _ => Err(error!(ERR_REQUEST, "the request does not come from MPI_Precv_init")),
    };
    flag.set(arrived.map_err(|error| error.on(request.owner))?)
}
