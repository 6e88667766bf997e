//! `MPI_Init`, `MPI_Finalize` and what depends on them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::consts::ThreadLevel;
use crate::prelude::*;

struct World {
    level: ThreadLevel,
    main_thread: rustix::thread::Pid,
}

/// How users of Open MPI and MPICH give `MPI_Init` a thread level. To overlook it would make a deadlock of a correct job.
const LEVEL_VARIABLES: [&str; 2] = ["OMPI_MPI_THREAD_LEVEL", "MPIR_CVAR_DEFAULT_THREAD_LEVEL"];

static WORLD: OnceLock<World> = OnceLock::new();
static INIT_CALLED: AtomicBool = AtomicBool::new(false);
static FINALIZED: AtomicBool = AtomicBool::new(false);

pub fn init() -> Result {
    start(LEVEL_VARIABLES.into_iter().find_map(level_in).unwrap_or(ThreadLevel::Single))
}

fn level_in(variable: &str) -> Option<ThreadLevel> {
    match std::env::var(variable).ok()?.to_ascii_uppercase().trim_start_matches("MPI_").trim_start_matches("THREAD_") {
        "1" | "FUNNELED" => Some(ThreadLevel::Funneled),
        "2" | "SERIALIZED" => Some(ThreadLevel::Serialized),
        "3" | "MULTIPLE" => Some(ThreadLevel::Multiple),
        _ => None,
    }
}

/// The engine is always safe for threads, so a program gets the level that it asks for.
pub fn init_thread(required: ThreadLevel, provided: Out<ThreadLevel>) -> Result {
    start(required)?;
    provided.set(required)
}

fn start(level: ThreadLevel) -> Result {
    ensure!(!INIT_CALLED.swap(true, Relaxed), ERR_OTHER, "MPI_Init has been called before, and may be called only once";
        "ask MPI_Initialized first, or use MPI_Session_init, which may be called any number of times");
    runtime::acquire()?;
    let engine = runtime::engine();
    if level == ThreadLevel::Multiple {
        engine.expect_many_callers()
    } else {
        engine.promise_one_caller()
    }
    for (handle, inner) in [
        (consts::COMM_WORLD, volley_engine::Comm::world(engine)),
        (consts::COMM_SELF, volley_engine::Comm::only_self(engine)),
    ] {
        let comm = Comm::new(handle, inner, HandlerSlot::default());
        comm.set_name(handle.to_string().as_bytes());
        handle.define(Some(Arc::new(comm)));
    }
    WORLD.get_or_init(|| World { level, main_thread: rustix::thread::gettid() });
    crate::procedures::comm::dynamic::meet_parents(consts::COMM_WORLD.get()?)
}

pub fn finalize() -> Result {
    world()?;
    ensure!(!FINALIZED.load(Relaxed), ERR_OTHER, "MPI_Finalize has been called before");
    // Delete functions run while all of MPI still works.
    [consts::COMM_SELF, consts::COMM_WORLD].into_iter().try_for_each(Attributes::clear::<Comm>)?;
    runtime::release_world(&consts::COMM_WORLD.get::<Comm>()?.inner)?;
    for handle in [consts::COMM_WORLD, consts::COMM_SELF] {
        handle.define::<Comm>(None);
    }
    // ORDERING(finalized): pairs with the load in `finalized`.
    FINALIZED.store(true, Release);
    Ok(())
}

fn world() -> Result<&'static World> {
    WORLD.get().ok_or_else(|| error!(ERR_OTHER, "MPI_Init has not been called"; "a program that uses only sessions does not need this call"))
}

pub fn initialized(flag: Out<bool>) -> Result {
    flag.set(WORLD.get().is_some())
}

pub fn finalized(flag: Out<bool>) -> Result {
    // ORDERING(finalized): pairs with the store in `finalize`.
    flag.set(FINALIZED.load(Acquire))
}

pub fn query_thread(provided: Out<ThreadLevel>) -> Result {
    provided.set(WORLD.get().map_or(ThreadLevel::Multiple, |world| world.level))
}

pub fn is_thread_main(flag: Out<bool>) -> Result {
    flag.set(world()?.main_thread == rustix::thread::gettid())
}

/// Ends the whole job, whatever the communicator, as the standard allows.
pub fn abort(errorcode: Arg) -> Result {
    // The code becomes the exit status, so it is not translated.
    let errorcode = errorcode.word() as i32;
    runtime::abort(errorcode, &format!("MPI_Abort was called with the code {errorcode}"))
}
