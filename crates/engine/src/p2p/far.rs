//! How the protocol differs for peers beyond shared memory.
//!
//! Each write costs a system call, so all that is sent to a peer in one turn is gathered, and data is streamed from
//! and to the program's own buffers. And frames come from a socket, so each is checked before it is acted on.

use volley_transport::{Carriage, Flow, Frame, Header, Malformed, Network, Pace, Peer, Sink, Span, Transport};
use zerocopy::FromBytes;

use super::link::Outgoing;
use super::messaging::{Messaging, Protocol};
use super::wire::{self, Announcement, Envelope};
use crate::request::{NO_SLOT, Slot, Stage};

/// A network's round trip is long, so this many times `eager_limit` travels unasked, up to a bound.
const EAGER_FACTOR: usize = 4;
/// Over TCP a go-ahead costs a system call on each side, which shows on messages of up to this many times as much.
const STREAMED_FACTOR: usize = 4;
const MOST_EAGER: usize = 1 << 30;
/// The most bytes of a matched message that one peer gets in a turn.
const BULK_PER_TURN: usize = 4 << 20;

impl Messaging {
    pub(crate) fn add_far_transport(&mut self, transport: Box<dyn Transport>) {
        self.network.set_far(transport);
    }

    pub(crate) fn close_far_transport(&mut self) {
        self.network.close_far();
    }

    pub(crate) fn far(&mut self) -> Option<&mut dyn Transport> {
        self.network.far()
    }

    /// The second half of [`advance`](Self::advance), for a process that has a far transport.
    #[inline(never)]
    pub(super) fn poll_far_and_flush(&mut self) {
        self.network.hold();
        if let Some(far) = self.network.far() {
            far.poll(&mut self.protocol);
        }
        self.flush();
        self.network.release();
    }

    #[inline(never)]
    pub(super) fn flush_far_peer(&mut self, peer: Peer) {
        let latest = self.links.get(peer).backlog.back().copied();
        if let Some(Outgoing::Message { slot, .. }) = latest
            && self.requests[slot].length <= self.longest_whole
            && self.network.continues_burst(peer)
        {
            return;
        }
        self.network.hold();
        // Even if the backlog is stuck: it may be waiting for the rest of a matched message's short write.
        self.flush_backlog(peer);
        if let Some(&index) = self.links.get(peer).bulk.front() {
            let Slot { partner, moved, eager, length, .. } = self.requests[index];
            if self.carry(index, Header::bare(wire::STREAM, partner), length).is_none() {
                // The end stays in place until it is reached, so that the rest of a short write is offered again.
                self.stream(index, partner, length.min(eager + (moved - eager + 1).next_multiple_of(BULK_PER_TURN)));
            }
            if self.requests[index].moved == length {
                self.links.get(peer).bulk.pop_front();
                self.finish_transfer(index);
            }
        }
        self.network.release();
    }

    pub(super) fn far_eager_limit(&self) -> usize {
        self.eager_limit.saturating_mul(EAGER_FACTOR).min(MOST_EAGER)
    }

    /// The longest message that TCP carries unasked. It is less in a large job, where all may send to one rank at once.
    pub(super) fn streamed_limit(&self) -> usize {
        let least = self.far_eager_limit();
        self.share_of_held.clamp(least, (least * STREAMED_FACTOR).min(MOST_EAGER))
    }

    /// The most bytes of such a message that go to a peer before a receive has matched.
    pub(super) fn unasked_limit(&mut self, peer: Peer, length: usize, is_on_device: bool) -> usize {
        if !self.network.is_far(peer) {
            // A rank that must wait for its turn on a core answers no sooner than one on another host.
            if self.is_crowded && !is_on_device { self.far_eager_limit() } else { self.eager_limit }
        } else if length <= self.streamed_limit() && self.network.carrier().is_none() {
            self.streamed_limit()
        } else {
            self.far_eager_limit()
        }
    }

    /// Sends a message's data up to `end`, for the receiver's slot `word`, and returns whether there was room.
    #[inline(never)]
    pub(super) fn stream(&mut self, index: u32, word: u32, end: usize) -> bool {
        let header = Header::bare(wire::STREAM, word);
        while let Some(had_room) = self.carry(index, header, end) {
            if !had_room {
                return false;
            }
        }
        let Messaging { network, protocol } = self;
        let slot = &mut protocol.requests[index];
        while slot.moved < end {
            let (data, offset, rest) = (slot.source(), slot.moved, end - slot.moved);
            let sent = if let Some(start) = data.as_contiguous() {
                // SAFETY: these bytes are part of the buffer of a send that has not ended.
                network.lend(slot.peer, header, unsafe { std::slice::from_raw_parts(start.add(offset), rest) })
            } else {
                let len = rest.min(network.max_payload());
                len * usize::from(network.send(slot.peer, header, len, Pace::Alone, |out| data.pack(offset, out)))
            };
            if sent == 0 {
                return false;
            }
            slot.moved += sent;
            protocol.events += 1;
        }
        true
    }
}

