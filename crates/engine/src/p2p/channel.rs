//! A channel: one context in which a process sends to and receives from a group. This is the protocol's public face.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use volley_datatype::Buffer;
use volley_params::Event;
use volley_transport::Pace;

use super::link::Letter;
use super::mailroom::Address;
use super::messaging::LONGEST_WHOLE;
use super::queue::Key;
use super::wire::Envelope;
use crate::comm::Traffic;
use crate::directory::Routes;
use crate::hangs::Clue;
use crate::request::{NO_SLOT, Stage};
use crate::{Context, Engine, Error, ErrorClass, Group, PROC_NULL, Pending, Request, Result, Status};

/// When a send ends. A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// When the data has left the buffer.
    Standard,
    /// When a receive has matched it, too.
    Synchronous,
    /// Like `Standard`, but what cannot leave at once is copied, so the buffer is free when the call returns.
    Copied,
}

/// A message that a matched probe has set aside, in 28 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Message(Request);

impl Message {
    /// What a matched probe of [`PROC_NULL`] finds.
    pub const FROM_NOBODY: Message = Message(Request::DONE);

    pub const fn bits(self) -> u32 {
        self.0.bits()
    }

    /// Any bits will do: each use of a message checks it.
    pub const fn from_bits(bits: u32) -> Self {
        Message(Request::from_bits(bits))
    }
}

/// Ranks given to a channel are ranks of its peer group, [`PROC_NULL`] or, for a source, `ANY_SOURCE`.
/// Tags are not negative, but for `ANY_TAG`. Operations in flight outlive their channel.
pub struct Channel {
    engine: Arc<Engine>,
    pub(super) address: Address,
    envelope: Envelope,
    peers: Group,
    routes: Routes,
    owner: AtomicU32,
    /// Whether its messages count as the library's own.
    is_internal: AtomicBool,
}

impl Channel {
    /// Messages go to ranks of `peers`, and name `own_rank` as their source. Channels of one context share its queues.
    pub fn open(engine: Arc<Engine>, context: Context, own_rank: i32, peers: Group) -> Self {
        let mut state = engine.state.lock();
        let mailroom = &mut state.messaging.mailroom;
        let address = mailroom.address(context);
        mailroom.at(address.index).channels += 1;
        drop(state);
        let envelope = Envelope { context, source: own_rank, slot: NO_SLOT };
        let (owner, is_internal) = (AtomicU32::new(0), AtomicBool::new(context != context.with(Traffic::Program)));
        Channel { routes: engine.directory.routes(&peers), engine, address, envelope, peers, owner, is_internal }
    }

    #[inline(always)]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    #[inline(always)]
    pub fn peers(&self) -> &Group {
        &self.peers
    }

    /// Sets the label that the errors of this channel's requests carry.
    pub fn set_owner(&self, owner: u32) {
        self.owner.store(owner, Relaxed);
    }

    #[inline(always)]
    pub fn owner(&self) -> u32 {
        self.owner.load(Relaxed)
    }

    pub(crate) fn make_internal(&self) {
        self.is_internal.store(true, Relaxed);
    }

    #[inline(always)]
    fn start_send(&self, data: &Buffer, dest: i32, tag: i32, mode: Mode, pace: Pace) -> Result<Request> {
        if dest == PROC_NULL {
            return Ok(Request::DONE);
        }
        let peer = self.routes.peer(dest as u32);
        let messaging = &mut self.engine.state.lock().messaging;
        let synchronous = mode == Mode::Synchronous;
        let request = if !synchronous && messaging.try_send(peer, (self.address, &self.envelope), tag, data, pace) {
            Request::DONE
        } else {
            let letter = Letter { address: self.address, envelope: self.envelope, dest, tag, synchronous, pace };
            messaging.start_send(peer, letter, data, mode == Mode::Copied)?
        };
        // The message is on its way by now, so counting it adds nothing to its latency.
        self.engine.count_send(peer, data.len(), || self.is_internal.load(Relaxed));
        Ok(request)
    }

    /// Starts a send.
    #[inline(always)]
    pub fn isend(&self, data: &Buffer, dest: i32, tag: i32, mode: Mode) -> Result<Request> {
        Ok(self.engine.overlap(self.isend_awaited(data, dest, tag, mode)?, data.len()))
    }

    /// Starts a send for a caller that is about to wait for it.
    #[inline(always)]
    pub fn isend_awaited(&self, data: &Buffer, dest: i32, tag: i32, mode: Mode) -> Result<Request> {
        self.start_send(data, dest, tag, mode, Pace::Burst)
    }

