//! Starts ranks.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use volley_bootstrap::protocol::{TICKET_VARIABLE, Ticket};
use volley_bootstrap::topology::Affinity;

use super::signals;
use crate::failure::{Context, Failure, NO_PROGRAM, Result};
use crate::plan::{Plan, host_name};

const RANK_VARIABLES: [&str; 6] = [
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_NODE_RANK",
    "MPI_LOCALRANKID",
];
const SIZE_VARIABLES: [&str; 6] = [
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_WORLD_SIZE",
    "OMPI_MCA_num_procs",
    "PMI_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
];

pub struct Spawner<'a> {
    plan: &'a Plan,
    ticket: Ticket,
    /// The user's limit, which the ranks get back: programs that use `select` depend on it.
    descriptor_limit: Rlimit,
}

impl<'a> Spawner<'a> {
    /// Also raises this process's limit on descriptors, and fails if it cannot have as many as `descriptors`.
    pub fn new(plan: &'a Plan, ticket: Ticket, descriptors: usize) -> Result<Self> {
        let descriptor_limit = process::getrlimit(Resource::Nofile);
        let maximum = descriptor_limit.maximum;
        if let Some(maximum) = maximum.filter(|&maximum| maximum < descriptors as u64) {
            return Err(Failure::new(format!(
                "{} ranks need {descriptors} open files in mpirun, and the hard limit is {maximum}; \
                 start fewer, or raise it (ulimit -Hn)",
                plan.ranks.len()
            )));
        }
        process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
            .context("cannot allow more open files")?;
        // Grows the table of descriptors now: with a second thread, each doubling waits milliseconds for the kernel's RCU.
        drop(rustix::io::fcntl_dupfd_cloexec(io::stdin(), descriptors as i32 - 1));
        Ok(Self { plan, ticket, descriptor_limit })
    }

    pub fn start(&self, rank: u32, [stdout, stderr]: [OwnedFd; 2]) -> Result<Pid> {
        let (plan, planned) = (self.plan, &self.plan.ranks[rank as usize]);
        let program = &plan.programs[planned.appnum as usize];
        let mut command = Command::new(&program.path);
        command.arg0(&program.command[0]).args(&program.command[1..]).env_clear().envs(&program.environment);
        command.envs(RANK_VARIABLES.map(|name| (name, rank.to_string())));
        command.envs(SIZE_VARIABLES.map(|name| (name, plan.ranks.len().to_string())));
        command.envs([
            ("OMPI_UNIVERSE_SIZE", plan.universe_size.to_string()),
            ("OMPI_NUM_APP_CTX", plan.programs.len().to_string()),
            ("PMI_HOSTNAME", host_name()),
            (TICKET_VARIABLE, self.ticket.for_rank(rank).to_text()),
        ]);
        command
            .stdin(if plan.reader == Some(rank) { Stdio::inherit() } else { Stdio::null() })
            .stdout(stdout)
            .stderr(stderr);
        if let Some(folder) = &program.folder {
            command.current_dir(folder);
        }

        let (parent, limit, affinity) =
            (process::getpid(), self.descriptor_limit, planned.cpus.as_ref().map(Affinity::new));
        let prepare = move || {
            // The last line of defence, for when both of mpirun's processes are killed at once.
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() != Some(parent) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            process::setrlimit(Resource::Nofile, limit)?;
            signals::unblock();
            affinity.as_ref().map_or(Ok(()), Affinity::apply)
        };
        // SAFETY: `prepare` only makes system calls. It takes no lock and allocates nothing.
        let started = unsafe { command.pre_exec(prepare) }.spawn();
        started.map(|child| Pid::from_child(&child)).map_err(|error| {
            let cure = match error.kind() {
                io::ErrorKind::NotFound => {
                    "; its interpreter is missing: check its #! line, and that it has no CRLF ends"
                }
                io::ErrorKind::WouldBlock => "; start fewer ranks, or allow more processes (ulimit -u)",
                _ => "",
            };
            let name = program.command[0].display();
            Failure::with_status(NO_PROGRAM, format!("cannot start '{name}' as rank {rank}: {error}{cure}"))
        })
    }
}
