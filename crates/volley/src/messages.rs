//! Messages from one rank to another.

use volley_engine::{Mode, Status as Envelope};

use crate::buffer::Items;
use crate::landing::Landing;
use crate::peer::sealed::{Rank, Tag};
use crate::request::{Kind, Started, Ticket};
use crate::runtime::{engine, timer};
use crate::{
    Borrowed, Buffer, BufferMut, Comm, Data, Dest, Error, ErrorClass, Owned, Request, Result, Scope, ScopedRequest,
    Source, Status, TagPattern,
};

#[inline(always)]
fn receive<T: Data>(
    comm: &volley_engine::Comm,
    into: &mut (impl BufferMut<T> + ?Sized),
    source: i32,
    tag: i32,
) -> Result<Status> {
    let (into, mut envelope) = (into.items_mut(), Envelope::EMPTY);
    // SAFETY: the receive has ended when `recv` returns, and the landing checks what it wrote.
    unsafe {
        let outcome = comm.recv(&into.bytes(), source, tag, |found| envelope = *found);
        Landing::counted(into).finish(outcome.map(|()| envelope))
    }
}

impl Comm {
    #[inline(always)]
    fn address(&self, peer: impl Rank, tag: impl Tag) -> Result<(&volley_engine::Comm, i32, i32)> {
        let comm = self.for_messages()?;
        Ok((comm, peer.among(comm.size())?, tag.number()?))
    }

    /// Sends a buffer, and returns when it may be changed. Up to 64 KiB, that does not wait for the receiver.
    ///
    /// ```
    /// use volley::Any;
    ///
    /// volley::run(|world| {
    ///     world.send(&[1.5, 2.5], (world.rank() + 1) % world.size(), 7)?;
    ///     let mut room = [0.0; 10];
    ///     let status = world.recv(&mut room, Any, Any)?;
    ///     assert_eq!((status.tag, &room[..status.len]), (7, &[1.5, 2.5][..]));
    ///     Ok(())
    /// })
    /// ```
    #[inline(always)]
    pub fn send<T: Data>(&self, data: &(impl Buffer<T> + ?Sized), dest: impl Dest, tag: u32) -> Result<()> {
        let _timer = timer("Comm::send");
        self.send_in(Mode::Standard, data.items(), dest, tag)
    }

    /// Like [`send`](Self::send), but returns only once a receive has matched the message.
    pub fn ssend<T: Data>(&self, data: &(impl Buffer<T> + ?Sized), dest: impl Dest, tag: u32) -> Result<()> {
        let _timer = timer("Comm::ssend");
        self.send_in(Mode::Synchronous, data.items(), dest, tag)
    }

    #[inline(always)]
    fn send_in(&self, mode: Mode, data: Items<impl Data>, dest: impl Dest, tag: u32) -> Result<()> {
        let (comm, dest, tag) = self.address(dest, tag)?;
        // SAFETY: the send only reads, and has ended when this returns.
        Ok(comm.send(&unsafe { data.bytes() }, dest, tag, mode)?)
    }

    /// Receives a message into the start of a buffer. One that is too long for it is an error.
    #[inline(always)]
    pub fn recv<T: Data>(
        &self,
        into: &mut (impl BufferMut<T> + ?Sized),
        source: impl Source,
        tag: impl TagPattern,
    ) -> Result<Status> {
        let _timer = timer("Comm::recv");
        let (comm, source, tag) = self.address(source, tag)?;
        receive(comm, into, source, tag)
    }

    /// Receives a message of any length. No other thread can take it between its arrival and its receipt.
    pub fn recv_vec<T: Data>(&self, source: impl Source, tag: impl TagPattern) -> Result<(Vec<T>, Status)> {
        let _timer = timer("Comm::recv_vec");
        let (comm, source, tag) = self.address(source, tag)?;
        let (message, envelope) = engine().wait_until(|| comm.claim(source, tag));
        let mut vector = Vec::<T>::new();
        let len = Status::of::<T>(&envelope).and_then(|status| {
            let cause = || format!("there is no memory for a message of {} bytes", envelope.bytes);
            let room = vector.try_reserve_exact(status.len);
            room.map(|()| status.len).map_err(|_| Error::new(ErrorClass::NoMem, cause(), "send it in parts"))
        });
        // A message that cannot be kept is received too, into no room, so that its sender can go on.
        let mut into = Items::of_mut(&mut []);
        (into.start, into.span) = (vector.as_mut_ptr(), *len.as_ref().unwrap_or(&0));
        // SAFETY: the vector has room for the items. They count as its own only once all have come and are valid.
        unsafe {
            let received = engine().wait(engine().imrecv(&into.bytes(), message)?)?.into_result();
            let (len, envelope) = (len?, received?);
            let status = Landing::counted(into).finish(Ok(envelope))?;
            vector.set_len(len.min(status.len));
            Ok((vector, status))
        }
    }

