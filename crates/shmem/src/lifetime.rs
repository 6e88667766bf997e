//! How a PE starts and ends. OpenSHMEM is one more client of the process's engine, so MPI may come and go beside it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use volley_binding::runtime;
use volley_engine::{Comm, Context, Result};

use crate::call::{Call, bad, stop};
use crate::environment;
use crate::heap::Heap;
use crate::image::Image;
use crate::pe::{IS_RUNNING, PE, Pe, Peer};
use crate::routes::{Route, Routes};
use crate::team::Teams;

pub const THREAD_MULTIPLE: c_int = 3;

static ROUTES: OnceLock<Routes> = OnceLock::new();

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Where each PE's heap can be reached without its window.
///
/// Atomics that bypass the window are atomic with those that a target carries out for a message, but not with those
/// made by cross-memory attach. So nobody bypasses it unless all PEs have mapped the heaps of all their neighbours.
async fn find_peers(world: &Comm, heap: &Heap, image: &Image) -> Result<Box<[Peer]>> {
    let (engine, mut peers) = (world.engine(), Vec::new());
    for (pe, process) in (0..).zip(world.group().processes()) {
        let bell = engine.node().zip(engine.seat_of(process)).map(|(node, seat)| node.bell(seat));
        let keeps_order = heap.window.keeps_order(pe)? && image.window.keeps_order(pe)?;
        peers.push(Peer { heap: heap.window.part(pe)?.address.filter(|_| bell.is_some()), bell, keeps_order });
    }
    let has_all = peers.iter().all(|peer| peer.bell.is_none() || peer.heap.is_some());
    if world.collective().allreduce_value(u8::from(has_all), u8::min).await? == 0 {
        peers.iter_mut().for_each(|peer| peer.heap = None);
    }
    Ok(peers.into())
}

fn start(thread_level: c_int) -> Result<Pe> {
    if !(0..=THREAD_MULTIPLE).contains(&thread_level) {
        return Err(bad!("requested is {thread_level}, which is no thread level", "pass one of SHMEM_THREAD_*"));
    }
    let size = environment::symmetric_size(runtime::job().local_ranks().len())?;
    runtime::acquire()?;
    let engine = runtime::engine().clone();
    if thread_level == THREAD_MULTIPLE {
        engine.expect_many_callers()
    } else {
        engine.promise_one_caller()
    }
    let (process, group) = (engine.process(), engine.job_group());
    let world =
        Comm::new(engine.clone(), Context::of_world(process.job).derive("OpenSHMEM"), group, process.rank, None);
    let heap = engine.block_on(Heap::create(&world, size))?;
    let image = engine.block_on(Image::expose(&world))?;
    let peers = engine.block_on(find_peers(&world, &heap, &image))?;
    Ok(Pe {
        number: process.rank,
        thread_level,
        process_id: std::process::id(),
        is_needed: engine.is_crowded() || peers.iter().any(|peer| peer.heap.is_none()),
        teams: Teams::new(world, &peers),
        traffic: Default::default(),
        engine,
        peers,
        heap,
        image,
    })
}

fn close_routes() {
    ROUTES.get().inspect(|routes| routes.close());
}

/// The windows stay, so that what the program reads from the heap afterwards is still there.
fn finish(me: &Pe) -> Result<()> {
    IS_RUNNING.store(false, Relaxed);
    close_routes();
    me.complete()?;
    // Unlike a barrier, this is not mistaken for a `shmem_barrier_all` that other PEs are in.
    me.teams.world().largest(0)?;
    runtime::release_world(&me.teams.world().comm)
}

/// `start_pes` promises this, and programs written for Open MPI rely on it after `shmem_init` too.
extern "C" fn finish_at_exit(status: c_int, _: *mut c_void) {
    // A PE that fails ends the job, and must not wait for the others.
    if let Some(me) = Pe::running().ok().filter(|me| status == 0 && me.process_id == std::process::id())
        && let Err(error) = finish(me)
    {
        stop("the PE exits while others are still at work", &error);
    }
}

/// A second call does nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_init(
    call: &'static Call,
    level: c_int,
    routes: *const Route,
    count: usize,
    longest: usize,
) {
    if PE.get().is_some() {
        return call.run(|_| Ok(()));
    }
    let me = PE.get_or_init(|| start(level).unwrap_or_else(|error| call.fail(&error)));
    // SAFETY: the table is a variable of `liboshmem.so`, which is never unloaded, and C only reads it.
    ROUTES.get_or_init(|| Routes { table: unsafe { std::slice::from_raw_parts(routes, count) }, longest }).open(me);
    me.engine.monitor().on_opening(close_routes);
    IS_RUNNING.store(true, Relaxed);
    // SAFETY: the handler has the type that glibc expects, and is never unloaded.
    unsafe { on_exit(finish_at_exit, std::ptr::null_mut()) };
    environment::introduce(me);
}

/// A second call does nothing.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_finalize(call: &'static Call) {
    if IS_RUNNING.load(Relaxed) || PE.get().is_none() {
        call.run(finish);
    }
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_global_exit(status: c_int) -> ! {
    match status {
        0 => runtime::job().abort(0, ""),
        _ => runtime::abort(status, &format!("shmem_global_exit was called with the status {status}")),
    }
}
