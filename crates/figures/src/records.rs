//! The layout of a sheet: a [`Header`], and then records, each behind a [`Label`]. Times are in nanoseconds.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::counts::plain;
use crate::{BUCKETS, CommTraffic, Tally, Traffic};

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// Where the next record goes.
    pub(crate) used: u64,
    /// How many records found no room.
    pub(crate) omitted: u64,
    pub(crate) started: u64,
    /// 0 while MPI is in use.
    pub ended: u64,
    /// For how long at least one thread has been in a call, and since when one is (or 0).
    pub inside: u64,
    pub inside_since: u64,
    pub file_reads: Tally,
    pub file_writes: Tally,
    /// By [`bucket`](crate::bucket).
    pub message_sizes: [Tally; BUCKETS],
    pub one_sided_sizes: [Tally; BUCKETS],
    /// Of the blocks that collectives move between two ranks.
    pub collective_sizes: [Tally; BUCKETS],
}

/// A record is its body, two pieces of bytes, and padding to whole words.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Label {
    pub kind: u32,
    pub body: u32,
    pub name: u32,
    pub members: u32,
}

impl Label {
    pub fn record_len(&self) -> usize {
        (size_of::<Label>() + self.body as usize + self.name as usize + self.members as usize).next_multiple_of(8)
    }
}

pub trait Record: FromBytes + IntoBytes + Immutable + KnownLayout {
    const KIND: u32;
}

plain! {
    pub struct PeerRecord {
        pub rank: u64,
        pub traffic: Traffic,
        /// How long this rank has waited for the peer.
        pub waited: u64,
    }
}

plain! {
    /// The calls of one procedure.
    pub struct CallTimes {
        pub count: u64,
        pub time: u64,
        /// The part of `time` in which nothing moved.
        pub waiting: u64,
        pub longest: u64,
    }
}

impl CallTimes {
    #[inline]
    pub fn add_call(&mut self, time: u64, waiting: u64) {
        self.merge(CallTimes { count: 1, time, waiting: waiting.min(time), longest: time });
    }

    #[inline]
    pub fn merge(&mut self, other: CallTimes) {
        self.count = self.count.wrapping_add(other.count);
        self.time = self.time.wrapping_add(other.time);
        self.waiting = self.waiting.wrapping_add(other.waiting);
        self.longest = self.longest.max(other.longest);
    }
}

plain! {
    /// A call that has not returned.
    pub struct Visit {
        /// The [offset](crate::At::offset) of the procedure's [`CallTimes`], or 0 if this record is free.
        pub call: u64,
        pub since: u64,
        /// The waits that have ended, and the start of the one that has not (or 0).
        pub waited: u64,
        pub waiting_since: u64,
    }
}

impl Record for PeerRecord {
    const KIND: u32 = 1;
}

impl Record for CallTimes {
    const KIND: u32 = 2;
}

impl Record for Visit {
    const KIND: u32 = 3;
}

impl Record for CommTraffic {
    const KIND: u32 = 4;
}
