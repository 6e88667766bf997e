//! The layout of one rank's part of the node's memory.

use super::primitives::{AtomicU32, AtomicU64, Region};
use super::{APART, Bell, LINE, inbox, shuttles};

/// How many busy peers can have a ring at once: enough for a halo exchange in three dimensions and a few trees.
pub(super) const RINGS: usize = 16;
/// Seven of the longest frames keep both sides copying, and still fit any core's own cache.
const RING_SIZE: usize = 256 << 10;

const INBOX_SLOTS: usize = 512;
const INBOX_DATA: usize = 128 << 10;
pub(super) type Inbox = inbox::Inbox<INBOX_SLOTS, INBOX_DATA>;
pub(super) type InboxReader = inbox::Reader<INBOX_SLOTS, INBOX_DATA>;

/// The largest page size of the supported processors.
const PAGE: usize = 64 << 10;

const BELL: usize = 0;
const URGED: usize = APART;
const IDENTITY: usize = 2 * APART;
const UNITS_AT_HOME: usize = 3 * APART;
const RING_HOLDERS: usize = 4 * APART;
const INBOX: usize = RING_HOLDERS + (8 * RINGS).next_multiple_of(APART);
/// Shuttles start in the middle of a page, since programs' buffers tend to start near the beginning of one. A copy
/// between like places stalls, as the processor takes its loads for those of recent stores.
const SHUTTLES: usize = (INBOX + Inbox::SIZE).next_multiple_of(4096) + 2048;
const FIRST_RING: usize = (SHUTTLES + shuttles::HOME_SIZE).next_multiple_of(PAGE);
const COMMONS: usize = FIRST_RING + RINGS * RING_SIZE;

#[derive(Clone, Copy)]
pub(super) struct Mailbox(pub Region);

impl Mailbox {
    pub fn size(commons: usize) -> usize {
        COMMONS + commons.next_multiple_of(PAGE)
    }

    pub fn bell(self) -> Bell {
        Bell::new(self.0.part(BELL, LINE))
    }

    /// Not zero from when a peer calls on the owner's service thread until that answers.
    pub fn urged(&self) -> &AtomicU32 {
        self.0.half_word(URGED)
    }

    /// Where the owner says how to reach its private memory.
    pub fn identity(self) -> Region {
        self.0.part(IDENTITY, LINE)
    }

    /// Not zero while a peer holds the ring.
    pub fn ring_holder(&self, ring: usize) -> &AtomicU64 {
        self.0.word(RING_HOLDERS + 8 * ring)
    }

    pub fn inbox(self) -> Inbox {
        inbox::Inbox(self.0.part(INBOX, Inbox::SIZE))
    }

    /// A bit for each unit of the owner's shuttles that another rank has sent home.
    pub fn units_at_home(&self) -> &AtomicU64 {
        self.0.word(UNITS_AT_HOME)
    }

    pub fn shuttles(self) -> Region {
        self.0.part(SHUTTLES, shuttles::HOME_SIZE)
    }

    pub fn ring(self, ring: usize) -> Region {
        self.0.part(FIRST_RING + ring * RING_SIZE, RING_SIZE)
    }

    pub fn commons(self) -> Region {
        self.0.part(COMMONS, self.0.size() - COMMONS)
    }
}