impl Protocol {
    /// The message that a `STREAM` frame continues, and how many more bytes may come that way.
    pub(super) fn streamed(&mut self, peer: Peer, header: Header<'_>) -> Option<(u32, usize)> {
        let is_unasked = header.word == NO_SLOT;
        let index = if is_unasked { self.links.get(peer).arriving } else { header.word };
        let slot = self.requests.get(index).filter(|slot| slot.peer == peer && header.kind == wire::STREAM)?;
        let end = match slot.stage {
            Stage::Receiving | Stage::Unexpected | Stage::Probed if is_unasked => slot.eager,
            Stage::Receiving => slot.length,
            _ => return None,
        };
        Some((index, end.checked_sub(slot.moved)?))
    }

    fn is_well_formed(&self, peer: Peer, Frame { header, payload }: Frame<'_>) -> bool {
        let Header { kind, word, head } = header;
        let is_addressed = |envelope: Envelope| envelope.source >= 0 && word as i32 >= 0;
        let asked = || self.requests.get(word).filter(|it| it.peer == peer && it.in_handshake && it.partner == NO_SLOT);
        match kind {
            wire::AGAIN => word as i32 >= 0,
            wire::WHOLE => Envelope::read_from_bytes(head).is_ok_and(is_addressed),
            // The dispatcher trusts no frame, wherever it comes from.
            crate::rma::FIRST_KIND.. => true,
            _ if !payload.is_empty() => false,
            wire::FIRST => Announcement::read_from_bytes(head).is_ok_and(|Announcement { envelope, length, eager }| {
                let can_end = envelope.slot != NO_SLOT || eager == length;
                is_addressed(envelope) && can_end && eager <= length.min(MOST_EAGER as u64) && length as i64 >= 0
            }),
            wire::GO_AHEAD | wire::INVITE => {
                u64::read_from_bytes(head).is_ok_and(|partner| partner < NO_SLOT.into())
                    && asked().is_some_and(|send| matches!(send.stage, Stage::Sending | Stage::Announced))
            }
            wire::CANCELLED => asked().is_some_and(|send| send.stage == Stage::Announced),
            wire::CANCEL => word != NO_SLOT,
            wire::THROTTLE => true,
            _ => false,
        }
    }
}

impl Sink for Protocol {
    fn accept(&mut self, peer: Peer, frame: Frame<'_>) -> Result<Flow, Malformed> {
        self.far_received += Network::weight(frame.payload.len());
        if frame.header.kind != wire::STREAM {
            return self.is_well_formed(peer, frame).then(|| Protocol::accept(self, peer, frame)).ok_or(Malformed);
        }
        let fits = |&(_, room): &(u32, usize)| (1..=room).contains(&frame.payload.len());
        let (index, _) = self.streamed(peer, frame.header).filter(fits).ok_or(Malformed)?;
        self.events += 1;
        Ok(self.accept_piece(index, frame.payload))
    }

    fn room(&mut self, peer: Peer, header: Header<'_>) -> Option<&mut [u8]> {
        let (index, room) = self.streamed(peer, header)?;
        let slot = Some(&self.requests[index]).filter(|slot| slot.stage == Stage::Receiving)?;
        let (start, len) = (slot.buffer.as_contiguous()?, slot.buffer.len().checked_sub(slot.moved)?.min(room));
        // SAFETY: these bytes are part of the buffer of a receive that has not ended.
        (len > 0).then(|| unsafe { std::slice::from_raw_parts_mut(start.add(slot.moved), len) })
    }

    fn filled(&mut self, peer: Peer, header: Header<'_>, len: usize) -> Flow {
        let (index, _) = self.streamed(peer, header).expect("it has just given room");
        self.far_received += len as u64;
        self.events += 1;
        let slot = &mut self.requests[index];
        slot.moved += len;
        if slot.moved < slot.length {
            return Flow::Continue;
        }
        self.finish_transfer(index);
        Flow::Enough
    }

    fn claim(&mut self, peer: Peer, header: Header<'_>, len: usize) -> Result<u32, Malformed> {
        self.far_received += Network::weight(len);
        self.claim_flight(peer, header, len)
    }

    fn place(&mut self, token: u32, carriage: Carriage) -> Option<Span> {
        self.place_flight(token, carriage)
    }

    fn landed(&mut self, token: u32) {
        self.land_flight(token);
    }

    fn accessed(&mut self, peer: Peer, token: u64) {
        self.events += 1;
        self.one_sided.end_access(peer, token);
    }
}
