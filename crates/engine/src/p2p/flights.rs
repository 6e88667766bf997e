//! Long data that a transport carries from the sender's buffer to the receiver's, while both go on.
//!
//! It takes the place of `STREAM` frames. A slot's `moved` counts the bytes when their flight begins, so an operation
//! that is otherwise over ends only when its last flight has landed.

use smallvec::SmallVec;
use volley_datatype::Buffer;
use volley_transport::{Carriage, Header, Malformed, Peer, Span};

use super::messaging::{Messaging, Protocol};
use crate::request::{NO_SLOT, Stage};

/// Enough for the next piece's handshake to overlap the transfer of another.
const FLIGHTS_PER_SEND: u8 = 3;

pub(super) struct Flight {
    /// `NO_SLOT` once the message has been withdrawn.
    slot: u32,
    offset: usize,
    len: usize,
    /// Has capacity if the data cannot go straight to a receive's buffer.
    detour: Vec<u8>,
}

/// `len` bytes of a buffer, if they lie in one piece that the transport can take.
fn span_of(buffer: &Buffer, offset: usize, len: usize) -> Option<Span> {
    let start = buffer.as_contiguous().filter(|_| offset + len <= buffer.len())?;
    Some(Span::host(start.wrapping_add(offset), len))
}

impl Messaging {
    /// Starts a flight with a send's next bytes before `end`, and tells whether there was room. `None` if frames suit.
    pub(super) fn carry(&mut self, index: u32, header: Header<'_>, end: usize) -> Option<bool> {
        let Messaging { network, protocol } = self;
        let (carrier, slot) = (network.carrier()?, &mut protocol.requests[index]);
        let Carriage { least, most, .. } = carrier.carriage(slot.peer)?;
        let (offset, len) = (slot.moved, (end - slot.moved).min(most));
        // A short copy lies in the slot itself, which moves when the table grows.
        let stays_put = slot.copy.is_empty() || slot.copy.spilled();
        let bytes = span_of(&slot.source(), offset, len).filter(|_| len >= least && stays_put)?;
        let token = protocol.flights.vacant_key() as u32;
        // SAFETY: the send does not end, and keeps its buffer, while it has a flight.
        let has_begun = slot.flights < FLIGHTS_PER_SEND && unsafe { carrier.carry(slot.peer, header, bytes, token) };
        if has_begun {
            (slot.moved, slot.flights) = (offset + len, slot.flights + 1);
            protocol.flights.insert(Flight { slot: index, offset, len, detour: Vec::new() });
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
    pub(super) fn claim_flight(
        &mut self,
        peer: Peer,
        header: Header<'_>,
        len: usize,
    ) -> Result<(Span, u32), Malformed> {
        let (index, _) = self.streamed(peer, header).filter(|(_, room)| (1..=*room).contains(&len)).ok_or(Malformed)?;
        let slot = &mut self.requests[index];
        slot.flights = slot.flights.checked_add(1).ok_or(Malformed)?;
        let (offset, is_matched, mut detour) = (slot.moved, slot.stage == Stage::Receiving, Vec::new());
        slot.moved += len;
        if !is_matched && len < slot.eager {
            // Frames that follow are appended.
            slot.copy.resize(slot.moved, 0);
        }
        let place = span_of(&slot.buffer, offset, len).filter(|_| is_matched).unwrap_or_else(|| {
            detour.reserve_exact(len);
            Span::host(detour.as_mut_ptr(), len)
        });
        self.events += 1;
        Ok((place, self.flights.insert(Flight { slot: index, offset, len, detour }) as u32))
    }

    pub(super) fn land_flight(&mut self, token: u32) {
        let Flight { slot: index, offset, len, mut detour } = self.flights.remove(token as usize);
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
