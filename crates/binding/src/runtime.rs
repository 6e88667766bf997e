//! The process's one engine, which starts for `MPI_Init` or the first MPI session and lives until exit.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use volley_bootstrap::Job;

use crate::prelude::*;

static JOB: OnceLock<Job> = OnceLock::new();
/// `MPI_COMM_WORLD` while it exists, and each MPI session. It changes under `CHANGING`.
static CLIENTS: AtomicU32 = AtomicU32::new(0);
static CHANGING: Mutex<()> = Mutex::new(());

/// Adds a client, and starts the engine if it is the first ever.
pub fn acquire() -> Result {
    let _changing = lock(&CHANGING);
    JOB.get_or_init(|| Job::join().unwrap_or_else(|error| error.exit())).set_active(true);
    CLIENTS.fetch_add(1, Relaxed);
    Ok(())
}

/// Removes a client. After the last one the process may exit.
pub fn release() {
    let _changing = lock(&CHANGING);
    if CLIENTS.fetch_sub(1, Relaxed) == 1 {
        job().set_active(false);
    }
}

pub fn job() -> &'static Job {
    JOB.get().expect("MPI has started")
}

#[inline(always)]
pub fn require_running() -> Result {
    if CLIENTS.load(Relaxed) == 0 { Err(not_running()) } else { Ok(()) }
}

#[cold]
#[inline(never)]
fn not_running() -> Error {
    match JOB.get() {
        None => error!(ERR_OTHER, "MPI is not initialized yet"; "call MPI_Init or MPI_Session_init first"),
        Some(_) => {
            error!(ERR_OTHER, "MPI is already finalized"; "move this call before MPI_Finalize, or the last MPI_Session_finalize")
        }
    }
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Ends the job, with a message that starts by saying who speaks.
pub fn abort(code: i32, message: &str) -> ! {
    let place = format!("({}, pid {})", host(), std::process::id());
    let job = JOB.get_or_init(|| Job::join().unwrap_or_else(|error| error.exit()));
    job.abort(code, &format!("volley: rank {} of {} {place}: {message}", job.process().rank, job.size()))
}
