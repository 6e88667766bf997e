//! Context ids, which keep the traffic of communicators apart.
//!
//! Where the members share no parent, one of them numbers the id and tells the others. A child of a communicator
//! needs no message at all: its id is a hash of the parent's id, the child's place among its siblings, and its
//! members. Such ids have 125 bits, so even among 10^12 of them the chance that any two are equal is
//! about 10^-14.

use std::hash::Hash;

use siphasher::sip128::{Hasher128, SipHasher13};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{JobId, Process};

/// The kinds of traffic on one communicator, each of which is matched apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Program,
    Collective,
    Partitioned,
    /// Between the leaders who join two groups.
    Construction,
    /// Collectives within the local group of an intercommunicator.
    Local,
}

const KINDS: u64 = 8;
/// The serial numbers below this are those of contexts that need no exchange.
const FIRST_MADE: u64 = 2;

/// An id is never used again.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Context {
    origin: u64,
    serial: u64,
}

impl Context {
    fn numbered(leader: Process, number: u64) -> Self {
        Context { origin: u64::from(leader.job.0) << 32 | u64::from(leader.rank), serial: number * KINDS }
    }

    /// Of a job's `MPI_COMM_WORLD`.
    pub fn of_world(job: JobId) -> Self {
        Context::numbered(Process { job, rank: 0 }, 0)
    }

    /// Of a process's `MPI_COMM_SELF`.
    pub fn of_self(process: Process) -> Self {
        Context::numbered(process, 1)
    }

    pub(crate) fn made_by(leader: Process, count: u64) -> Self {
        Context::numbered(leader, FIRST_MADE + count)
    }

    /// The id that every process computes from this one and an equal `label`.
    #[inline]
    pub fn derive(self, label: impl Hash) -> Self {
        let mut hasher = SipHasher13::new_with_keys(self.origin, self.serial);
        label.hash(&mut hasher);
        let hash = hasher.finish128();
        Context { origin: hash.h1, serial: hash.h2 }.with(Traffic::Program)
    }

    pub(crate) fn traffic(self) -> Traffic {
        let others = [Traffic::Collective, Traffic::Partitioned, Traffic::Construction, Traffic::Local];
        others.into_iter().find(|&traffic| self.with(traffic) == self).unwrap_or(Traffic::Program)
    }

    /// The sibling context for another kind of traffic.
    pub fn with(self, traffic: Traffic) -> Self {
        Context { serial: self.serial - self.serial % KINDS + traffic as u64, ..self }
    }
}
