//! The state of the message protocol, and its turn in the progress loop.

use hashbrown::HashMap;
use volley_params::Settings;
use volley_transport::{Network, Peer};

use super::journal::Journal;
use super::link::{Links, Outgoing};
use super::mailroom::{Mailroom, Queues};
use super::spares::Spares;
use crate::request::{MOST_REQUESTS, Requests, Slot, Stage};
use crate::{Request, Result, Status};

/// The longest message that goes as one frame. Cutting a longer one lets both sides copy at once.
pub(super) const LONGEST_WHOLE: usize = 16 << 10;
/// What an unexpected message occupies beside its data, if it is the first of its context.
const HELD_PER_MESSAGE: usize = size_of::<Slot>() + size_of::<Queues>() + 128;
/// Short cuts still poll after this many bytes, so that the process serves its other peers and hears `THROTTLE`.
const BYTES_BETWEEN_POLLS: usize = 256 << 10;
/// What a message counts for beside its data.
const BYTES_PER_MESSAGE: usize = 512;

/// The protocol's state. It is apart from the network so that it can be changed while a frame is borrowed.
pub(crate) struct Protocol {
    pub requests: Requests,
    pub(super) mailroom: Mailroom,
    pub(super) links: Links,
    pub(super) flights: slab::Slab<super::flights::Flight>,
    pub(super) one_sided: crate::rma::Dispatcher,
    pub(super) journal: Journal,
    pub(super) eager_limit: usize,
    pub(super) longest_whole: usize,
    pub(super) uses_ipc: bool,
    pub(super) is_crowded: bool,
    pub(super) spares: Spares,
    /// What unexpected messages occupy, and how much of that makes their senders stop.
    pub(super) held: usize,
    pub(super) held_limit: usize,
    /// That limit, divided among the job's ranks.
    pub(super) share_of_held: usize,
    pub(super) held_per_message: usize,
    pub(super) throttling: Vec<Peer>,
    /// What has been moved since the network was last polled.
    pub(super) unpolled: usize,
    /// By the slot of a task: the transfers that are cancelled if it is.
    pub(super) parts: HashMap<u32, [Request; 2]>,
    /// Grows with each frame, each send that is queued and each task that ends.
    pub(super) events: u64,
    /// The sender of the last frame.
    pub(super) last_heard: Option<Peer>,
    /// The [weight](Network::weight) of all that far peers have sent.
    pub(super) far_received: u64,
}

pub(crate) struct Messaging {
    pub(super) network: Network,
    pub(super) protocol: Protocol,
}

impl std::ops::Deref for Messaging {
    type Target = Protocol;

    #[inline(always)]
    fn deref(&self) -> &Protocol {
        &self.protocol
    }
}

impl std::ops::DerefMut for Messaging {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Protocol {
        &mut self.protocol
    }
}

impl Messaging {
    pub fn new(network: Network, settings: &Settings, ranks: u32, is_crowded: bool) -> Self {
        let protocol = Protocol {
            requests: Requests::new(),
            mailroom: Mailroom::default(),
            links: Links::default(),
            flights: Default::default(),
            one_sided: Default::default(),
            journal: Journal::default(),
            eager_limit: settings.eager_limit,
            longest_whole: LONGEST_WHOLE.min(settings.eager_limit).min(network.max_payload()),
            uses_ipc: settings.cuda_ipc,
            is_crowded,
            spares: Spares::default(),
            held: 0,
            held_limit: settings.unexpected_limit,
            share_of_held: settings.unexpected_limit / ranks as usize,
            // However high the limit, senders stop before the table of slots is full.
            held_per_message: HELD_PER_MESSAGE.max(settings.unexpected_limit / (MOST_REQUESTS / 2)),
            parts: HashMap::new(),
            throttling: Vec::new(),
            unpolled: 0,
            events: 0,
            last_heard: None,
            far_received: 0,
        };
        Messaging { network, protocol }
    }

    /// Takes what has arrived and sends what there is room for. Returns whether anything happened.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        let Messaging { network, protocol } = self;
        let before = protocol.events;
        protocol.unpolled = 0;
        network.poll(
            #[inline(always)]
            |peer, frame| protocol.accept(peer, frame),
        );
        if network.far().is_some() {
            self.poll_far_and_flush();
        } else {
            self.flush();
        }
        self.events != before
    }

    /// Accounts for a message that was moved without a poll.
    #[inline(always)]
    pub(super) fn count_unpolled(&mut self, length: usize) {
        self.unpolled += BYTES_PER_MESSAGE + length;
        if self.unpolled > BYTES_BETWEEN_POLLS {
            self.advance_in_between();
        }
    }

    #[cold]
    fn advance_in_between(&mut self) {
        self.advance();
    }

    /// The peers that must act before something here can end.
    pub fn awaited_peers(&mut self) -> Vec<Peer> {
        let mut peers = self.network.stalled_senders();
        let awaited = self.links.iter().filter(|(_, link)| link.handshakes > 0 || link.has_outgoing());
        peers.extend(awaited.map(|(peer, _)| peer).chain(self.one_sided.awaited_peers()));
        peers
    }
}

impl Protocol {
    pub fn events(&self) -> u64 {
        self.events
    }

    /// The sender of the last frame, if one has come since this was last called.
    pub fn take_last_heard(&mut self) -> Option<Peer> {
        self.last_heard.take()
    }

    /// A peer that has no room for what this process has to send.
    pub fn obstacle(&self) -> Option<Peer> {
        self.links.backlogged.first().copied()
    }

    pub fn hosts_windows(&self) -> bool {
        self.one_sided.hosts_windows()
    }

    /// Whether every message's envelope has left.
    pub fn has_announced_all(&self) -> bool {
        let mut outgoing = self.links.iter().flat_map(|(_, link)| &link.backlog);
        !outgoing.any(|outgoing| matches!(outgoing, Outgoing::Message { .. }))
    }

    /// Whether no peer from `first` on needs anything more from this process.
    pub fn is_settled(&self, first: Peer) -> bool {
        self.links.iter().all(|(peer, link)| peer < first || link.handshakes == 0 && !link.has_outgoing())
    }

    /// Ends an operation that runs outside the protocol.
    pub fn complete(&mut self, index: u32, result: Result<Status>) {
        let slot = &mut self.requests[index];
        assert_eq!(slot.stage, Stage::Running);
        (slot.status, slot.error) = match result {
            Ok(status) => (status, None),
            Err(error) => (Status::EMPTY, Some(error.owned_by(slot.owner))),
        };
        if !self.parts.is_empty() {
            self.parts.remove(&index);
        }
        self.requests.finish(index);
        self.events += 1;
    }

    pub(super) fn open_handshake(&mut self, index: u32) {
        let slot = &mut self.requests[index];
        slot.in_handshake = true;
        self.links.get(slot.peer).handshakes += 1;
    }

    /// Ends a send or receive that took more than one step.
    pub(super) fn finish_transfer(&mut self, index: u32) {
        let slot = &mut self.requests[index];
        slot.is_landing = slot.flights > 0;
        if slot.is_landing {
            return;
        }
        if std::mem::take(&mut slot.in_handshake) {
            self.links.get(slot.peer).handshakes -= 1;
        }
        if slot.copy.spilled() {
            self.spares.put(std::mem::take(&mut slot.copy));
        }
        slot.copy.clear();
        self.requests.finish(index);
    }
}
