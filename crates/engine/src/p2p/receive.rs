//! The receiving side of the protocol.

use volley_datatype::Buffer;
use volley_params::Event;
use volley_transport::{Flow, Frame, Header, Peer};

use super::mailroom::Address;
use super::messaging::{Messaging, Protocol};
use super::queue::Key;
use super::wire::{self, Announcement, Envelope};
use crate::request::{NO_SLOT, Slot, Stage};
use crate::{ANY_TAG, Error, ErrorClass, Request, Result, Status};

/// Unexpected messages that occupy this much no longer fit a core's own cache.
const FLOOD: usize = 1 << 20;

impl Messaging {
    /// Starts a receive on the queues at `channel`.
    #[inline(always)]
    pub(super) fn post(&mut self, channel: u32, pattern: Key, buffer: &Buffer, owner: u32) -> Result<Request> {
        let Protocol { mailroom, requests, .. } = &mut self.protocol;
        let queues = mailroom.at(channel);
        if let Some(position) = queues.unexpected.find_message(pattern) {
            let index = queues.unexpected.remove(position);
            requests[index].owner = owner;
            self.raise(Event::Matched, index);
            return Ok(self.adopt(index, buffer));
        }
        let (index, slot) = requests.allocate(Stage::Posted)?;
        slot.lend(buffer);
        (slot.owner, slot.channel) = (owner, channel);
        queues.posted.push(pattern, index);
        Ok(requests.name(index))
    }

    /// A short cut for a blocking receive with nothing queued before it: if the next frame from `peer` is a whole
    /// message that matches and fits, it goes straight to the buffer. Returns its tag and length.
    #[inline(always)]
    pub(super) fn receive_directly(
        &mut self,
        peer: Peer,
        at: Address,
        tag: i32,
        (buffer, shortest): (&Buffer, usize),
        spins: u32,
    ) -> Option<(i32, usize)> {
        let Messaging { network, protocol } = self;
        let queues = protocol.mailroom.at(at.index);
        let is_first = queues.posted.is_empty() && queues.unexpected.is_empty();
        if !is_first
            || !protocol.links.backlogged.is_empty()
            || protocol.links.get(peer).last_arrival.serial != at.serial
        {
            return None;
        }
        let found = network.await_frame(
            peer,
            spins,
            #[inline(always)]
            |Frame { header, payload }| {
                let matches = header.kind == wire::AGAIN && (header.word as i32 == tag || tag == ANY_TAG);
                if !matches || !(shortest..=buffer.len()).contains(&payload.len()) {
                    return None;
                }
                buffer.unpack_shared(0, payload);
                Some((header.word as i32, payload.len()))
            },
        )?;
        self.count_unpolled(found.1);
        Some(found)
    }

    /// Turns a message that has left the unexpected queue into a receive.
    #[inline(never)]
    pub(super) fn adopt(&mut self, index: u32, buffer: &Buffer) -> Request {
        let slot = &mut self.protocol.requests[index];
        slot.lend(buffer);
        slot.fit_to_buffer();
        buffer.unpack(0, &slot.copy[..slot.copy.len().min(buffer.len())]);
        let eager = slot.eager;
        self.release_held(eager);
        self.proceed_with_match(index);
        self.flush();
        self.requests.name(index)
    }
}

impl Protocol {
    /// Acts on one frame.
    #[inline(always)]
    pub(super) fn accept(&mut self, peer: Peer, frame: Frame<'_>) -> Flow {
        (self.events, self.last_heard) = (self.events + 1, Some(peer));
        if frame.header.kind == wire::AGAIN {
            self.accept_whole(peer, frame.header.word as i32, frame.payload)
        } else {
            // In parts, so that the common path need not lay the frame out in memory.
            std::hint::cold_path();
            self.accept_other(peer, frame.header.kind, frame.header.word, frame.header.head, frame.payload)
        }
    }

