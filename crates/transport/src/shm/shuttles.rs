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
const MOST_UNITS: u32 = 96;
/// Shorter payloads have the last quarter of a home to themselves, so that they break up no long run.
const SHORTEST_LONG: usize = 12 << 10;
const FOR_LONG: u64 = u64::MAX >> 16;
/// The longest shuttle. Each copy from another core takes a while to reach full speed, so it is longer than a frame.
pub(super) const LONGEST: usize = 64 << 10;
/// A rank keeps units of this many homes.
const MOST_HOMES: usize = 8;

/// The right to use a run of units. From the low end: the payload's length (20 bits), the number of units (6), the
/// first unit (6) and the home's seat.
#[derive(Clone, Copy)]
pub(super) struct Shuttle(pub u64);

impl Shuttle {
    fn len(self) -> usize {
        self.0 as usize % (1 << 20)
    }

    fn first_unit(self) -> usize {
        (self.0 >> 26) as usize % 64
    }

    pub fn seat(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn units(self) -> u64 {
        ((1 << ((self.0 >> 20) % 64)) - 1) << self.first_unit()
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
        let units = self.units & if len < SHORTEST_LONG { !FOR_LONG } else { FOR_LONG };
        (1..len.div_ceil(UNIT)).fold(units, |starts, shift| starts & units >> shift)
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

    /// A shuttle for `len` bytes, and its memory. In a burst a long payload takes a longest run, to keep that whole.
    #[inline]
    pub fn take(&mut self, len: usize, pace: Pace) -> Option<(Shuttle, Region)> {
        let room = if pace == Pace::Burst && len >= SHORTEST_LONG { LONGEST } else { len };
        let holding = self.find(room)?;
        let (first_unit, units) = (u64::from(holding.starts(room).trailing_zeros()), room.div_ceil(UNIT) as u64);
        let shuttle = Shuttle((holding.seat as u64) << 32 | first_unit << 26 | units << 20 | len as u64);
        holding.units &= !shuttle.units();
        Some((shuttle, holding.payload(shuttle)))
    }

    #[inline]
    fn find(&mut self, len: usize) -> Option<&mut Holding> {
        if let Some(position) = self.holdings.iter().position(|holding| holding.starts(len) != 0) {
            return Some(&mut self.holdings[position]);
        }
        // Units that were sent home are in no better place than the ring, so short payloads do not pay to fetch them.
        let mailbox = self.node.own_mailbox();
        if len < SHORTEST_LONG || mailbox.units_at_home().load(Relaxed) == 0 {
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
