//! Long data that a transport carries from the sender's buffer to the receiver's, while both go on.
//!
//! It takes the place of `STREAM` frames. A slot's `moved` counts the bytes when their flight begins, so an operation
//! that is otherwise over ends only when its last flight has landed.

use std::ops::Range;

use smallvec::SmallVec;
use volley_datatype::Buffer;
use volley_transport::{Carriage, Header, Malformed, Peer, Span};

use super::messaging::{Messaging, Protocol};
use crate::request::{NO_SLOT, Stage};

/// Enough for the next piece's handshake to overlap the transfer of another.
const FLIGHTS_PER_SEND: u8 = 3;
/// The poll that brings a message often ends the call before its receive. To wait for that saves a copy.
const TURNS_FOR_A_RECEIVE: u8 = 4;

#[derive(Default)]
pub(super) struct Flight {
    /// `NO_SLOT` once the message has been withdrawn.
    slot: u32,
    offset: usize,
    len: usize,
    /// Has capacity if the data cannot go straight to a receive's buffer.
    detour: Vec<u8>,
    turns_waited: u8,
}

/// Some bytes of a buffer, if they lie in one piece that the transport can take.
pub fn span_of(buffer: &Buffer, bytes: Range<usize>, carriage: Carriage) -> Option<Span> {
    let (start, device) = match buffer.as_contiguous() {
        Some(start) => (start, None),
        None if carriage.takes_device_memory => {
            volley_gpu::direct(buffer).map(|it| (it.address, Some(it.ordinal as u32)))?
        }
        None => return None,
    };
    (bytes.end <= buffer.len()).then(|| Span { start: start.wrapping_add(bytes.start), len: bytes.len(), device })
}

impl Messaging {
    /// Starts a flight with a send's next bytes before `end`, and tells whether there was room. `None` if frames suit.
    pub(super) fn carry(&mut self, index: u32, header: Header<'_>, end: usize) -> Option<bool> {
        let Messaging { network, protocol } = self;
        let (carrier, slot) = (network.carrier()?, &mut protocol.requests[index]);
        let carriage @ Carriage { least, most, .. } = carrier.carriage(slot.peer)?;
        let (offset, len) = (slot.moved, (end - slot.moved).min(most));
        // A short copy lies in the slot itself, which moves when the table grows.
        let stays_put = slot.copy.is_empty() || slot.copy.spilled();
        if len < least || !stays_put {
            return None;
        } else if slot.flights == FLIGHTS_PER_SEND {
            return Some(false);
        }
        // `source` would prepare a device's buffer for frames, and for nothing else.
        let data = if slot.copy.is_empty() { slot.buffer.clone() } else { slot.source() };
        let bytes = span_of(&data, offset..offset + len, carriage)?;
        let token = protocol.flights.vacant_key() as u32;
        // SAFETY: the send does not end, and keeps its buffer, while it has a flight.
        let has_begun = unsafe { carrier.carry(slot.peer, header, bytes, token) };
        if has_begun {
            (slot.moved, slot.flights) = (offset + len, slot.flights + 1);
            protocol.flights.insert(Flight { slot: index, offset, len, ..Flight::default() });
            protocol.events += 1;
            network.count_sent(slot.peer, len);
        }
        Some(has_begun)
    }

    /// Returns once the transport has let go of the operation's buffer. That takes only the peer's progress.
    #[cold]
    pub(super) fn await_flights(&mut self, index: u32) {
        while self.requests[index].flights > 0 {
            if !self.advance() {
                std::thread::yield_now();
            }
        }
    }
}

impl Protocol {
    pub(super) fn claim_flight(&mut self, peer: Peer, header: Header<'_>, len: usize) -> Result<u32, Malformed> {
        let (index, _) = self.streamed(peer, header).filter(|(_, room)| (1..=*room).contains(&len)).ok_or(Malformed)?;
        let slot = &mut self.requests[index];
        slot.flights = slot.flights.checked_add(1).ok_or(Malformed)?;
        let offset = slot.moved;
        slot.moved += len;
        if slot.stage != Stage::Receiving && len < slot.eager {
            // Frames that follow are appended.
            slot.copy.resize(slot.moved, 0);
        }
        Ok(self.flights.insert(Flight { slot: index, offset, len, ..Flight::default() }) as u32)
    }

    pub(super) fn place_flight(&mut self, token: u32, carriage: Carriage) -> Option<Span> {
        self.events += 1;
        let Flight { slot, offset, len, detour, turns_waited } = &mut self.flights[token as usize];
        let receive = self.requests.get(*slot).filter(|slot| slot.stage == Stage::Receiving);
        if receive.is_none() && *turns_waited < TURNS_FOR_A_RECEIVE {
            *turns_waited += 1;
            return None;
        }
        receive.and_then(|slot| span_of(&slot.buffer, *offset..*offset + *len, carriage)).or_else(|| {
            detour.reserve_exact(*len);
            Some(Span::host(detour.as_mut_ptr(), *len))
        })
    }

    pub(super) fn land_flight(&mut self, token: u32) {
        let Flight { slot: index, offset, len, mut detour, .. } = self.flights.remove(token as usize);
        self.events += 1;
        if index == NO_SLOT {
            return;
        }
        let slot = &mut self.requests[index];
        slot.flights -= 1;
        if detour.capacity() > 0 {
            // SAFETY: the transport has written so many bytes.
            unsafe { detour.set_len(len) };
            match slot.stage {
                Stage::Receiving if offset >= slot.buffer.len() => {}
                Stage::Receiving => slot.buffer.unpack(offset, &detour[..len.min(slot.buffer.len() - offset)]),
                _ if len == slot.eager => slot.copy = SmallVec::from_vec(detour),
                _ => slot.copy[offset..offset + len].copy_from_slice(&detour),
            }
        }
        if slot.is_landing || slot.stage == Stage::Receiving && slot.moved == slot.length {
            self.finish_transfer(index);
        }
    }

    /// For an unexpected message that is about to be discarded.
    pub(super) fn disown_flights(&mut self, index: u32) {
        self.flights
            .iter_mut()
            .filter(|(_, flight)| flight.slot == index)
            .for_each(|(_, flight)| flight.slot = NO_SLOT);
    }
}
