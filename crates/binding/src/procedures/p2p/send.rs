//! Standard, ready and synchronous sends. A ready send is a standard one.

use volley_datatype::Buffer;
use volley_engine::Mode;

use crate::prelude::*;

#[inline(always)]
pub fn send(buf: Buffer, dest: Dest, tag: Tag, comm: &Comm, launch: Launch) -> Result {
    send_in(Mode::Standard, buf, dest, tag, comm, launch)
}
pub use self::{send as isend, send as send_init};

pub fn rsend(buf: Buffer, dest: Dest, tag: Tag, comm: &Comm, launch: Launch) -> Result {
    send_in(Mode::Standard, buf, dest, tag, comm, launch)
}
pub use self::{rsend as irsend, rsend as rsend_init};

pub fn ssend(buf: Buffer, dest: Dest, tag: Tag, comm: &Comm, launch: Launch) -> Result {
    send_in(Mode::Synchronous, buf, dest, tag, comm, launch)
}
pub use self::{ssend as issend, ssend as ssend_init};

#[inline(always)]
fn send_in(mode: Mode, buf: Buffer, Dest(dest): Dest, Tag(tag): Tag, comm: &Comm, launch: Launch) -> Result {
    match launch {
        Launch::Blocking { .. } => Ok(comm.inner.send(&buf, dest, tag, mode)?),
        Launch::Nonblocking { request } => request.transient(comm.inner.isend(&buf, dest, tag, mode)?),
        Launch::Persistent { request, .. } => {
            let inner = comm.inner.clone();
            request.persistent(comm.handle, move || Ok(inner.isend(&buf, dest, tag, mode)?))
        }
    }
}
