//! Context ids, which keep the traffic of communicators apart.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{JobId, Process};

/// The kinds of traffic on one communicator, each of which is matched apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Program,
    Collective,
    Partitioned,
    /// Constructors that only some of the members call.
    Construction,
    /// Collectives within the local group of an intercommunicator.
    Local,
}

const KINDS: u64 = 8;
/// The serial numbers below this are those of contexts that need no exchange.
const FIRST_MADE: u64 = 3;

/// The process that made the id, and that process's count. An id is never used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Context {
    job: u32,
    rank: u32,
    serial: u64,
}

impl Context {
    fn numbered(leader: Process, number: u64) -> Self {
        Context { job: leader.job.0, rank: leader.rank, serial: number * KINDS }
    }

    /// Of a job's `MPI_COMM_WORLD`.
    pub fn of_world(job: JobId) -> Self {
        Context::numbered(Process { job, rank: 0 }, 0)
    }

    /// Of a process's `MPI_COMM_SELF`.
    pub fn of_self(process: Process) -> Self {
        Context::numbered(process, 1)
    }

    /// In which a job's processes meet when they have no communicator in common yet.
    pub fn of_meetings(job: JobId) -> Self {
        Context::numbered(Process { job, rank: 0 }, 2)
    }

    pub(crate) fn made_by(leader: Process, count: u64) -> Self {
        Context::numbered(leader, FIRST_MADE + count)
    }

    /// The sibling context for another kind of traffic.
    pub fn with(self, traffic: Traffic) -> Self {
        Context { serial: self.serial - self.serial % KINDS + traffic as u64, ..self }
    }
}
