//! How the protocol differs for data on a GPU.
//!
//! Of a long message on a device, nothing travels unasked. A receive on a device answers it with `INVITE`. If the two
//! share a node, the sender then makes an `OFFER` of its memory, and the receiver's GPU copies straight from there.
//! In every other case the data goes as frames, [streamed](Buffer::streamed) through pinned memory.

use std::collections::VecDeque;

use volley_datatype::Buffer;
use volley_gpu::{Gpu, Mark, Offer};
use volley_transport::{Header, Pace, Peer};

use super::messaging::{Messaging, Protocol};
use super::wire;
use crate::request::Slot;

/// Data that cannot be offered where it lies is packed into device memory first, while fewer offers are open.
const MOST_PACKED_OFFERS: usize = 4;

/// A copy from a peer's memory that the GPU has not finished.
struct Fetch {
    slot: u32,
    mark: Mark,
    /// Keeps the memory mapped.
    _source: Buffer,
}

/// What goes on between two neighbours' GPUs.
#[derive(Default)]
pub struct Handovers {
    /// Offers that the peer has not answered.
    offered: usize,
    fetches: VecDeque<Fetch>,
}

impl Handovers {
    #[inline(always)]
    pub fn is_fetching(&self) -> bool {
        !self.fetches.is_empty()
    }

    /// Returns when no receive's buffer is being written.
    pub fn await_fetches(&self) {
        self.fetches.iter().for_each(|fetch| fetch.mark.wait());
    }
}

impl Slot {
    /// Prepares for a piece of the message to be packed or unpacked.
    #[inline(always)]
    pub(super) fn stream_if_on_device(&mut self) {
        if self.buffer.device().is_some() {
            std::hint::cold_path();
            self.buffer = self.buffer.streamed(self.length);
        }
    }
}

impl Messaging {
    /// Makes offers for the invited sends at the front of `bulk`. Returns the next send if it is to go as frames.
    #[cold]
    pub(super) fn make_offers(&mut self, peer: Peer) -> Option<u32> {
        let Messaging { network, protocol: Protocol { links, requests, events, .. } } = self;
        let link = links.get(peer);
        while let Some(&index) = link.bulk.front() {
            let slot = &mut requests[index];
            if !slot.is_invited || Gpu::of(&slot.buffer).is_none() {
                return Some(index);
            }
            let mut offer = Offer::describe(&slot.buffer);
            if offer.is_none() && link.handovers.offered >= MOST_PACKED_OFFERS {
                return None;
            } else if offer.is_none()
                && let Some(copy) = Gpu::copy_of(&slot.buffer)
            {
                (offer, slot.buffer) = (Offer::describe(&copy), copy);
            }
            let Some(offer) = offer else {
                slot.is_invited = false;
                return Some(index);
            };
            let header = Header::bare(wire::OFFER, slot.partner);
            if !network.send(peer, header, offer.len(), Pace::Alone, |payload| payload.copy_from_slice(&offer)) {
                return None;
            }
            link.bulk.pop_front();
            link.handovers.offered += 1;
            *events += 1;
        }
        None
    }
}

impl Protocol {
    /// The frame that tells the sender of a match.
    #[inline(always)]
    pub(super) fn kind_of_go_ahead(&self, index: u32) -> u8 {
        let slot = &self.requests[index];
        let invites = Gpu::of(&slot.buffer).is_some() && slot.eager == 0 && self.uses_ipc;
        if invites { wire::INVITE } else { wire::GO_AHEAD }
    }

    #[cold]
    pub(super) fn accept_offer(&mut self, peer: Peer, index: u32, offer: &[u8]) {
        let Slot { ref buffer, partner, length, .. } = self.requests[index];
        // SAFETY: the sender keeps its bytes until it hears `TAKEN`, and the receive ends only after the mark.
        let fetch = Gpu::of(buffer).and_then(|gpu| unsafe {
            let source = Offer::accept_described(offer, gpu)?;
            Some(Fetch {
                slot: index,
                mark: gpu.start_copy(buffer, &source, length.min(buffer.len())),
                _source: source,
            })
        });
        match fetch {
            Some(fetch) => self.links.get_for_sending(peer).handovers.fetches.push_back(fetch),
            None => self.links.notify(peer, wire::DECLINED, partner, None),
        }
    }

    #[cold]
    pub(super) fn finish_fetches(&mut self, peer: Peer) {
        // A GPU rings no bell, so waiting for it counts as an event. Thus no thread sleeps, and nobody sees a deadlock.
        self.events += 1;
        while let Some(fetch) = self.links.get(peer).handovers.fetches.pop_front_if(|fetch| fetch.mark.is_reached()) {
            self.links.notify(peer, wire::TAKEN, self.requests[fetch.slot].partner, None);
            self.finish_transfer(fetch.slot);
        }
    }

    #[cold]
    pub(super) fn accept_answer_to_offer(&mut self, peer: Peer, index: u32, is_taken: bool) {
        self.links.get(peer).handovers.offered -= 1;
        if is_taken {
            self.finish_transfer(index);
        } else {
            self.requests[index].is_invited = false;
            self.links.get_for_sending(peer).bulk.push_back(index);
        }
    }
}
