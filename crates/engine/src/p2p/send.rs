//! The sending side of the protocol.

use volley_datatype::Buffer;
use volley_gpu::Gpu;
use volley_params::Event;
use volley_transport::shm::LINE;
use volley_transport::{Header, Pace, Peer};
use zerocopy::IntoBytes;

use super::link::{Letter, Outgoing};
use super::mailroom::Address;
use super::messaging::{Messaging, Protocol};
use super::wire::{self, Announcement, Envelope};
use crate::request::{NO_SLOT, Slot, Stage};
use crate::{Request, Result, Status};

/// Cutting a message once more costs about as much as copying this many bytes.
const FRAME_COST: usize = 2048;

/// A copy of so much data on a GPU is better kept there.
const SHORTEST_COPY_ON_DEVICE: usize = 128 << 10;

/// About as long as the peer takes to write a piece.
const TURNS_FOR_A_BUFFER: u8 = 100;

/// How much of a message to put in one frame.
fn piece_size(length: usize, pace: Pace) -> usize {
    match pace {
        // The receiver idles while the first piece is written, and each piece has its cost. The sum is least here.
        Pace::Alone => length.saturating_mul(FRAME_COST).isqrt(),
        Pace::Burst => length,
    }
}

impl Messaging {
    /// Sends a short standard message at once, if nothing is ahead of it and there is room.
    #[inline(always)]
    pub(super) fn try_send(
        &mut self,
        peer: Peer,
        from: (Address, &Envelope),
        tag: i32,
        data: &Buffer,
        pace: Pace,
    ) -> bool {
        let link = self.protocol.links.get(peer);
        let sent = link.backlog.is_empty() && !link.throttled && self.send_whole(peer, from, tag, data, pace);
        if sent {
            self.count_unpolled(data.len());
        }
        sent
    }

    #[inline(always)]
    fn send_whole(&mut self, peer: Peer, from: (Address, &Envelope), tag: i32, data: &Buffer, pace: Pace) -> bool {
        if data.len() > self.longest_whole {
            return false;
        }
        if self.protocol.links.get(peer).last_sent.serial != from.0.serial {
            return self.send_whole_with_envelope(peer, from, tag, data, pace);
        }
        let header = Header::bare(wire::AGAIN, tag as u32);
        self.network.send(
            peer,
            header,
            data.len(),
            pace,
            #[inline(always)]
            |payload| data.pack_shared(0, payload),
        )
    }

    #[inline(never)]
    fn send_whole_with_envelope(
        &mut self,
        peer: Peer,
        from: (Address, &Envelope),
        tag: i32,
        data: &Buffer,
        pace: Pace,
    ) -> bool {
        let header = Header { kind: wire::WHOLE, word: tag as u32, head: from.1.as_bytes() };
        let sent = self.network.send(peer, header, data.len(), pace, |payload| data.pack_shared(0, payload));
        if sent {
            self.links.get(peer).last_sent = from.0;
        }
        sent
    }

    /// Starts any send. With `copy`, the caller may reuse its buffer at once.
    #[inline(never)]
    pub(super) fn start_send(&mut self, peer: Peer, letter: Letter, data: &Buffer, copy: bool) -> Result<Request> {
        let (index, slot) = self.protocol.requests.allocate(Stage::Queued)?;
        slot.status = Status::EMPTY;
        slot.lend(data);
        (slot.peer, slot.partner) = (peer, NO_SLOT);
        (slot.length, slot.moved) = (data.len(), 0);
        (slot.channel, slot.owner) = (letter.address.index, letter.tag as u32);
        // An offer of device memory, or a flight, would keep the caller's buffer.
        let copies_first =
            copy && (data.device().is_some() || self.network.is_far(peer) && self.network.carrier().is_some());
        if copies_first {
            self.detach_from_buffer(index);
        }
        let request = self.requests.name(index);
        self.events += 1;
        self.links.get_for_sending(peer).backlog.push_back(Outgoing::Message { slot: index, letter });
        self.flush_peer(peer);
        self.count_unpolled(data.len().min(self.eager_limit));
        if copy && !copies_first {
            self.detach_from_buffer(index);
        }
        Ok(request)
    }

