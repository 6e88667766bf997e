//! Starts processes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use volley_bootstrap::topology::{Affinity, CpuSet};

use crate::failure::{Context, Failure, Result};
use crate::run::signals;

pub enum Group {
    /// The front's process group, which has the terminal.
    Front,
    /// A session of its own, which neither Ctrl-C nor a prompt can reach.
    Detached,
}

/// Gives children what the user gave `mpirun`, and this process has changed for itself.
#[derive(Clone, Copy)]
pub struct Spawner {
    /// Programs that use `select` depend on it.
    descriptor_limit: Rlimit,
    front_group: i32,
}

impl Spawner {
    /// Raises this process's limit on descriptors, and takes it out of the front's process group.
    pub fn new() -> Result<Self> {
        let descriptor_limit = process::getrlimit(Resource::Nofile);
        process::setrlimit(Resource::Nofile, Rlimit { current: descriptor_limit.maximum, ..descriptor_limit })
            .context("cannot allow more open files")?;
        // SAFETY: it has no preconditions. It gives 0 for a group that has no number in this pid namespace.
        let front_group = unsafe { libc::getpgrp() };
        if front_group != 0 {
            // The supervisor then outlives a SIGKILL of the group. Where it may not leave, it still outlives one of the front.
            let _ = process::setpgid(None, None);
        }
        Ok(Self { descriptor_limit, front_group })
    }

    /// Fails if this process cannot have the descriptors that so many ranks need.
    pub fn reserve_descriptors(&self, ranks: usize, descriptors: usize) -> Result<()> {
        if let Some(maximum) = self.descriptor_limit.maximum.filter(|&maximum| maximum < descriptors as u64) {
            return Err(Failure::new(format!(
                "{ranks} ranks need {descriptors} open files in mpirun, and the hard limit is {maximum}; \
                 start fewer, or raise it (ulimit -Hn)"
            )));
        }
        // Grows the table of descriptors now: with a second thread, each doubling waits milliseconds for the kernel's RCU.
        drop(rustix::io::fcntl_dupfd_cloexec(io::stdin(), descriptors as i32 - 1));
        Ok(())
    }

    pub fn start(self, mut command: Command, group: Group, cpus: Option<&CpuSet>) -> io::Result<Pid> {
        let (parent, affinity) = (process::getpid(), cpus.map(Affinity::new));
        let prepare = move || {
            // The last line of defence, for when both of mpirun's processes are killed at once.
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() != Some(parent) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            match (&group, Pid::from_raw(self.front_group)) {
                (Group::Detached, _) => drop(process::setsid()?),
                (Group::Front, None) => {}
                (Group::Front, front) => process::setpgid(None, front)?,
            }
            process::setrlimit(Resource::Nofile, self.descriptor_limit)?;
            signals::unblock();
            affinity.as_ref().map_or(Ok(()), Affinity::apply)
        };
        // SAFETY: `prepare` only makes system calls. It takes no lock and allocates nothing.
        unsafe { command.pre_exec(prepare) }.spawn().map(|child| Pid::from_child(&child))
    }
}
