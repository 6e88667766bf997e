//! A rank's view of its job.

use std::io::ErrorKind;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use crate::foreign::{self, Foreign};
use crate::inquiry::{Account, Inquiry};
use crate::own::Connection;
use crate::private::PrivateLauncher;
use crate::protocol::{Layout, MAX_ADDRESS_BYTES, Question, Reply, Request, TICKET_VARIABLE, Ticket};
use crate::{Error, JobId, Process, Result, SpawnCommand, abort_status, lock, stdio, topology};

/// The job that this process belongs to. A process joins once, and keeps the value until it exits.
pub struct Job {
    ticket: Ticket,
    layout: Layout,
    local_ranks: Vec<u32>,
    address: OnceLock<Vec<u8>>,
    launcher: Launcher,
    /// Started when first needed, by a process that has no `mpirun`.
    private: Mutex<Option<Arc<PrivateLauncher>>>,
}

enum Launcher {
    None,
    Own(Connection),
    Foreign(&'static Foreign),
}

impl Job {
    /// Joins the job of the launcher that started this process. Without one, the process is a job of one rank.
    pub fn join() -> Result<Self> {
        let Some(text) = std::env::var_os(TICKET_VARIABLE) else {
            let Some((ticket, layout, foreign)) = foreign::join()? else { return Self::alone() };
            stdio::buffer_by_line();
            return Ok(Self::new(ticket, layout, Launcher::Foreign(foreign)));
        };
        let ticket = text.to_str().and_then(Ticket::from_text).ok_or(Error::BadTicket)?;
        let (launcher, reply) = Connection::open(ticket)?;
        match reply {
            Reply::Welcome(layout) => {
                stdio::buffer_by_line();
                Ok(Self::new(ticket, layout, Launcher::Own(launcher)))
            }
            Reply::RunAlone => Self::alone(),
            Reply::Refused(reason) => Err(Error::Refused(reason)),
            _ => Err(Error::Unreachable(ErrorKind::InvalidData.into())),
        }
    }

    /// A new job of one rank, whatever the environment says.
    pub fn alone() -> Result<Self> {
        let layout = Layout {
            appnum: 0,
            universe_size: topology::usable_cpus(),
            nodes: vec![0],
            crowded: false,
            reports: false,
            parent_port: None,
        };
        Ok(Self::new(Ticket::for_new_job().map_err(Error::NoRandomness)?, layout, Launcher::None))
    }

    fn new(ticket: Ticket, layout: Layout, launcher: Launcher) -> Self {
        let here = layout.nodes[ticket.process.rank as usize];
        let local_ranks = (0..).zip(&layout.nodes).filter(|&(_, &node)| node == here).map(|(rank, _)| rank).collect();
        Self { ticket, layout, local_ranks, address: OnceLock::new(), launcher, private: Mutex::default() }
    }

    pub fn process(&self) -> Process {
        self.ticket.process
    }

    pub fn size(&self) -> u32 {
        self.layout.nodes.len() as u32
    }

    /// Which program of an `A : B` job this is, from 0.
    pub fn appnum(&self) -> u32 {
        self.layout.appnum
    }

    /// How many ranks the job's hosts have room for. It is at least [`size`](Self::size).
    pub fn universe_size(&self) -> u32 {
        self.layout.universe_size
    }

    /// The node, counted from 0, of a rank below [`size`](Self::size).
    pub fn node_of(&self, rank: u32) -> u32 {
        self.layout.nodes[rank as usize]
    }

    /// The ranks on this node, this one included, in ascending order.
    pub fn local_ranks(&self) -> &[u32] {
        &self.local_ranks
    }

    /// Whether this node's ranks outnumber the CPUs that the cgroup and the affinity mask allow the job.
    pub fn crowded(&self) -> bool {
        self.layout.crowded
    }

    /// Whether `mpirun` writes a report, and so wants to be [handed](Self::hand_over) this rank's figures.
    pub fn wants_report(&self) -> bool {
        self.layout.reports
    }

    /// Gives the launcher the file in which this rank, which is active, keeps its figures.
    pub fn hand_over(&self, sheet: BorrowedFd) -> std::io::Result<()> {
        match &self.launcher {
            Launcher::Own(launcher) => launcher.tell_with(&Request::Active(true), sheet),
            Launcher::None | Launcher::Foreign(_) => Ok(()),
        }
    }

    /// Known to the job's ranks and its launcher, and to nobody else.
    pub fn secret(&self) -> &[u8; 32] {
        &self.ticket.secret
    }

    /// The process that all of this node's ranks descend from.
    pub fn launcher_pid(&self) -> Option<u32> {
        match &self.launcher {
            Launcher::None => None,
            Launcher::Own(launcher) => launcher.pid,
            Launcher::Foreign(_) => Some(std::os::unix::process::parent_id()),
        }
    }

    /// Sleeps until every rank has called it. The launcher ends the job if one has exited and never will.
    pub fn barrier(&self) -> Result<()> {
        match &self.launcher {
            Launcher::None => Ok(()),
            Launcher::Own(launcher) => launcher.ask(Question::Barrier).map(drop),
            Launcher::Foreign(foreign) => foreign.service.barrier(),
        }
    }