    /// Sends what there is room for.
    #[inline(always)]
    pub(super) fn flush(&mut self) {
        if !self.links.backlogged.is_empty() {
            self.flush_backlogged();
        }
        self.flush_one_sided();
    }

    #[inline(never)]
    fn flush_backlogged(&mut self) {
        let mut position = 0;
        while let Some(&peer) = self.links.backlogged.get(position) {
            self.flush_peer(peer);
            let link = self.links.get(peer);
            link.listed = link.has_outgoing();
            if link.listed {
                position += 1;
            } else {
                self.links.backlogged.swap_remove(position);
            }
        }
    }

    /// Returns whether it is empty.
    #[inline(always)]
    pub(super) fn flush_backlog(&mut self, peer: Peer) -> bool {
        while let Some(&outgoing) = self.links.get(peer).backlog.front() {
            let sent = match outgoing {
                Outgoing::Message { slot, letter } => self.send_unasked_part(peer, slot, letter),
                Outgoing::Notice { kind, word, head } => {
                    let head = head.as_slice().as_bytes();
                    self.network.send(peer, Header { kind, word, head }, 0, Pace::Alone, |_| ())
                }
            };
            if !sent {
                return false;
            }
            self.events += 1;
            self.links.get(peer).backlog.pop_front();
        }
        true
    }

    fn flush_peer(&mut self, peer: Peer) {
        let before = self.events;
        self.send_outgoing(peer);
        if self.events != before {
            self.network.wake_own_threads();
        }
    }

    fn send_outgoing(&mut self, peer: Peer) {
        if self.network.is_far(peer) {
            return self.flush_far_peer(peer);
        }
        if self.links.get(peer).handovers.is_fetching() {
            self.finish_fetches(peer);
        }
        if !self.flush_backlog(peer) {
            return;
        }
        let Some(&(mut index)) = self.links.get(peer).bulk.front() else { return };
        if self.requests[index].is_invited {
            let Some(next) = self.make_offers(peer) else { return };
            index = next;
        }
        if self.awaits_buffer(peer) {
            return;
        }
        // One piece a turn: in an exchange, each piece that is read then frees the buffer for one to be written.
        let Slot { partner, length, .. } = self.requests[index];
        self.send_piece(index, Header::bare(wire::DATA, partner), length);
        if self.requests[index].moved == length {
            self.links.get(peer).bulk.pop_front();
            self.finish_transfer(index);
        }
    }

    /// In an exchange, the peer's next piece brings a buffer that is several times quicker to fill than its queue,
    /// and is worth a short wait. After a wait in vain there is no other until such a buffer turns up.
    fn awaits_buffer(&mut self, peer: Peer) -> bool {
        let has_buffer = self.network.next_max_payload(peer) > self.network.max_payload();
        let link = self.protocol.links.get(peer);
        if has_buffer {
            link.turns_waited = 0;
        }
        let waits = !has_buffer && link.handshakes > link.bulk.len() && link.turns_waited < TURNS_FOR_A_BUFFER;
        if waits {
            link.turns_waited += 1;
            // Nobody would wake a process that went to sleep now.
            self.protocol.events += 1;
        }
        waits
    }

    /// Returns whether the envelope and all that travels unasked have left.
    fn send_unasked_part(&mut self, peer: Peer, index: u32, letter: Letter) -> bool {
        if self.requests[index].stage == Stage::Queued {
            let throttled = self.links.get(peer).throttled;
            if !letter.synchronous && !throttled && self.requests[index].length <= self.longest_whole {
                let data = self.requests[index].source();
                let sent = self.send_whole(peer, (letter.address, &letter.envelope), letter.tag, &data, Pace::Burst);
                if sent {
                    self.finish_transfer(index);
                }
                return sent;
            }
            if !self.announce(peer, index, letter, throttled) {
                return false;
            }
        }
        let eager = self.requests[index].eager;
        if self.network.is_far(peer) && !self.stream(index, NO_SLOT, eager) {
            return false;
        }
        while self.requests[index].moved < eager {
            if !self.send_piece(index, Header::bare(wire::MORE, 0), eager) {
                return false;
            }
        }
        let slot = &mut self.requests[index];
        if slot.in_handshake && slot.partner == NO_SLOT {
            slot.stage = Stage::Announced;
        } else {
            self.send_rest(index);
        }
        true
    }

