//! A rank's view of its job.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use crate::protocol::{self, Decoder, Hello, Layout, Reply, Request, TICKET_VARIABLE, Ticket, VERSION};
use crate::{Error, Process, Result, failure_status, foreign, stdio, topology};

/// The job that this process belongs to. A process joins once, and keeps the value until it exits.
pub struct Job {
    ticket: Ticket,
    layout: Layout,
    local_ranks: Vec<u32>,
    launcher: Option<Launcher>,
}

/// Sending and receiving have a lock each, so that one thread can abort while another waits in the barrier.
struct Launcher {
    socket: UnixStream,
    pid: Option<u32>,
    /// A forked child shares the socket, but must not speak for the rank.
    owner: u32,
    sending: Mutex<()>,
    replies: Mutex<Decoder>,
}

impl Launcher {
    fn connect(ticket: &Ticket) -> io::Result<Self> {
        let socket = UnixStream::connect_addr(&ticket.address()?)?;
        let pid = protocol::trusted_peer(&socket)?;
        Ok(Self { socket, pid, owner: std::process::id(), sending: Mutex::default(), replies: Mutex::default() })
    }

    fn tell(&self, message: &impl serde::Serialize) -> io::Result<()> {
        if self.owner != std::process::id() {
            return Err(io::Error::other("this process is a fork of the rank"));
        }
        let _sending = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        protocol::send(&self.socket, message)
    }

    fn ask(&self, message: &impl serde::Serialize) -> io::Result<Reply> {
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        self.tell(message)?;
        replies.receive(&self.socket)
    }
}

impl Job {
    /// Joins the job of the `mpirun` that started this process. Without one, the process is a job of one rank.
    pub fn join() -> Result<Self> {
        let Some(text) = std::env::var_os(TICKET_VARIABLE) else {
            foreign::refuse_launchers(|name| std::env::var(name).ok())?;
            return Self::alone();
        };
        let ticket = text.to_str().and_then(Ticket::from_text).ok_or(Error::BadTicket)?;
        let launcher = Launcher::connect(&ticket)?;
        match launcher.ask(&Hello { ticket, version: VERSION.into() })? {
            Reply::Welcome(layout) => {
                stdio::buffer_by_line();
                Ok(Self::new(ticket, layout, Some(launcher)))
            }
            Reply::RunAlone => Self::alone(),
            Reply::Refused(reason) => Err(Error::Refused(reason)),
            Reply::BarrierDone => Err(Error::Unreachable(ErrorKind::InvalidData.into())),
        }
    }

    /// A new job of one rank, whatever the environment says.
    pub fn alone() -> Result<Self> {
        let layout = Layout { appnum: 0, universe_size: topology::usable_cpus(), nodes: vec![0], crowded: false };
        Ok(Self::new(Ticket::for_new_job().map_err(Error::NoRandomness)?, layout, None))
    }

    fn new(ticket: Ticket, layout: Layout, launcher: Option<Launcher>) -> Self {
        let here = layout.nodes[ticket.process.rank as usize];
        let local_ranks = (0..).zip(&layout.nodes).filter(|&(_, &node)| node == here).map(|(rank, _)| rank).collect();
        Self { ticket, layout, local_ranks, launcher }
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
        match self.launcher.as_ref().map(|launcher| launcher.ask(&Request::Barrier)).transpose()? {
            None | Some(Reply::BarrierDone) => Ok(()),
            Some(_) => Err(Error::Unreachable(ErrorKind::InvalidData.into())),
        }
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
