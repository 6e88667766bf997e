//! Receives, probes and matched probes.

use volley_datatype::Buffer;
use volley_engine::Message;

use crate::handle::HandleKind;
use crate::prelude::*;

#[inline(always)]
pub fn recv(buf: Buffer, source: Source, tag: RecvTag, comm: &Comm, launch: Launch) -> Result {
    match launch {
        Launch::Blocking { status } => Ok(comm.inner.recv(
            &buf,
            source.0,
            tag.0,
            #[inline(always)]
            |found| status.set((*found).into()),
        )?),
        Launch::Nonblocking { request } => request.transient(comm.inner.irecv(&buf, source.0, tag.0)?),
        Launch::Persistent { request, .. } => {
            let inner = comm.inner.clone();
            request.persistent(comm.handle, move || Ok(inner.irecv(&buf, source.0, tag.0)?))
        }
    }
}
pub use self::{recv as irecv, recv as recv_init};

pub fn probe(source: Source, tag: RecvTag, comm: &Comm, status: StatusRef) -> Result {
    // Another thread may free the communicator while this one waits.
    let channel = comm.inner.clone();
    status.set(runtime::engine().wait_until(|| channel.peek(source.0, tag.0)).into());
    Ok(())
}

pub fn iprobe(source: Source, tag: RecvTag, comm: &Comm, flag: Out<bool>, status: StatusRef) -> Result {
    let found = look_twice(|| comm.inner.peek(source.0, tag.0));
    flag.set(found.inspect(|&found| status.set(found.into())).is_some())
}

pub fn mprobe(source: Source, tag: RecvTag, comm: &Comm, message: Out<Handle>, status: StatusRef) -> Result {
    let channel = comm.inner.clone();
    give(runtime::engine().wait_until(|| channel.claim(source.0, tag.0)), message, status)
}

pub fn improbe(
    source: Source,
    tag: RecvTag,
    comm: &Comm,
    flag: Out<bool>,
    message: Out<Handle>,
    status: StatusRef,
) -> Result {
    let found = look_twice(|| comm.inner.claim(source.0, tag.0));
    flag.set(found.is_some())?;
    found.map_or_else(|| message.set(consts::MESSAGE_NULL), |found| give(found, message, status))
}

/// Looks, and if there is nothing, makes progress and looks at what that has brought.
#[inline(always)]
pub(super) fn look_twice<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    look().or_else(|| runtime::engine().progress_for_test().then(look).flatten())
}

fn give((found, about): (Message, volley_engine::Status), message: Out<Handle>, status: StatusRef) -> Result {
    status.set(about.into());
    message.set(match found {
        Message::FROM_NOBODY => consts::MESSAGE_NO_PROC,
        _ => Handle::pack(HandleKind::Message, found.bits()),
    })
}

pub fn mrecv(buf: Buffer, message: InOut<Handle>, launch: Launch) -> Result {
    let found = match message.get()? {
        consts::MESSAGE_NO_PROC => Message::FROM_NOBODY,
        handle if let Some(bits) = handle.payload(HandleKind::Message) => Message::from_bits(bits),
        handle => return Err(handle.invalid(HandleKind::Message, "message")),
    };
    let started = runtime::engine().imrecv(&buf, found)?;
    message.set(consts::MESSAGE_NULL)?;
    launch.finish(started)
}
pub use self::mrecv as imrecv;
