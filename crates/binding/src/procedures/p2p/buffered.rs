//! Buffered sends, and the buffers that they use.

use volley_datatype::Buffer;
use volley_engine::Runner;

use crate::prelude::*;

static PROCESS_BUFFER: SendBufferSlot = SendBufferSlot::new();

pub fn bsend(buf: Buffer, dest: Dest, tag: Tag, comm: &Comm, launch: Launch) -> Result {
    if let Launch::Persistent { request, .. } = launch {
        let comm = comm.handle.share::<Comm>()?;
        return request.persistent(comm.handle, move || send_buffered(&buf, dest, tag, &comm));
    }
    launch.finish(send_buffered(&buf, dest, tag, comm)?)
}
pub use self::{bsend as bsend_init, bsend as ibsend};

/// Uses the communicator's buffer, or else its session's, or else the process's.
fn send_buffered(buf: &Buffer, Dest(dest): Dest, Tag(tag): Tag, comm: &Comm) -> Result<volley_engine::Request> {
    if dest != consts::PROC_NULL {
        let of_session = || comm.session.as_ref()?.send_buffer.get();
        let buffer = comm.send_buffer.get().or_else(of_session).or_else(|| PROCESS_BUFFER.get());
        let buffer = buffer.ok_or_else(|| {
            error!(ERR_BUFFER, "no buffer is attached for buffered sends";
                "call MPI_Buffer_attach first, with MPI_BUFFER_AUTOMATIC if you do not know the size")
        })?;
        buffer.send(&comm.inner, buf, dest, tag)?;
    }
    Ok(volley_engine::Request::DONE)
}

pub fn buffer_attach(buffer: Address, size: Later<usize>) -> Result {
    attach(&PROCESS_BUFFER, buffer, size)
}

pub fn buffer_detach(form: Form, buffer_addr: Out<Pointer>, size: Out<usize>) -> Result {
    detach(&PROCESS_BUFFER, form, buffer_addr, size)
}

pub fn buffer_flush(launch: Launch) -> Result {
    flush(&PROCESS_BUFFER, launch)
}
pub use self::buffer_flush as buffer_iflush;

pub fn comm_attach_buffer(comm: &Comm, buffer: Address, size: Later<usize>) -> Result {
    attach(&comm.send_buffer, buffer, size)
}

pub fn comm_detach_buffer(comm: &Comm, form: Form, buffer_addr: Out<Pointer>, size: Out<usize>) -> Result {
    detach(&comm.send_buffer, form, buffer_addr, size)
}

pub fn comm_flush_buffer(comm: &Comm, launch: Launch) -> Result {
    flush(&comm.send_buffer, launch)
}
pub use self::comm_flush_buffer as comm_iflush_buffer;

pub fn session_attach_buffer(session: &Session, buffer: Address, size: Later<usize>) -> Result {
    attach(&session.send_buffer, buffer, size)
}

pub fn session_detach_buffer(session: &Session, form: Form, buffer_addr: Out<Pointer>, size: Out<usize>) -> Result {
    detach(&session.send_buffer, form, buffer_addr, size)
}

pub fn session_flush_buffer(session: &Session, launch: Launch) -> Result {
    flush(&session.send_buffer, launch)
}
pub use self::session_flush_buffer as session_iflush_buffer;

fn attach(slot: &SendBufferSlot, buffer: Address, size: Later<usize>) -> Result {
    let capacity = (!buffer.is_automatic()).then(|| size.get()).transpose()?;
    if capacity > Some(0) {
        buffer.refuse_sentinels()?;
        ensure!(!buffer.pointer().is_null(), ERR_BUFFER, "buffer is a null pointer";
            "pass the address of the memory, or MPI_BUFFER_AUTOMATIC");
    }
    slot.attach(Pointer(buffer.pointer().cast()), capacity)
}

/// Without a buffer the result is a null pointer, so that a library can put the program's buffer aside blindly.
fn detach(slot: &SendBufferSlot, form: Form, buffer_addr: Out<Pointer>, size: Out<usize>) -> Result {
    let (address, bytes) = slot.detach().unwrap_or((Pointer(std::ptr::null_mut()), 0));
    buffer_addr
        .set(Pointer(address.0.map_addr(|word| form.abi().export_address(Kind::Buffer, word as Word) as usize)))?;
    size.set_or_undefined(bytes)
}

fn flush(slot: &SendBufferSlot, launch: Launch) -> Result {
    let flush = slot.flush();
    launch.finish(runtime::engine().spawn(0, Runner::AnyThread, async {
        flush.await;
        Ok(volley_engine::Status::EMPTY)
    })?)
}
