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

const UNIT: usize = 4096;
pub(super) const HOME_SIZE: usize = UNIT * u64::BITS as usize;

/// A rank keeps this many units of other homes, from this many homes, and sends further ones back.
const MOST_FOREIGN_UNITS: u32 = u64::BITS;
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
    fn take(&mut self, len: usize) -> Option<Shuttle> {
        let starts = self.starts(len);
        if starts == 0 {
            return None;
        }
        let shuttle = Shuttle((self.seat as u64) << 32 | u64::from(starts.trailing_zeros()) << 24 | len as u64);
        self.units &= !shuttle.units();
        Some(shuttle)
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

    pub fn can_carry(&self, len: usize) -> bool {
        self.holdings.iter().any(|holding| holding.starts(len) != 0)
    }

    /// A shuttle for `len` bytes, which are more than none and less than a home holds, and its memory.
    #[inline]
    pub fn take(&mut self, len: usize) -> Option<(Shuttle, Region)> {
        let take_from = |holding: &mut Holding| holding.take(len).map(|shuttle| (shuttle, holding.payload(shuttle)));
        self.holdings.iter_mut().find_map(take_from).or_else(|| {
            let mailbox = self.node.own_mailbox();
            if mailbox.units_at_home().load(Relaxed) == 0 {
                return None;
            }
            let own = self.holding(self.node.own_seat());
            // ORDERING(shuttle-home): pairs with the Release in `send_home`, whose reads thus precede our writes.
            own.units |= mailbox.units_at_home().swap(0, Acquire);
            take_from(own)
        })
    }

    /// The memory of a shuttle that has arrived.
    #[inline]
    pub fn payload(&mut self, shuttle: Shuttle) -> Region {
        self.holding(shuttle.seat()).payload(shuttle)
    }

    /// Keeps a shuttle that this rank has finished with.
    #[inline]
    pub fn put(&mut self, shuttle: Shuttle) {
        let own_seat = self.node.own_seat();
        let foreign = self.holdings.iter().filter(|holding| holding.seat != own_seat);
        if shuttle.seat() == own_seat
            || foreign.map(|holding| holding.units.count_ones()).sum::<u32>() < MOST_FOREIGN_UNITS
        {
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
