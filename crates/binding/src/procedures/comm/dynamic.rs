//! Starting other jobs, connecting to them, and the names by which they find each other.

use std::ffi::{CStr, OsString, c_char};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::{Mutex, Weak};

use volley_bootstrap::protocol::SpawnCommand;

use crate::prelude::*;
use crate::procedures::agreement::agree;

/// The intercommunicator with those who spawned this job. Once it is freed, the handle is stale.
static PARENT: Mutex<Option<(Handle, Weak<volley_engine::Comm>)>> = Mutex::new(None);

/// A step of `MPI_Init`.
pub(crate) fn meet_parents(world: &Comm) -> Result {
    let Some(inner) = world.inner.meet_parents()? else { return Ok(()) };
    let weak = Arc::downgrade(&inner);
    let handle = Handle::insert_with(|handle| Arc::new(Comm::new(handle, inner, HandlerSlot::default())))?;
    handle.get::<Comm>()?.set_name(b"MPI_COMM_PARENT");
    *lock(&PARENT) = Some((handle, weak));
    Ok(())
}

pub fn comm_get_parent(parent: Out<Handle>) -> Result {
    let is_alive = |(handle, inner): &(Handle, Weak<_>)| {
        handle.get::<Comm>().is_ok_and(|comm| Arc::as_ptr(&comm.inner) == inner.as_ptr())
    };
    parent.set(lock(&PARENT).clone().filter(is_alive).map_or(Comm::NULL, |(handle, _)| handle))
}

/// The root, and what only the root has to say. If that is bad, every rank fails.
fn at_root<T: Default>(comm: &Comm, root: i64, read: impl FnOnce() -> Result<T>) -> Result<(u32, T)> {
    let (rank, size) = (comm.inner.rank(), comm.inner.size());
    let arguments = || {
        ensure!((0..size.into()).contains(&root), ERR_ROOT, "root is {root}"; "pass a rank from 0 to {}", size - 1);
        Ok((root as u32, if i64::from(rank) == root { read()? } else { T::default() }))
    };
    agree(comm, arguments())
}

/// # Safety
/// `list` is null, or points to more than `index` pointers.
unsafe fn element(list: Pointer, index: usize) -> Option<Pointer> {
    // SAFETY: the caller's promise.
    (!list.0.is_null()).then(|| Pointer(unsafe { list.0.cast::<*mut c_char>().add(index).read() }.cast()))
}

/// # Safety
/// `string` is null or a C string.
unsafe fn bytes_of(string: Pointer) -> Option<Vec<u8>> {
    // SAFETY: the caller's promise.
    (!string.0.is_null()).then(|| unsafe { CStr::from_ptr(string.0.cast()) }.to_bytes().into())
}

fn describe(program: Vec<u8>, argv: Pointer, count: u32, info: Option<&Info>) -> Result<SpawnCommand> {
    ensure!(count > 0, ERR_ARG, "maxprocs is 0"; "start at least one process");
    // SAFETY: an argument list is MPI_ARGV_NULL, or C strings up to a null pointer.
    let arguments = (0..).map_while(|index| unsafe { bytes_of(element(argv, index)?) });
    let path = |key: &str| Some(OsString::from_vec(info?.get_bytes(key.as_bytes())?.to_vec()));
    Ok(SpawnCommand {
        argv: std::iter::once(program).chain(arguments).map(OsString::from_vec).collect(),
        count,
        wdir: path("wdir"),
        path: path("path"),
        host: info.and_then(|info| info.get("host")),
    })
}

fn spawn(comm: &Comm, (root, commands): (u32, Vec<SpawnCommand>), intercomm: Out<Handle>, codes: Array<i32>) -> Result {
    let children = comm.inner.spawn(root, &commands);
    let (count, code) = match &children {
        Ok(children) => (children.peers().size() as usize, consts::SUCCESS),
        Err(_) => (commands.iter().map(|command| command.count as usize).sum(), consts::ERR_SPAWN),
    };
    if codes.address() != consts::ERRCODES_IGNORE {
        codes.with_len(count)?.write(std::iter::repeat(code))?;
    }
    intercomm.set(Comm::NULL)?;
    comm.give_child(&intercomm, Some(children?), CommHints::default())
}

