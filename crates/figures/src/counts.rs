//! Counts of messages and bytes.

use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The length of a histogram of sizes, as in Open MPI.
pub const BUCKETS: usize = 66;

/// Empty messages have bucket 0, and those of `2^k` bytes up to twice that have bucket `k + 1`.
#[inline]
pub fn bucket(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}

/// Declares a struct of 64-bit words that can lie on a sheet and go to the launcher.
macro_rules! plain {
    ($(#[$note:meta])* pub struct $name:ident $fields:tt) => {
        $(#[$note])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub struct $name $fields
    };
}
pub(crate) use plain;

plain! {
    /// So many messages or operations, with so many bytes in all.
    pub struct Tally {
        pub count: u64,
        pub bytes: u64,
    }
}

impl Tally {
    #[inline]
    pub fn one(bytes: usize) -> Self {
        Tally { count: 1, bytes: bytes as u64 }
    }

    pub fn is_zero(self) -> bool {
        self == Tally::default()
    }

    pub fn times(self, factor: u64) -> Self {
        Tally { count: self.count.saturating_mul(factor), bytes: self.bytes.saturating_mul(factor) }
    }

    /// Takes away as much of `other` as there is, and gives the rest.
    pub fn deduct(&mut self, other: Tally) -> Tally {
        let less = |a: Tally, b: Tally| Tally {
            count: a.count.saturating_sub(b.count),
            bytes: a.bytes.saturating_sub(b.bytes),
        };
        let rest = less(other, *self);
        *self = less(*self, other);
        rest
    }
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Tally) {
        *self = Tally { count: self.count.wrapping_add(other.count), bytes: self.bytes.wrapping_add(other.bytes) };
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(tallies: I) -> Tally {
        let mut sum = Tally::default();
        tallies.for_each(|tally| sum += tally);
        sum
    }
}

/// Which way the data of a collective goes, seen from the rank that counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Out,
    In,
}

plain! {
    /// What a rank has counted for one peer.
    pub struct Traffic {
        pub program: Tally,
        /// The messages that the library sends for its own ends, collectives above all.
        pub internal: Tally,
        pub rma_sent: Tally,
        pub rma_fetched: Tally,
        /// By [`Flow`]: what collectives move beyond the even shares of [`CommTraffic`].
        pub collective: [Tally; 2],
    }
}

plain! {
    pub struct CollectiveCounts {
        pub one_to_all: Tally,
        pub all_to_one: Tally,
        pub all_to_all: Tally,
    }
}

impl CollectiveCounts {
    pub fn add(&mut self, other: Self) {
        self.one_to_all += other.one_to_all;
        self.all_to_one += other.all_to_one;
        self.all_to_all += other.all_to_all;
    }

    pub fn deduct(&mut self, other: Self) {
        self.one_to_all.deduct(other.one_to_all);
        self.all_to_one.deduct(other.all_to_one);
        self.all_to_all.deduct(other.all_to_all);
    }
}

plain! {
    /// What a rank has counted for one communicator. An even share is noted once, however many the members are.
    pub struct CommTraffic {
        pub classes: CollectiveCounts,
        /// By [`Flow`]: the share of each other member.
        pub each: [Tally; 2],
        /// What goes to each member of a higher rank.
        pub each_higher: Tally,
    }
}

impl CommTraffic {
    /// Deals out the even shares of the world rank `me` to the members, which are as [`runs`] gives them.
    pub fn spread(&self, members: &[Range<u32>], me: u32, mut add: impl FnMut(Range<u32>, Flow, Tally)) {
        let mut deal = |ranks: Range<u32>, is_higher: bool| {
            let higher = if is_higher { self.each_higher } else { Tally::default() };
            let shares = [(Flow::Out, self.each[0]), (Flow::In, self.each[1]), (Flow::Out, higher)];
            for (flow, share) in shares.into_iter().filter(|(_, share)| !share.is_zero() && !ranks.is_empty()) {
                add(ranks.clone(), flow, share);
            }
        };
        let mut is_higher = false;
        for run in members {
            if run.contains(&me) {
                deal(run.start..me, false);
                is_higher = true;
                deal(me + 1..run.end, true);
            } else {
                deal(run.clone(), is_higher);
            }
        }
    }
}

/// The same ranks in the same order, with consecutive ones joined.
pub fn runs(ranks: impl IntoIterator<Item = u32>) -> Vec<Range<u32>> {
    let mut runs: Vec<Range<u32>> = Vec::new();
    for rank in ranks {
        match runs.last_mut() {
            Some(run) if run.end == rank => run.end += 1,
            _ => runs.push(rank..rank + 1),
        }
    }
    runs
}
