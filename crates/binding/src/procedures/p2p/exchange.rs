//! A send and a receive in one call.

use volley_datatype::Buffer;
use volley_engine::{Mode, Pending};

use crate::prelude::*;

pub fn sendrecv(
    sendbuf: Buffer,
    dest: Dest,
    sendtag: Tag,
    recvbuf: Buffer,
    source: Source,
    recvtag: RecvTag,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let sent = comm.inner.isend_awaited(&sendbuf, dest.0, sendtag.0, Mode::Standard)?;
    receive_beside(sent, &recvbuf, source, recvtag, comm, launch)
}
pub use self::sendrecv as isendrecv;

pub fn sendrecv_replace(
    buf: Buffer,
    dest: Dest,
    sendtag: Tag,
    source: Source,
    recvtag: RecvTag,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let sent = comm.inner.isend_awaited(&buf, dest.0, sendtag.0, Mode::Copied)?;
    receive_beside(sent, &buf, source, recvtag, comm, launch)
}
pub use self::sendrecv_replace as isendrecv_replace;

/// The receive, which ends only once the send has ended too.
fn receive_beside(
    sent: volley_engine::Request,
    buf: &Buffer,
    source: Source,
    tag: RecvTag,
    comm: &Comm,
    launch: Launch,
) -> Result {
    let engine = runtime::engine();
    if let Launch::Blocking { status } = launch {
        let received = comm.inner.recv(buf, source.0, tag.0, |found| status.set((*found).into()));
        engine.wait_with(sent, |_| ())?;
        return Ok(received?);
    }
    let received = comm.inner.irecv(buf, source.0, tag.0).inspect_err(|_| drop(Pending::new(engine, sent)))?;
    launch.finish(engine.join(comm.handle.bits(), sent, received)?)
}
