//! MPI Sessions. Each is a client of the process's one engine, so they may come and go beside `MPI_Init`.

use crate::prelude::*;

const THREAD_LEVEL_KEY: &str = "thread_level";
const THREAD_LEVELS: [&str; 4] =
    ["MPI_THREAD_MULTIPLE", "MPI_THREAD_SERIALIZED", "MPI_THREAD_FUNNELED", "MPI_THREAD_SINGLE"];

/// A session gets the thread level that it asks for, and otherwise the highest.
pub fn session_init(info: Option<&Info>, errhandler: Arc<Errhandler>, session: Out<Handle>) -> Result {
    let errhandler = HandlerSlot::new(errhandler, Kind::Session)?;
    let wanted = info.and_then(|info| info.get(THREAD_LEVEL_KEY));
    let thread_level = THREAD_LEVELS.into_iter().find(|&level| Some(level) == wanted.as_deref());
    let thread_level = thread_level.unwrap_or(THREAD_LEVELS[0]);
    runtime::acquire()?;
    // Whatever its level, another session may be another thread's.
    runtime::engine().expect_many_callers();
    session.create(Session { errhandler, send_buffer: SendBufferSlot::new(), thread_level })
}

pub fn session_finalize(session: InOut<Handle>) -> Result {
    session.free::<Session>()?.send_buffer.detach();
    runtime::release();
    Ok(())
}

pub fn session_get_info(session: &Session, info_used: Out<Handle>) -> Result {
    let info = Info::with_memory_kinds();
    info.set(THREAD_LEVEL_KEY, session.thread_level);
    info_used.create(info)
}

pub fn session_get_num_psets(session: &Session, _info: Option<&Info>, npset_names: Out<usize>) -> Result {
    npset_names.set(session.process_sets().len())
}

pub fn session_get_nth_pset(
    session: &Session,
    _info: Option<&Info>,
    n: usize,
    pset_len: InOut<usize>,
    pset_name: Text,
) -> Result {
    let sets = session.process_sets();
    let set = sets.get(n).ok_or_else(
        || error!(ERR_ARG, "n is {n}, but the session has {} process sets", sets.len(); "number the sets from 0"),
    )?;
    pset_name.set_sized(&pset_len, set.name())
}

pub fn session_get_pset_info(session: &Session, pset_name: String, info: Out<Handle>) -> Result {
    let about = Info::default();
    about.set("mpi_size", session.process_set(&pset_name)?.group().size().to_string());
    info.create(about)
}

pub fn group_from_session_pset(session: Arc<Session>, pset_name: String, newgroup: Out<Handle>) -> Result {
    Group::give(&newgroup, session.process_set(&pset_name)?.group(), Some(&session))
}
