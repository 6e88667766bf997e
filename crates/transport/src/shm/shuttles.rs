//! Buffers that travel with their payload, and stay with the receiver for a send of its own.
//!
//! Writing a line that another core holds costs as much as reading one. A buffer that a rank has just read is already
//! in its own cache, so when traffic flows both ways each line crosses once for each message, and not twice. A rank
//! that holds no buffer writes into the ring, so nobody ever waits for one.
//!
//! Each rank starts with 64 units in its mailbox, their home. A shuttle is a run of units. Taking the lowest free run
//! keeps the ones in use few, and lays a message's pieces end to end, so the reader's prefetcher runs on across them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Node, Region};
use crate::Pace;

const UNIT: usize = 4096;
pub(super) const HOME_SIZE: usize = UNIT * u64::BITS as usize;

/// A rank that holds this many units sends further ones home, so that a peer that has mostly sent is not left bare.
const MOST_UNITS: u32 = 80;
/// Units that were sent home are in no better place than the ring, and cost more, so only long payloads fetch them.
const SHORTEST_RECALL: usize = 16 << 10;
/// A rank keeps units of this many homes.
const MOST_HOMES: usize = 8;

/// The right to use a run of units. From the low end: the length in bytes (24 bits), the first unit (8), the home's seat.
#[derive(Clone, Copy)]
pub(super) struct Shuttle(pub u64);

impl Shuttle {
    fn len(self) -> usize {
        self.0 as usize % (1 << 24)
    }

    fn first_unit(self) -> usize {
        usize::from((self.0 >> 24) as u8)
    }

    fn seat(self) -> usize {
        (self.0 >> 32) as usize
    }

    fn units(self) -> u64 {
        ((1 << self.len().div_ceil(UNIT)) - 1) << self.first_unit()
    }
}

/// The units of one home that this rank holds.
#[derive(Clone, Copy)]
struct Holding {
    seat: usize,
    memory: Region,
    units: u64,
}

impl Holding {
    /// The units at which `len` free bytes start.
    #[inline]
    fn starts(&self, len: usize) -> u64 {
        (1..len.div_ceil(UNIT)).fold(self.units, |starts, shift| starts & self.units >> shift)
    }

    #[inline]
    fn payload(&self, shuttle: Shuttle) -> Region {
        self.memory.part(shuttle.first_unit() * UNIT, shuttle.len())
    }
}

/// The units that a rank holds.
pub(super) struct Shuttles {
    /// The first is the home of the latest arrival, whose units are the most likely to be in cache.
    holdings: Vec<Holding>,
    node: Arc<Node>,
}

impl Shuttles {
    pub fn new(node: Arc<Node>) -> Self {
        let own = Holding { seat: node.own_seat(), memory: node.own_mailbox().shuttles(), units: u64::MAX };
        Shuttles { holdings: vec![own], node }
    }

    /// Whether [`take`](Self::take) would succeed. `len` is more than none, and less than a home holds.
    #[inline]
    pub fn can_carry(&mut self, len: usize) -> bool {
        self.find(len).is_some()
    }

    /// A shuttle for `len` bytes, and its memory. The odd lengths of a burst go to the far end of a home, where they
    /// break up none of the long runs that travel beside them.
    #[inline]
    pub fn take(&mut self, len: usize, pace: Pace) -> Option<(Shuttle, Region)> {
        let holding = self.find(len)?;
        let starts = holding.starts(len);
        let first_unit = u64::from(if pace == Pace::Burst { starts.ilog2() } else { starts.trailing_zeros() });
        let shuttle = Shuttle((holding.seat as u64) << 32 | first_unit << 24 | len as u64);
        holding.units &= !shuttle.units();
        Some((shuttle, holding.payload(shuttle)))
    }

    #[inline]
    fn find(&mut self, len: usize) -> Option<&mut Holding> {
        if let Some(position) = self.holdings.iter().position(|holding| holding.starts(len) != 0) {
            return Some(&mut self.holdings[position]);
        }
        let mailbox = self.node.own_mailbox();
        if len < SHORTEST_RECALL || mailbox.units_at_home().load(Relaxed) == 0 {
            return None;
        }
        let own = self.holding(self.node.own_seat());
        // ORDERING(shuttle-home): pairs with the Release in `send_home`, whose reads thus precede our writes.
        own.units |= mailbox.units_at_home().swap(0, Acquire);
        Some(own).filter(|own| own.starts(len) != 0)
    }

    /// The memory of a shuttle that has arrived.
    #[inline]
    pub fn payload(&mut self, shuttle: Shuttle) -> Region {
        self.holding(shuttle.seat()).payload(shuttle)
    }

    /// Keeps a shuttle that this rank has finished with.
    #[inline]
    pub fn put(&mut self, shuttle: Shuttle) {
        let held: u32 = self.holdings.iter().map(|holding| holding.units.count_ones()).sum();
        if shuttle.seat() == self.node.own_seat() || held < MOST_UNITS {
            self.holding(shuttle.seat()).units |= shuttle.units();
        } else {
            self.send_home(shuttle.seat(), shuttle.units());
        }
    }

    #[inline]
    fn holding(&mut self, seat: usize) -> &mut Holding {
        if self.holdings[0].seat != seat {
            self.bring_to_front(seat);
        }
        &mut self.holdings[0]
    }

    fn bring_to_front(&mut self, seat: usize) {
        let position = self.holdings.iter().position(|holding| holding.seat == seat).unwrap_or_else(|| {
            if self.holdings.len() == MOST_HOMES {
                let oldest = self.holdings.pop().expect("the list is full");
                self.send_home(oldest.seat, oldest.units);
            }
            self.holdings.push(Holding { seat, memory: self.node.mailbox(seat).shuttles(), units: 0 });
            self.holdings.len() - 1
        });
        self.holdings[..=position].rotate_right(1);
    }

    fn send_home(&self, seat: usize, units: u64) {
        if units != 0 {
            self.node.mailbox(seat).units_at_home().fetch_or(units, Release);
        }
    }
}