    #[inline(never)]
    fn accept_other(&mut self, peer: Peer, kind: u8, word: u32, head: &[u8], payload: &[u8]) -> Flow {
        match kind {
            wire::WHOLE => {
                self.note_envelope(peer, wire::decode(head));
                return self.accept_whole(peer, word as i32, payload);
            }
            wire::FIRST => {
                self.accept_first(peer, word as i32, wire::decode(head));
                return self.flow_unless_sending();
            }
            wire::MORE => {
                let index = self.links.get(peer).arriving;
                return self.accept_piece(index, payload);
            }
            wire::DATA => return self.accept_piece(word, payload),
            wire::GO_AHEAD | wire::INVITE => {
                self.requests[word].is_invited = kind == wire::INVITE;
                self.accept_go_ahead(word, wire::decode::<u64>(head) as u32);
            }
            wire::OFFER => self.accept_offer(peer, word, payload),
            wire::TAKEN | wire::DECLINED => self.accept_answer_to_offer(peer, word, kind == wire::TAKEN),
            wire::CANCEL => self.accept_cancel(peer, word),
            wire::CANCELLED => self.finish_cancelled(word),
            wire::THROTTLE => self.links.get(peer).throttled = word != 0,
            crate::rma::FIRST_KIND.. => {
                return self.one_sided.accept(peer, Frame { header: Header { kind, word, head }, payload });
            }
            kind => panic!("a peer sent a frame of unknown kind {kind}"),
        }
        Flow::Continue
    }

    fn note_envelope(&mut self, peer: Peer, envelope: Envelope) {
        let link = self.links.get(peer);
        (link.last_envelope, link.last_arrival) = (envelope, self.mailroom.address(envelope.context));
    }

    /// The channel and source of `peer`'s latest envelope.
    #[inline(always)]
    fn origin(&mut self, peer: Peer) -> (u32, i32) {
        let link = self.links.get(peer);
        if !self.mailroom.is_current(link.last_arrival) {
            link.last_arrival = self.mailroom.address(link.last_envelope.context);
        }
        (link.last_arrival.index, link.last_envelope.source)
    }

    /// Takes the oldest receive that matches, and tells whether any other is waiting.
    #[inline(always)]
    fn take_receive(&mut self, channel: u32, key: Key) -> Option<(u32, Flow)> {
        let queues = self.mailroom.at(channel);
        let position = queues.posted.find_receive(key)?;
        let index = queues.posted.remove(position);
        if !queues.posted.is_empty() {
            return Some((index, Flow::Continue));
        }
        if queues.channels == 0 {
            self.mailroom.tidy(channel);
        }
        Some((index, Flow::Enough))
    }

    #[inline(always)]
    fn accept_whole(&mut self, peer: Peer, tag: i32, data: &[u8]) -> Flow {
        let (channel, source) = self.origin(peer);
        let Some((index, flow)) = self.take_receive(channel, Key::new(source, tag)) else {
            return self.keep_whole(peer, channel, source, tag, data);
        };
        let slot = &mut self.requests[index];
        slot.status = Status { source, tag, bytes: data.len(), cancelled: false };
        if data.len() <= slot.buffer.len() {
            slot.buffer.unpack_shared(0, data);
        } else {
            slot.fit_to_buffer();
            slot.buffer.unpack(0, &data[..slot.buffer.len()]);
        }
        self.requests.finish(index);
        flow
    }

    #[inline(never)]
    fn keep_whole(&mut self, peer: Peer, channel: u32, source: i32, tag: i32, data: &[u8]) -> Flow {
        // A probe has then found its message, and a receiver that keeps up takes the next ones straight from the queue.
        let flow = if self.mailroom.at(channel).unexpected.is_empty() { Flow::Enough } else { Flow::Continue };
        let status = Status { source, tag, bytes: data.len(), cancelled: false };
        let index = self.keep(peer, channel, status, data.len());
        let slot = &mut self.requests[index];
        slot.begin_message(peer, status, data.len(), NO_SLOT);
        slot.moved = data.len();
        if data.len() > slot.copy.inline_size() {
            slot.copy = self.spares.take(data.len());
        }
        slot.copy.extend_from_slice(data);
        flow
    }

    fn accept_first(&mut self, peer: Peer, tag: i32, Announcement { envelope, length, eager }: Announcement) {
        self.note_envelope(peer, envelope);
        let (channel, source) = self.origin(peer);
        let (status, eager) = (Status { source, tag, bytes: length as usize, cancelled: false }, eager as usize);
        let receive = self.take_receive(channel, Key::new(source, tag)).map(|(index, _)| index);
        let index = receive.unwrap_or_else(|| self.keep(peer, channel, status, eager));
        self.links.get(peer).arriving = index;
        let slot = &mut self.requests[index];
        slot.begin_message(peer, status, eager, envelope.slot);
        if receive.is_some() {
            slot.fit_to_buffer();
            self.proceed_with_match(index);
        } else {
            slot.copy = self.spares.take(eager);
        }
    }