    fn announce(&mut self, peer: Peer, index: u32, letter: Letter, throttled: bool) -> bool {
        let length = self.requests[index].length;
        let is_on_device = self.requests[index].buffer.device().is_some();
        let limit = self.unasked_limit(peer, length, is_on_device);
        let stays_on_device = length > limit && is_on_device;
        let eager = if throttled || stays_on_device { 0 } else { length.min(limit) };
        let waits = letter.synchronous || throttled || eager < length;
        let envelope = Envelope { slot: if waits { index } else { NO_SLOT }, ..letter.envelope };
        let announcement = Announcement { envelope, length: length as u64, eager: eager as u64 };
        let header = Header { kind: wire::FIRST, word: letter.tag as u32, head: announcement.as_bytes() };
        if !self.network.send(peer, header, 0, Pace::Alone, |_| ()) {
            return false;
        }
        self.events += 1;
        self.links.get(peer).last_sent = letter.address;
        let slot = &mut self.requests[index];
        (slot.stage, slot.eager) = (Stage::Sending, eager);
        slot.piece_bits = piece_size(length, letter.pace).next_power_of_two().trailing_zeros() as u8;
        if waits {
            self.open_handshake(index);
            let message = Status { source: letter.dest, tag: letter.tag, bytes: length, cancelled: false };
            self.journal.record(Event::Rendezvous, envelope.context, message);
        }
        true
    }

    /// Sends the next piece of a message's data before `end`, and returns whether there was room.
    fn send_piece(&mut self, index: u32, header: Header<'_>, end: usize) -> bool {
        let Messaging { network, protocol } = self;
        let slot = &mut protocol.requests[index];
        let (data, offset, most) = (slot.source(), slot.moved, network.next_max_payload(slot.peer));
        let size = 1 << most.ilog2().min(slot.piece_bits.into());
        // A piece that ends on a cache line leaves the next one aligned like the transport's memory. The last may be
        // a line longer, to leave no sliver.
        let overhang = data.as_contiguous().map_or(0, |address| (address.addr() + offset + size) % LINE % size);
        let len = if end - offset <= most.min(size + LINE) { end - offset } else { size - overhang };
        let is_odd_end = offset + len == end && len + LINE < size && slot.length <= 1 << slot.piece_bits;
        let pace = if is_odd_end { Pace::Burst } else { Pace::Alone };
        let sent = network.send(slot.peer, header, len, pace, |payload| data.pack_shared(offset, payload));
        if sent {
            slot.moved += len;
            protocol.events += 1;
        }
        sent
    }
}

impl Protocol {
    /// Makes a send that has not ended independent of the caller's buffer.
    pub(super) fn detach_from_buffer(&mut self, index: u32) {
        let slot = &mut self.requests[index];
        let data = std::mem::replace(&mut slot.buffer, Buffer::EMPTY);
        if let Some(copy) = (data.len() >= SHORTEST_COPY_ON_DEVICE).then(|| Gpu::copy_of(&data)).flatten() {
            slot.buffer = copy;
        } else if !data.is_empty() {
            slot.copy = self.spares.take(data.len());
            slot.copy.resize(data.len(), 0);
            data.pack(slot.moved, &mut slot.copy[slot.moved..]);
        }
    }

    pub(super) fn accept_go_ahead(&mut self, index: u32, partner: u32) {
        let slot = &mut self.requests[index];
        slot.partner = partner;
        // A send that is still at its first part goes on by itself.
        if slot.stage == Stage::Announced {
            self.send_rest(index);
        }
    }

    fn send_rest(&mut self, index: u32) {
        let slot = &mut self.requests[index];
        if slot.moved == slot.length {
            self.finish_transfer(index);
        } else {
            slot.stage = Stage::Sending;
            self.links.get_for_sending(slot.peer).bulk.push_back(index);
        }
    }
}

impl Slot {
    /// A send's data. Use it only until the slot changes or moves.
    pub(super) fn source(&mut self) -> Buffer {
        if self.copy.is_empty() {
            self.stream_if_on_device();
            return self.buffer.clone();
        }
        // SAFETY: the callers read it before they touch the table of slots again.
        unsafe { Buffer::contiguous(self.copy.as_mut_ptr(), self.copy.len()) }
    }
}