    /// Sends and receives at once, so that ranks in a ring cannot block each other. Both messages have the same tag.
    #[inline]
    pub fn sendrecv<T: Data>(
        &self,
        data: &(impl Buffer<T> + ?Sized),
        dest: impl Dest,
        into: &mut (impl BufferMut<T> + ?Sized),
        source: impl Source,
        tag: u32,
    ) -> Result<Status> {
        let _timer = timer("Comm::sendrecv");
        let (comm, dest, tag) = self.address(dest, tag)?;
        let source = source.among(comm.size())?;
        // SAFETY: the send only reads, and has ended or been given up when this returns.
        let request = comm.isend_awaited(&unsafe { data.items().bytes() }, dest, tag, Mode::Standard)?;
        let sending = Ticket { request, kind: Kind::Message, landing: Landing::NOWHERE };
        let received = receive(comm, into, source, tag);
        // SAFETY: a send has no landing.
        unsafe { if received.is_ok() { sending.wait().and(received) } else { sending.give_up().and(received) } }
    }

    /// Waits for a message, and describes it as items of `T` without receiving it.
    pub fn probe<T: Data>(&self, source: impl Source, tag: impl TagPattern) -> Result<Status> {
        let _timer = timer("Comm::probe");
        let (comm, source, tag) = self.address(source, tag)?;
        Status::of::<T>(&engine().wait_until(|| comm.peek(source, tag)))
    }

    /// Like [`probe`](Self::probe), but does not wait.
    pub fn try_probe<T: Data>(&self, source: impl Source, tag: impl TagPattern) -> Result<Option<Status>> {
        let _timer = timer("Comm::try_probe");
        let (comm, source, tag) = self.address(source, tag)?;
        let found = comm.peek(source, tag).or_else(|| engine().progress_for_test().then(|| comm.peek(source, tag))?);
        found.as_ref().map(Status::of::<T>).transpose()
    }

    /// Starts a [`send`](Self::send). The request gives the buffer back.
    #[inline(always)]
    pub fn isend<T: Data, B: Owned<T>>(&self, data: B, dest: impl Dest, tag: u32) -> Result<Request<B>> {
        // SAFETY: the request keeps the buffer.
        unsafe { self.start_send(data, dest, tag) }.map(Request::new)
    }

    /// Starts a [`recv`](Self::recv). The request gives the buffer back, with the length that it had.
    #[inline(always)]
    pub fn irecv<T: Data, B: Owned<T> + BufferMut<T>>(
        &self,
        into: B,
        source: impl Source,
        tag: impl TagPattern,
    ) -> Result<Request<(B, Status)>> {
        // SAFETY: the request keeps the buffer.
        unsafe { self.start_recv(into, source, tag) }.map(Request::new)
    }

    /// # Safety
    /// As for [`Started::new`].
    #[inline(always)]
    unsafe fn start_send<T: Data, B: Buffer<T>>(&self, data: B, dest: impl Dest, tag: u32) -> Result<Started<B>> {
        let _timer = timer("isend");
        let (comm, dest, tag) = self.address(dest, tag)?;
        // SAFETY: the caller's promise. A send only reads.
        unsafe {
            Started::new(
                data,
                #[inline(always)]
                |data| {
                    let request = comm.isend(&data.items().bytes(), dest, tag, Mode::Standard)?;
                    Ok(Ticket { request, kind: Kind::Message, landing: Landing::NOWHERE })
                },
            )
        }
    }

    /// # Safety
    /// As for [`Started::new`].
    #[inline(always)]
    unsafe fn start_recv<T: Data, B: BufferMut<T>>(
        &self,
        into: B,
        source: impl Source,
        tag: impl TagPattern,
    ) -> Result<Started<(B, Status)>> {
        let _timer = timer("irecv");
        let (comm, source, tag) = self.address(source, tag)?;
        // SAFETY: the caller's promise, and the ticket has the landing.
        let started = unsafe {
            Started::new(
                (into, Status::EMPTY),
                #[inline(always)]
                |(into, _)| {
                    let into = into.items_mut();
                    let request = comm.irecv(&into.bytes(), source, tag)?;
                    Ok(Ticket { request, kind: Kind::Message, landing: Landing::counted(into) })
                },
            )
        };
        Ok(started?.reporting(|held, status| held.1 = status))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a [`Comm::send`].
    #[inline(always)]
    pub fn isend<T: Data, B: Borrowed<T> + 'scope>(
        &'scope self,
        comm: &Comm,
        data: B,
        dest: impl Dest,
        tag: u32,
    ) -> Result<ScopedRequest<'scope, B>> {
        // SAFETY: the buffer outlives the scope, which takes charge of the operation.
        Ok(self.adopt(unsafe { comm.start_send(data, dest, tag) }?))
    }

    /// Starts a [`Comm::recv`].
    #[inline(always)]
    pub fn irecv<T: Data, B: Borrowed<T> + BufferMut<T> + 'scope>(
        &'scope self,
        comm: &Comm,
        into: B,
        source: impl Source,
        tag: impl TagPattern,
    ) -> Result<ScopedRequest<'scope, (B, Status)>> {
        // SAFETY: the buffer outlives the scope, which takes charge of the operation.
        Ok(self.adopt(unsafe { comm.start_recv(into, source, tag) }?))
    }
}