    pub(super) fn accept_piece(&mut self, index: u32, piece: &[u8]) -> Flow {
        let slot = &mut self.requests[index];
        let offset = slot.moved;
        slot.moved += piece.len();
        if slot.stage != Stage::Receiving {
            slot.copy.extend_from_slice(piece);
            // The receive may be just about to be posted, and would then save a copy of the rest.
            return Flow::Enough;
        }
        slot.stream_if_on_device();
        if let Some(room) = slot.buffer.len().checked_sub(offset) {
            slot.buffer.unpack_shared(offset, &piece[..piece.len().min(room)]);
        }
        if slot.moved == slot.length {
            self.finish_transfer(index);
            return Flow::Enough;
        }
        self.flow_unless_sending()
    }

    /// Stops the poll if something waits to be sent, so that the peer has work while we read on.
    fn flow_unless_sending(&self) -> Flow {
        if self.links.backlogged.is_empty() { Flow::Continue } else { Flow::Enough }
    }

    /// After a match: tells a sender that waits for it, and ends the receive if all data is here.
    #[inline(always)]
    fn proceed_with_match(&mut self, index: u32) {
        let Slot { peer, partner, moved, length, flights, .. } = self.requests[index];
        if partner != NO_SLOT {
            self.links.notify(peer, self.kind_of_go_ahead(index), partner, Some(index.into()));
        }
        if moved == length && flights == 0 {
            self.finish_transfer(index);
        } else {
            self.requests[index].stage = Stage::Receiving;
            self.open_handshake(index);
        }
    }

    /// Queues an unexpected message, and stops its sender if too much is held.
    #[inline(always)]
    fn keep(&mut self, peer: Peer, channel: u32, status: Status, eager: usize) -> u32 {
        let (index, slot) = self.requests.allocate_unasked(Stage::Unexpected);
        (slot.channel, slot.status) = (channel, status);
        self.raise(Event::Unexpected, index);
        self.mailroom.at(channel).unexpected.push(Key::new(status.source, status.tag), index);
        self.held += self.held_per_message + eager;
        if self.held > FLOOD {
            self.requests.note_flood();
        }
        if self.held > self.held_limit && !std::mem::replace(&mut self.links.get(peer).throttling, true) {
            self.throttling.push(peer);
            self.raise(Event::Throttled, index);
            self.links.notify(peer, wire::THROTTLE, 1, None);
        }
        index
    }

    /// Accounts for an unexpected message that is gone, and lets stopped senders go on once there is room to spare.
    #[inline(always)]
    pub(super) fn release_held(&mut self, eager: usize) {
        self.held -= self.held_per_message + eager;
        if !self.throttling.is_empty() && self.held <= self.held_limit - self.held_limit / 4 {
            for peer in std::mem::take(&mut self.throttling) {
                self.links.get(peer).throttling = false;
                self.links.notify(peer, wire::THROTTLE, 0, None);
            }
        }
    }
}

impl Slot {
    #[inline(always)]
    fn begin_message(&mut self, peer: Peer, status: Status, eager: usize, partner: u32) {
        (self.peer, self.partner, self.status) = (peer, partner, status);
        (self.length, self.eager, self.moved) = (status.bytes, eager, 0);
    }

    /// Cuts the status of a matched message to what the buffer holds.
    #[inline(always)]
    fn fit_to_buffer(&mut self) {
        if self.status.bytes > self.buffer.len() {
            self.error = Some(truncation(self.status, self.buffer.len()).owned_by(self.owner));
            self.status.bytes = self.buffer.len();
        }
    }
}

#[cold]
fn truncation(Status { source, tag, bytes, .. }: Status, room: usize) -> Error {
    Error::new(
        ErrorClass::Truncate,
        format!("rank {source} sent {bytes} bytes with tag {tag}; the buffer holds {room}"),
    )
    .with_cure(format!("give a buffer of at least {bytes} bytes, or size it with MPI_Probe and MPI_Get_count"))
}
