//! What `mpirun` and its hosts say to each other. Its own host gets the same orders, by a call.

use serde::{Deserialize, Serialize};
use volley_bootstrap::inquiry::Inquiry;
use volley_bootstrap::protocol::{Answer, Request, Ticket};
use volley_bootstrap::topology::CpuSet;
use volley_bootstrap::{JobId, Process};

use super::family::Exit;
use super::hangs::Sighting;
use crate::failure::{Failure, Result};
use crate::plan::hosts::{Destination, HostId};
use crate::plan::login::Login;
use crate::plan::output::Channel;
use crate::plan::{Capacity, Environment, MappedJob, Policy};
use crate::report::Account;

/// How much output a host may have on its way, before it stops reading from its ranks.
pub const OUTPUT_WINDOW: u32 = 256 << 10;
/// The most bytes of input or output in one message.
pub const CHUNK_BYTES: usize = 64 << 10;

/// What a piece of output takes of the window.
pub fn output_cost(text: &[u8]) -> u32 {
    text.len() as u32 + 64
}

/// From a host to one that it has logged in to.
#[derive(Serialize, Deserialize)]
pub enum Down {
    Alive,
    /// The first message.
    Charter(Box<Charter>),
    /// For one host, or for all.
    Order(Option<HostId>, Order),
}

#[derive(Serialize, Deserialize)]
pub enum Up {
    Alive,
    Report(HostId, Report),
    /// The last message: this host and those below it have finished.
    Done,
}

#[derive(Serialize, Deserialize)]
pub struct Charter {
    pub own: Destination,
    /// The hosts that this one answers for.
    pub below: Vec<Destination>,
    pub login: Login,
    pub environment: Environment,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Measure(Policy),
    /// Finds the programs and the CPUs. Hosts without ranks of the job ignore it, and all later orders about it.
    Prepare(Box<Launch>),
    Start(JobId),
    /// The records of some ranks. They come just before the end of a barrier.
    Addresses(JobId, Vec<(u32, Vec<u8>)>),
    EndBarrier(JobId),
    Answer {
        to: Process,
        serial: u32,
        answer: Answer,
    },
    /// Empty at the end of the input.
    Input(Vec<u8>),
    /// Gives back so much of the window.
    Printed(u32),
    Signal(i32),
    /// Of one rank, or of all.
    Inquire(JobId, Option<u32>, Inquiry),
    Forget(JobId),
    /// The last order.
    Finish {
        kill: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub ticket: Ticket,
    pub job: MappedJob,
    pub wiring: Wiring,
    /// Whether its ranks keep figures for a report.
    pub reports: bool,
}

/// What a rank's standard output and standard error are.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Wiring {
    /// Where both go the same way, one pipe keeps them in the order that they were written.
    pub shared: bool,
    /// The rows and columns of each that ends on a terminal.
    pub terminals: [Option<[u16; 2]>; 2],
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    Measured(Result<Capacity>),
    Prepared(JobId, Result<()>),
    Rank(Process, Deed),
    /// For the inquiry of this round.
    Seen(Process, u32, Sighting),
    /// The reader has room for more.
    InputTaken,
    Failed(Failure),
    Account(Box<Account>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Deed {
    Started {
        pid: i32,
        cpus: Option<CpuSet>,
        has_memory_limit: bool,
    },
    Sent(Request),
    /// The rank is a script, whose MPI program, if it had one, has gone.
    ProgramLeft,
    /// Empty at the end of the stream.
    Wrote(Channel, Vec<u8>),
    Exited(Exit),
}
