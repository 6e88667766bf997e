//! Which of a process's limits lies behind an error.

use std::io;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

pub const MORE_MEMORY: &str = "raise the limits on address space and data (ulimit -v and -d)";

/// What to raise, if the error is one that a limit causes. A call that would merely block is not meant.
pub fn cure(error: &io::Error) -> Option<&'static str> {
    Some(match Errno::from_io_error(error)? {
        Errno::MFILE | Errno::TOOMANYREFS => "raise the limit on open files (ulimit -n)",
        Errno::NOMEM => MORE_MEMORY,
        Errno::FBIG => "raise the limit on the size of files (ulimit -f), which holds for shared memory too",
        // So does a thread fail whose stack finds no room.
        Errno::AGAIN if has_memory_limit() => "raise the limit on address space or on processes (ulimit -v or -u)",
        Errno::AGAIN => "raise the limit on processes (ulimit -u, or the cgroup's pids.max)",
        _ => return None,
    })
}

/// Whether this process and its children can run out of memory while the machine has some.
pub fn has_memory_limit() -> bool {
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}
