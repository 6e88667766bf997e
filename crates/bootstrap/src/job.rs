//! A rank's view of its job.

use std::io::ErrorKind;
use std::sync::OnceLock;

use crate::own::Connection;
use crate::protocol::{Layout, MAX_ADDRESS_BYTES, Question, Reply, Request, TICKET_VARIABLE, Ticket};
use crate::{Error, JobId, Process, Result, SpawnCommand, failure_status, foreign, stdio, topology};

/// The job that this process belongs to. A process joins once, and keeps the value until it exits.
pub struct Job {
    ticket: Ticket,
    layout: Layout,
    local_ranks: Vec<u32>,
    address: OnceLock<Vec<u8>>,
    launcher: Option<Connection>,
}

impl Job {
    /// Joins the job of the `mpirun` that started this process. Without one, the process is a job of one rank.
    pub fn join() -> Result<Self> {
        let Some(text) = std::env::var_os(TICKET_VARIABLE) else {
            foreign::refuse_launchers(|name| std::env::var(name).ok())?;
            return Self::alone();
        };
        let ticket = text.to_str().and_then(Ticket::from_text).ok_or(Error::BadTicket)?;
        let (launcher, reply) = Connection::open(ticket)?;
        match reply {
            Reply::Welcome(layout) => {
                stdio::buffer_by_line();
                Ok(Self::new(ticket, layout, Some(launcher)))
            }
            Reply::RunAlone => Self::alone(),
            Reply::Refused(reason) => Err(Error::Refused(reason)),
            Reply::Answer { .. } => Err(Error::Unreachable(ErrorKind::InvalidData.into())),
        }
    }

    /// A new job of one rank, whatever the environment says.
    pub fn alone() -> Result<Self> {
        let layout = Layout {
            appnum: 0,
            universe_size: topology::usable_cpus(),
            nodes: vec![0],
            crowded: false,
            parent_port: None,
        };
        Ok(Self::new(Ticket::for_new_job().map_err(Error::NoRandomness)?, layout, None))
    }

    fn new(ticket: Ticket, layout: Layout, launcher: Option<Connection>) -> Self {
        let here = layout.nodes[ticket.process.rank as usize];
        let local_ranks = (0..).zip(&layout.nodes).filter(|&(_, &node)| node == here).map(|(rank, _)| rank).collect();
        Self { ticket, layout, local_ranks, address: OnceLock::new(), launcher }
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

    /// Known to the job's ranks and its launcher, and to nobody else.
    pub fn secret(&self) -> &[u8; 32] {
        &self.ticket.secret
    }

    /// The process that all of this node's ranks descend from.
    pub fn launcher_pid(&self) -> Option<u32> {
        self.launcher.as_ref()?.pid
    }

    /// Sleeps until every rank has called it. The launcher ends the job if one has exited and never will.
    pub fn barrier(&self) -> Result<()> {
        self.launcher.as_ref().map_or(Ok(()), |launcher| launcher.ask(Question::Barrier).map(drop))
    }

    /// Tells the job how to reach this rank: once, before the first [`barrier`](Self::barrier), in at most
    /// [`MAX_ADDRESS_BYTES`].
    pub fn publish_address(&self, record: &[u8]) -> Result<()> {
        assert!(record.len() <= MAX_ADDRESS_BYTES && self.address.set(record.into()).is_ok());
        Ok(self.launcher.as_ref().map_or(Ok(()), |launcher| launcher.tell(&Request::Publish(record.into())))?)
    }

    /// The record that a rank published before the last [`barrier`](Self::barrier). It may ask the launcher, but needs
    /// nothing of that rank.
    pub fn address_of(&self, rank: u32) -> Result<Vec<u8>> {
        match self.address.get() {
            Some(own) if rank == self.process().rank => Ok(own.clone()),
            _ => self.ask(Question::AddressOf(rank)),
        }
    }

    /// Starts a new job, whose ranks find `parent_port` in [`parent_port`](Self::parent_port).
    pub fn spawn(&self, commands: &[SpawnCommand], parent_port: &str) -> Result<JobId> {
        let answer = self.ask(Question::Spawn { commands: commands.into(), parent_port: parent_port.into() })?;
        Ok(JobId(u32::from_le_bytes(answer.try_into().map_err(|_| Error::Unreachable(ErrorKind::InvalidData.into()))?)))
    }

    /// `None` unless this job was spawned.
    pub fn parent_port(&self) -> Option<&str> {
        self.layout.parent_port.as_deref()
    }

    pub fn publish_name(&self, service: &str, port: &str) -> Result<()> {
        self.ask(Question::PublishName { service: service.into(), port: port.into() }).map(drop)
    }

    pub fn unpublish_name(&self, service: &str) -> Result<()> {
        self.ask(Question::UnpublishName { service: service.into() }).map(drop)
    }

    pub fn lookup_name(&self, service: &str) -> Result<String> {
        self.ask(Question::LookupName { service: service.into() }).map(|port| String::from_utf8_lossy(&port).into())
    }

    fn ask(&self, question: Question) -> Result<Vec<u8>> {
        self.launcher.as_ref().ok_or_else(|| Error::Declined("this program has no launcher".into()))?.ask(question)
    }

    /// Says whether MPI is in use. A rank that exits while it is fails the job.
    pub fn set_active(&self, active: bool) {
        if let Some(launcher) = &self.launcher {
            // A launcher that is gone is taking this process with it.
            let _ = launcher.tell(&Request::Active(active));
        }
    }

    /// Ends the whole job with the status `code`, or 1 if that would read as success. The first `message` of the job
    /// is printed as it is, after this rank's earlier output.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        stdio::flush();
        let request = Request::Abort { code, message: message.into() };
        if self.launcher.as_ref().is_none_or(|launcher| launcher.tell(&request).is_err()) {
            stdio::print_error(message);
        }
        stdio::exit_now(failure_status(code))
    }
}
