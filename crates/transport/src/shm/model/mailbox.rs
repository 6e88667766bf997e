//! The model checker's stand-ins for `../mailbox.rs` and `../node.rs`: a node whose mailboxes are tiny, with one ring.

use std::sync::Arc;

use super::primitives::{AtomicU64, Region};
use super::{Bell, LINE, inbox, ring};
use crate::Peer;

pub(super) const RINGS: usize = 1;
pub(super) type Inbox = inbox::Inbox<8, LINE>;
pub(super) type InboxReader = inbox::Reader<8, LINE>;

#[derive(Clone, Copy)]
pub(super) struct Mailbox {
    words: Region,
    inbox: Region,
    ring: Region,
}

impl Mailbox {
    pub fn bell(self) -> Bell {
        Bell::new(self.words)
    }

    pub fn ring_holder(&self, _: usize) -> &AtomicU64 {
        self.words.word(0)
    }

    pub fn units_at_home(&self) -> &AtomicU64 {
        self.words.word(8)
    }

    pub fn inbox(self) -> Inbox {
        inbox::Inbox(self.inbox)
    }

    pub fn ring(self, _: usize) -> Region {
        self.ring
    }

    /// The model of shuttles follows their units, and not their bytes.
    pub fn shuttles(self) -> Region {
        self.words
    }
}

pub(super) struct Node {
    mailboxes: Vec<Mailbox>,
    peers: Vec<Peer>,
    seat: usize,
}

impl Node {
    /// One node as each of its ranks sees it.
    pub fn for_each_rank<const RANKS: usize>() -> [Arc<Node>; RANKS] {
        let sizes = [16, Inbox::SIZE, ring::FIRST_FRAME + 6 * LINE];
        let mailboxes = [sizes; RANKS].map(|sizes| sizes.map(Region::zeroed));
        let mailboxes = mailboxes.map(|[words, inbox, ring]| Mailbox { words, inbox, ring });
        let peers = || (0..RANKS as u32).map(Peer).collect();
        std::array::from_fn(|seat| Arc::new(Node { mailboxes: mailboxes.into(), peers: peers(), seat }))
    }

    pub fn peers(&self) -> &[Peer] {
        &self.peers
    }

    pub fn seat_of(&self, peer: Peer) -> Option<usize> {
        Some(peer.index())
    }

    pub fn own_seat(&self) -> usize {
        self.seat
    }

    pub fn mailbox(&self, seat: usize) -> Mailbox {
        self.mailboxes[seat]
    }

    pub fn own_mailbox(&self) -> Mailbox {
        self.mailbox(self.seat)
    }

    pub fn bell(&self, seat: usize) -> Bell {
        self.mailbox(seat).bell()
    }
}
