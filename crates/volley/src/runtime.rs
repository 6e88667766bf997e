//! The start and the end of MPI in this process. The engine itself is never freed, so no object can outlive it.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::{Display, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use volley_bootstrap::Job;
use volley_engine::Engine;
use volley_engine::monitor::{CallTimer, is_timing};

use crate::{Comm, Error, ErrorClass, Result};

/// The exit status of any Rust program that panics.
const PANICKED: i32 = 101;

static JOB: LazyLock<Arc<Job>> = LazyLock::new(|| Arc::new(Job::join().unwrap_or_else(|error| error.exit())));
static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Starts MPI, calls `program` with the communicator of all ranks, and ends MPI together with them.
///
/// If `program` returns an error, or any thread panics while it runs, the whole job ends with this rank's number and
/// message, so that no rank is left waiting. A communicator, window or file that outlives the call only gives errors.
///
/// ```
/// let size = volley::run(|world| Ok(world.size()));
/// assert!(size >= 1);
/// ```
///
/// # Panics
/// If it has been called before in this process.
pub fn run<T>(program: impl FnOnce(&mut Comm) -> Result<T, Box<dyn std::error::Error>>) -> T {
    let original = start().unwrap_or_else(|error| abort(1, format_args!("MPI could not start: {error}")));
    let mut world = Comm::new(original.clone());
    let value = without_unwinding(|| program(&mut world)).unwrap_or_else(|error| abort(1, with_sources(&*error)));
    if !world.is(&original) {
        // Another thread might be in a collective on it, and the end of MPI is one too.
        abort(1, "the world was swapped for another communicator, and not put back before the end of volley::run");
    }
    let _timer = timer("run");
    engine().leave_with(&original).unwrap_or_else(|error| abort(1, format_args!("MPI could not end: {error}")));
    HAS_ENDED.store(true, Relaxed);
    // Futures that still wait now fail.
    engine().wake_waiters();
    value
}

fn start() -> Result<Arc<volley_engine::Comm>> {
    assert!(!HAS_STARTED.swap(true, Relaxed), "volley::run may be called only once in a process");
    let started = Engine::start(JOB.clone())?;
    let engine = ENGINE.get_or_init(|| started);
    engine.enter()?;
    end_the_job_on_panics();
    let world = volley_engine::Comm::world(engine);
    world.set_name("world");
    // Those who spawned this job wait for it.
    world.meet_parents()?;
    Ok(world)
}

fn end_the_job_on_panics() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let has_ended = HAS_ENDED.load(Relaxed);
        // The standard hook prints the backtrace, if one is wanted.
        if has_ended || Backtrace::capture().status() == BacktraceStatus::Captured {
            earlier(panic);
        }
        if !has_ended {
            abort(PANICKED, panic);
        }
    }));
}

fn with_sources(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        _ = write!(text, ": {source}");
    }
    text
}

/// Ends the whole job at once, with an exit status and a message that is printed after this rank's number.
///
/// ```should_panic
/// volley::run(|_world| -> Result<(), _> { volley::abort(3, "the mesh has a hole") })
/// ```
pub fn abort(status: i32, message: impl Display) -> ! {
    volley_engine::abort(&JOB, status, &message.to_string())
}

/// Runs the program's code where a panic must not pass, even if the program has set a panic hook of its own.
#[inline(always)]
pub(crate) fn without_unwinding<T>(code: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        abort(PANICKED, format_args!("panicked: {}", message.unwrap_or("(no message)")))
    })
}

#[inline(always)]
pub(crate) fn engine() -> &'static Arc<Engine> {
    ENGINE.get().expect("only `run` makes objects, once the engine has started")
}

/// Counts the time until the value is dropped towards a call, for `mpirun --report`.
#[inline(always)]
pub(crate) fn timer(call: &'static str) -> Option<CallTimer<'static>> {
    if is_timing() { engine().time_call(call) } else { None }
}

#[inline(always)]
pub(crate) fn require_running() -> Result<()> {
    if HAS_ENDED.load(Relaxed) { Err(has_ended()) } else { Ok(()) }
}

#[cold]
fn has_ended() -> Error {
    Error::new(ErrorClass::Other, "MPI has ended", "make this call before volley::run returns")
}