pub fn comm_spawn(
    command: Later<&[u8]>,
    argv: Later<Pointer>,
    maxprocs: Later<u32>,
    info: Later<Option<&Info>>,
    root: i64,
    comm: &Comm,
    intercomm: Out<Handle>,
    array_of_errcodes: Array<i32>,
) -> Result {
    let read = || Ok(vec![describe(command.get()?.into(), argv.get()?, maxprocs.get()?, info.get()?)?]);
    spawn(comm, at_root(comm, root, read)?, intercomm, array_of_errcodes)
}

pub fn comm_spawn_multiple(
    array_of_commands: Later<Pointer>,
    array_of_argv: Later<Option<Vec<Pointer>>>,
    array_of_maxprocs: Later<Vec<u32>>,
    array_of_info: Later<Vec<Option<&Info>>>,
    root: i64,
    comm: &Comm,
    intercomm: Out<Handle>,
    array_of_errcodes: Array<i32>,
) -> Result {
    let read = || {
        let (counts, infos) = (array_of_maxprocs.get()?, array_of_info.get()?);
        ensure!(!counts.is_empty(), ERR_ARG, "count is 0"; "give at least one command");
        let (programs, lists) = (array_of_commands.get()?, array_of_argv.get()?);
        let read_one = |index: usize| {
            // SAFETY: the array holds as many C strings as there are counts.
            let program = unsafe { element(programs, index).and_then(|program| bytes_of(program)) };
            let program = program.ok_or_else(|| error!(ERR_ARG, "command {index} is a null pointer"))?;
            let argv = lists.as_ref().map_or(Pointer(std::ptr::null_mut()), |lists| lists[index]);
            describe(program, argv, counts[index], infos[index])
        };
        (0..counts.len()).map(read_one).collect()
    };
    spawn(comm, at_root(comm, root, read)?, intercomm, array_of_errcodes)
}

pub fn open_port(_info: Option<&Info>, port_name: Text) -> Result {
    port_name.set(runtime::engine().open_port()?).map(drop)
}

pub fn close_port(port_name: String) -> Result {
    Ok(runtime::engine().close_port(port_name.trim())?)
}

pub fn comm_accept(
    port_name: Later<String>,
    info: Later<Option<&Info>>,
    root: i64,
    comm: &Comm,
    newcomm: Out<Handle>,
) -> Result {
    let (root, port) = at_root(comm, root, || info.get().and(port_name.get()))?;
    comm.give_child(&newcomm, Some(comm.inner.accept(root, port.trim())?), CommHints::default())
}

pub fn comm_connect(
    port_name: Later<String>,
    info: Later<Option<&Info>>,
    root: i64,
    comm: &Comm,
    newcomm: Out<Handle>,
) -> Result {
    let (root, port) = at_root(comm, root, || info.get().and(port_name.get()))?;
    comm.give_child(&newcomm, Some(comm.inner.connect(root, port.trim())?), CommHints::default())
}

pub fn comm_join(fd: u32, intercomm: Out<Handle>) -> Result {
    // SAFETY: the caller keeps its socket open during the call, and the number is not negative.
    let joined = runtime::engine().join_by_socket(unsafe { BorrowedFd::borrow_raw(fd as i32) })?;
    Comm::give(&intercomm, Some(joined), HandlerSlot::default(), None, CommHints::default())
}

pub fn publish_name(service_name: String, _info: Option<&Info>, port_name: String) -> Result {
    runtime::job().publish_name(&service_name, &port_name).map_err(|error| error!(ERR_SERVICE, "{error}"))
}

pub fn unpublish_name(service_name: String, _info: Option<&Info>, _port_name: &[u8]) -> Result {
    runtime::job().unpublish_name(&service_name).map_err(|error| error!(ERR_SERVICE, "{error}"))
}

pub fn lookup_name(service_name: String, _info: Option<&Info>, port_name: Text) -> Result {
    port_name.set(runtime::job().lookup_name(&service_name).map_err(|error| error!(ERR_NAME, "{error}"))?).map(drop)
}
