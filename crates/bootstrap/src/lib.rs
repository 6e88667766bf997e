//! How a rank finds its job, the messages that it shares with its launcher, and the layout of the machine.

mod files;
mod foreign;
pub mod handshake;
pub mod inquiry;
mod job;
mod libraries;
pub mod limits;
mod own;
mod private;
pub mod protocol;
mod stdio;
pub mod topology;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

pub use files::receive_with_file;
pub use foreign::number_nodes;
pub use job::Job;
pub use libraries::for_each_library;
pub use protocol::SpawnCommand;
pub use stdio::without_signals;

/// The most ranks in a job.
pub const MAX_RANKS: u32 = 1 << 20;

/// Names a job. Each launcher counts from a random start, so jobs that meet later differ without any agreement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u32);

/// Names a process, in whatever job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Process {
    pub job: JobId,
    pub rank: u32,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

const HOW_TO_REACH: &str = "ranks must run as mpirun's user, in its network namespace, while it is running";

/// Why a process could not join its job, or lost it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this program was started by {launcher} ({variable} is set), in a way that Volley cannot talk to; \
         start it with Volley's mpirun, or with a launcher that offers PMI or PMIx, such as srun --mpi=pmi2"
    )]
    ForeignLauncher { launcher: &'static str, variable: &'static str, is_first: bool },
    #[error(
        "{} is damaged; start the program with mpirun, or unset the variable to run it alone",
        protocol::TICKET_VARIABLE
    )]
    BadTicket,
    #[error("cannot reach mpirun: {0}; {cure}", cure = limits::cure(.0).unwrap_or(HOW_TO_REACH))]
    Unreachable(#[from] std::io::Error),
    #[error("cannot work with the launcher that started this program: {0}")]
    Foreign(String),
    #[error("mpirun refused this process: {0}")]
    Refused(String),
    /// A request that the launcher could not meet. The job goes on.
    #[error("{0}")]
    Declined(String),
    #[error("the kernel gave no random numbers for the job's secret: {0}")]
    NoRandomness(std::io::Error),
}

impl Error {
    /// Reports the error and ends the process. Of the ranks of a foreign launcher only the first one speaks.
    pub fn exit(self) -> ! {
        if let Self::ForeignLauncher { is_first: false, .. } = self {
            // That launcher may kill every rank when one fails, so the first needs a head start.
            std::thread::sleep(std::time::Duration::from_secs(1));
        } else {
            stdio::flush();
            stdio::print_error(&format!("volley: {self}"));
        }
        stdio::exit_now(1)
    }
}

/// The exit status of a job that failed with `code`, which is never that of success.
pub fn failure_status(code: i32) -> u8 {
    (code as u8).max(1)
}

/// The exit status of a job that a rank has ended. One that says nothing may end it as a success.
pub fn abort_status(code: i32, message: &str) -> u8 {
    if message.is_empty() { code as u8 } else { failure_status(code) }
}

/// For a rank that finds a peer gone. The launcher, which knows why, has this long to end the job first.
pub const LAUNCHERS_HEAD_START: std::time::Duration = std::time::Duration::from_secs(5);

pub fn random<const LEN: usize>() -> std::io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    // Requests of up to 256 bytes are never cut short.
    rustix::io::retry_on_intr(|| getrandom(&mut bytes[..], GetRandomFlags::empty()))?;
    Ok(bytes)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
