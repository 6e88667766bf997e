//! What this process remembers about each peer that it has exchanged messages with.

use std::collections::VecDeque;

use volley_transport::{Pace, Peer};

use super::device::Handovers;
use super::mailroom::Address;
use super::wire::Envelope;

/// A send as the protocol sees it.
#[derive(Clone, Copy)]
pub struct Letter {
    pub address: Address,
    pub envelope: Envelope,
    /// The receiver's rank in the channel.
    pub dest: i32,
    pub tag: i32,
    pub synchronous: bool,
    pub pace: Pace,
}

/// Something that waits for room in the transport.
#[derive(Clone, Copy)]
pub enum Outgoing {
    /// A message's envelope, and the part that travels unasked.
    Message { slot: u32, letter: Letter },
    /// A frame of the protocol's own, with an optional word for its head.
    Notice { kind: u8, word: u32, head: Option<u64> },
}

#[derive(Default)]
pub struct Link {
    /// The channel of the last envelope that was sent, which `AGAIN` repeats.
    pub last_sent: Address,
    /// The peer has asked for envelopes only.
    pub throttled: bool,
    /// The last envelope that arrived, and where it led.
    pub last_envelope: Envelope,
    pub last_arrival: Address,
    /// The slot that `MORE` continues.
    pub arriving: u32,
    /// We have asked the peer for envelopes only.
    pub throttling: bool,
    /// Whether the peer is in the list of those with a backlog.
    pub listed: bool,
    /// Transfers that cannot end unless the peer makes progress.
    pub handshakes: usize,
    /// How long `bulk` has waited for a buffer from the peer.
    pub turns_waited: u8,
    /// Leaves in order, which keeps messages from overtaking each other.
    pub backlog: VecDeque<Outgoing>,
    /// Matched sends with data left. They yield to the backlog, so a long message delays no short one.
    pub bulk: VecDeque<u32>,
    pub handovers: Handovers,
}

impl Link {
    pub fn has_outgoing(&self) -> bool {
        !self.backlog.is_empty() || !self.bulk.is_empty() || self.handovers.is_fetching()
    }
}

/// Links by peer, made on first use.
#[derive(Default)]
pub struct Links {
    links: Vec<Option<Box<Link>>>,
    /// The peers that have something outgoing.
    pub backlogged: Vec<Peer>,
}

impl Links {
    #[inline(always)]
    pub fn get(&mut self, peer: Peer) -> &mut Link {
        if !matches!(self.links.get(peer.index()), Some(Some(_))) {
            return self.open(peer);
        }
        self.links[peer.index()].as_mut().expect("it was just seen")
    }

    #[cold]
    fn open(&mut self, peer: Peer) -> &mut Link {
        if self.links.len() <= peer.index() {
            self.links.resize_with(peer.index() + 1, || None);
        }
        self.links[peer.index()].insert(Box::default())
    }

    /// The link to a peer, which the caller is about to give something outgoing.
    pub fn get_for_sending(&mut self, peer: Peer) -> &mut Link {
        if !std::mem::replace(&mut self.get(peer).listed, true) {
            self.backlogged.push(peer);
        }
        self.get(peer)
    }

    pub fn notify(&mut self, peer: Peer, kind: u8, word: u32, head: Option<u64>) {
        self.get_for_sending(peer).backlog.push_back(Outgoing::Notice { kind, word, head });
    }

    pub fn iter(&self) -> impl Iterator<Item = (Peer, &Link)> {
        (0..).map(Peer).zip(&self.links).filter_map(|(peer, link)| Some((peer, link.as_deref()?)))
    }
}