    /// Sends, and blocks until the send has ended.
    #[inline(always)]
    pub fn send(&self, data: &Buffer, dest: i32, tag: i32, mode: Mode) -> Result<()> {
        match self.start_send(data, dest, tag, mode, Pace::Alone)? {
            Request::DONE => Ok(()),
            request => self.engine.wait_with(request, |_| ()),
        }
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn irecv(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Request> {
        Ok(self.engine.overlap(self.post(buffer, source, tag)?, buffer.len()))
    }

    #[inline(always)]
    fn post(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Request> {
        if source == PROC_NULL {
            return self.engine.receive_from_nobody();
        }
        self.engine.state.lock().messaging.post(self.address.index, Key::new(source, tag), buffer, self.owner())
    }

    /// Receives, and blocks until the message is there. A truncated receive reports its status and then fails.
    #[inline(always)]
    pub fn recv(&self, buffer: &Buffer, source: i32, tag: i32, report: impl FnOnce(&Status)) -> Result<()> {
        if source >= 0 {
            let peer = self.routes.peer(source as u32);
            let mut state = self.engine.state.lock();
            let spins = self.engine.spins_under_lock();
            if state.tasks.is_empty()
                && let Some((tag, bytes)) =
                    state.messaging.receive_directly(peer, self.address, tag, (buffer, 0), spins)
            {
                report(&Status { source, tag, bytes, cancelled: false });
                return Ok(());
            }
        }
        self.engine.wait_with(self.post_out_of_line(buffer, source, tag)?, report)
    }

    #[inline(never)]
    fn post_out_of_line(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Request> {
        self.post(buffer, source, tag)
    }

    /// Starts a standard send that a future can await.
    pub fn sending(&self, data: &Buffer, dest: i32, tag: i32) -> Result<Pending<'_>> {
        Ok(Pending::new(&self.engine, self.start_send(data, dest, tag, Mode::Standard, Pace::Alone)?))
    }

    /// Like [`sending`](Self::sending), for a rank that receives at the same time.
    pub fn trading(&self, data: &Buffer, dest: i32, tag: i32) -> Result<Pending<'_>> {
        let pace = if data.len() > LONGEST_WHOLE { Pace::Burst } else { Pace::Alone };
        Ok(Pending::new(&self.engine, self.start_send(data, dest, tag, Mode::Standard, pace)?))
    }

    /// Receives a short message that fills the buffer exactly, if it is the next to arrive and has done so.
    pub(crate) fn receive_whole(&self, buffer: &Buffer, source: i32, tag: i32) -> bool {
        let (peer, messaging) = (self.routes.peer(source as u32), &mut self.engine.state.lock().messaging);
        messaging.receive_directly(peer, self.address, tag, (buffer, buffer.len()), 0).is_some()
    }

    /// Starts a receive that a future can await.
    pub fn receiving(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Pending<'_>> {
        Ok(Pending::new(&self.engine, self.post(buffer, source, tag)?))
    }

    /// The status of the message that a receive would match now. Makes no progress.
    pub fn peek(&self, source: i32, tag: i32) -> Option<Status> {
        self.look(source, tag, false).map(|(_, status)| status)
    }

    /// Like [`peek`](Self::peek), but sets the message aside for [`Engine::imrecv`].
    pub fn claim(&self, source: i32, tag: i32) -> Option<(Message, Status)> {
        self.look(source, tag, true)
    }

    fn look(&self, source: i32, tag: i32, claim: bool) -> Option<(Message, Status)> {
        if source == PROC_NULL {
            return Some((Message::FROM_NOBODY, Status::FROM_NOBODY));
        }
        let protocol = &mut self.engine.state.lock().messaging.protocol;
        let unexpected = &mut protocol.mailroom.at(self.address.index).unexpected;
        let Some(position) = unexpected.find_message(Key::new(source, tag)) else {
            self.engine.note(move || Clue::Message { context: self.envelope.context, source, tag });
            return None;
        };
        let index = unexpected.slot_at(position);
        let slot = &mut protocol.requests[index];
        if claim {
            unexpected.remove(position);
            (slot.stage, slot.owner) = (Stage::Probed, self.owner());
        }
        let status = slot.status;
        if claim {
            protocol.raise(Event::Matched, index);
        }
        Some((Message(protocol.requests.name(index)), status))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let mailroom = &mut self.engine.state.lock().messaging.mailroom;
        mailroom.at(self.address.index).channels -= 1;
        mailroom.tidy(self.address.index);
    }
}

impl Engine {
    /// Starts to receive a message that [`Channel::claim`] has set aside.
    pub fn imrecv(&self, buffer: &Buffer, message: Message) -> Result<Request> {
        if message == Message::FROM_NOBODY {
            return self.receive_from_nobody();
        }
        let messaging = &mut self.state.lock().messaging;
        match messaging.requests.find(message.0) {
            Ok(index) if messaging.requests[index].stage == Stage::Probed => Ok(messaging.adopt(index, buffer)),
            _ => Err(Error::new(ErrorClass::Request, "the message has already been received, or never existed")
                .with_cure("receive each message of MPI_Mprobe or MPI_Improbe once")),
        }
    }

    #[inline(never)]
    fn receive_from_nobody(&self) -> Result<Request> {
        let request = self.open_request(0)?;
        self.complete(request, Ok(Status::FROM_NOBODY))?;
        Ok(request)
    }
}