    /// Tells the job how to reach this rank: once, before the first [`barrier`](Self::barrier), in at most
    /// [`MAX_ADDRESS_BYTES`].
    pub fn publish_address(&self, record: &[u8]) -> Result<()> {
        assert!(record.len() <= MAX_ADDRESS_BYTES && self.address.set(record.into()).is_ok());
        match &self.launcher {
            Launcher::None => Ok(()),
            Launcher::Own(launcher) => Ok(launcher.tell(&Request::Publish(record.into()))?),
            Launcher::Foreign(foreign) => foreign.publish_address(record),
        }
    }

    /// The record that a rank published before the last [`barrier`](Self::barrier). It may ask the launcher, but needs
    /// nothing of that rank.
    pub fn address_of(&self, rank: u32) -> Result<Vec<u8>> {
        match (self.address.get(), &self.launcher) {
            (Some(own), _) if rank == self.process().rank => Ok(own.clone()),
            (_, Launcher::None) => Err(Error::Declined(format!("rank {rank} has published no address"))),
            (_, Launcher::Own(launcher)) => launcher.ask(Question::AddressOf(rank)),
            (_, Launcher::Foreign(foreign)) => foreign.address_of(rank),
        }
    }

    /// Starts a new job, whose ranks find `parent_port` in [`parent_port`](Self::parent_port).
    pub fn spawn(&self, commands: &[SpawnCommand], parent_port: &str) -> Result<JobId> {
        let folder = std::env::current_dir().unwrap_or(".".into()).into();
        let answer =
            self.ask(Question::Spawn { commands: commands.into(), parent_port: parent_port.into(), folder })?;
        let id = answer.try_into().map_err(|_| Error::Unreachable(ErrorKind::InvalidData.into()))?;
        Ok(JobId(u32::from_le_bytes(id)))
    }

    /// `None` unless this job was spawned.
    pub fn parent_port(&self) -> Option<&str> {
        self.layout.parent_port.as_deref()
    }

    /// Lets all that this process's launcher has started find `port` as `service`.
    pub fn publish_name(&self, service: &str, port: &str) -> Result<()> {
        match &self.launcher {
            Launcher::Foreign(foreign) => foreign.service.publish_name(service, port),
            _ => self.ask(Question::PublishName { service: service.into(), port: port.into() }).map(drop),
        }
    }

    pub fn unpublish_name(&self, service: &str) -> Result<()> {
        match &self.launcher {
            Launcher::Foreign(foreign) => foreign.service.unpublish_name(service),
            _ => self.ask(Question::UnpublishName { service: service.into() }).map(drop),
        }
    }

    pub fn lookup_name(&self, service: &str) -> Result<String> {
        match &self.launcher {
            Launcher::Foreign(foreign) => foreign.service.lookup_name(service),
            _ => Ok(String::from_utf8_lossy(&self.ask(Question::LookupName { service: service.into() })?).into()),
        }
    }

    /// Asks this process's `mpirun`, after starting one if there is none.
    fn ask(&self, question: Question) -> Result<Vec<u8>> {
        if let Launcher::Own(launcher) = &self.launcher {
            return launcher.ask(question);
        }
        let private = match &mut *lock(&self.private) {
            Some(private) => private.clone(),
            none => none.insert(Arc::new(PrivateLauncher::start()?)).clone(),
        };
        private.connection.ask(question)
    }

    /// Says whether MPI is in use. A rank that exits while it is fails the job.
    pub fn set_active(&self, active: bool) {
        match &self.launcher {
            Launcher::None => {}
            Launcher::Own(_) => self.tell_own(&Request::Active(active)),
            Launcher::Foreign(foreign) => foreign.active.store(active, Relaxed),
        }
        if let Some(private) = &*lock(&self.private) {
            private.set_active(active);
        }
    }

    /// Whether the launcher may ask what this rank waits for.
    pub fn gets_inquiries(&self) -> bool {
        matches!(self.launcher, Launcher::Own(_))
    }

    /// The launcher's latest inquiry, if one has come. Does not wait.
    pub fn take_inquiry(&self) -> Option<Inquiry> {
        let Launcher::Own(launcher) = &self.launcher else { return None };
        launcher.take_inquiry()
    }

    pub fn give_account(&self, round: u32, account: Account) {
        self.tell_own(&Request::Account(round, account.into()));
    }

    /// Leaves the launcher what it must know to tell whether frames of this rank's are in flight after its exit.
    pub fn bequeath(&self, sent: Vec<u64>) {
        if !sent.is_empty() {
            self.tell_own(&Request::Parted(sent));
        }
    }

    fn tell_own(&self, request: &Request) {
        if let Launcher::Own(launcher) = &self.launcher {
            // A launcher that is gone is taking this process with it.
            let _ = launcher.tell(request);
        }
    }

    /// Ends the whole job with the status `code`, or 1 if that would read as success. The first `message` of the job
    /// is printed as it is, after this rank's earlier output. Without a message, the job may succeed.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        let status = abort_status(code, message);
        stdio::flush();
        match &self.launcher {
            Launcher::Own(launcher) if launcher.tell(&Request::Abort { code, message: message.into() }).is_ok() => {}
            Launcher::None | Launcher::Own(_) => stdio::print_error(message),
            Launcher::Foreign(foreign) => {
                stdio::print_error(message);
                foreign.abort(status);
            }
        }
        stdio::exit_now(status)
    }
}
