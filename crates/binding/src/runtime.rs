//! The process's one engine, which starts for `MPI_Init` or the first MPI session and lives until exit.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, OnceLock};

use volley_bootstrap::Job;
use volley_engine::Engine;
use volley_engine::monitor::CallTimer;

use crate::prelude::*;
use crate::procedures::tool::{controls, deliver};

static JOB: LazyLock<Arc<Job>> = LazyLock::new(|| Arc::new(Job::join().unwrap_or_else(|error| error.exit())));
static ENGINE: OnceLock<volley_engine::Result<Arc<Engine>>> = OnceLock::new();
/// `MPI_COMM_WORLD` while it exists, and each MPI session.
static CLIENTS: AtomicU32 = AtomicU32::new(0);

/// Adds a client, and starts the engine if it is the first ever.
pub fn acquire() -> volley_engine::Result<()> {
    let start = |settings| ENGINE.get_or_init(|| Engine::start_with(JOB.clone(), settings));
    ENGINE.get().map_or_else(|| controls::with_initial_settings(start), Ok)?.as_ref().map_err(Clone::clone)?.enter()?;
    // ORDERING(clients): pairs with the load in `require_running`, after which the engine is visible.
    CLIENTS.fetch_add(1, Release);
    Ok(())
}

/// Removes a session. After the last client the process may exit.
pub fn release() {
    deliver();
    engine().leave();
    CLIENTS.fetch_sub(1, Relaxed);
}

/// Removes `MPI_COMM_WORLD`, together with its other ranks.
pub fn release_world(world: &volley_engine::Comm) -> volley_engine::Result<()> {
    deliver();
    engine().leave_with(world)?;
    CLIENTS.fetch_sub(1, Relaxed);
    Ok(())
}

#[inline(always)]
pub fn engine() -> &'static Arc<Engine> {
    match ENGINE.get() {
        Some(Ok(engine)) => engine,
        _ => panic!("MPI has not started"),
    }
}

/// The engine, if it has ever started.
pub fn started() -> Option<&'static Engine> {
    ENGINE.get()?.as_deref().ok()
}

/// Times a call for `mpirun --report`, until the value is dropped.
#[cold]
#[inline(never)]
pub fn time_call(name: &'static str) -> Option<CallTimer<'static>> {
    started()?.time_call(name)
}

pub fn job() -> &'static Job {
    &JOB
}

#[inline(always)]
pub(crate) fn require_running() -> Result {
    // ORDERING(clients): pairs with the addition in `acquire`.
    if CLIENTS.load(Acquire) == 0 { Err(not_running()) } else { Ok(()) }
}

#[cold]
#[inline(never)]
fn not_running() -> Error {
    match ENGINE.get() {
        None => error!(ERR_OTHER, "MPI is not initialized yet"; "call MPI_Init or MPI_Session_init first"),
        Some(_) => {
            error!(ERR_OTHER, "MPI is already finalized"; "move this call before MPI_Finalize, or the last MPI_Session_finalize")
        }
    }
}

/// Whether calls take CUDA memory on this machine. It may be asked before the engine has started.
pub fn supports_cuda() -> bool {
    volley_gpu::is_supported() && (ENGINE.get().is_some() || controls::current().is_ok_and(|it| it.cuda))
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Ends the job, with a message that starts by saying who speaks.
pub fn abort(code: i32, message: &str) -> ! {
    volley_engine::abort(job(), code, message)
}
