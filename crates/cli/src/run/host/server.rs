//! The socket that ranks join through. It lets in only those that hold a job's ticket.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::RecvFlags;
use rustix::process::Pid;
use volley_bootstrap::protocol::{self, Decoder, Hello, Reply, Request, Ticket, VERSION};
use volley_bootstrap::{JobId, Process, receive_with_file};

use crate::run::family;

/// How many connections may be waiting to say hello, beyond one for each rank.
pub const SPARE_CONNECTIONS: usize = 32;
const MAX_HELLO_BYTES: usize = 256;
const LISTENER: u64 = 0;

pub enum Event {
    /// The rank waits for a welcome.
    Joined,
    Asked(Request),
    /// The file in which the rank keeps its figures.
    Handed(OwnedFd),
    /// The connection of the process that had joined, if its pid is known, has closed.
    Left(Option<Pid>),
}

struct Connection {
    socket: UnixStream,
    pid: Option<Pid>,
    decoder: Decoder,
    /// `None` until it has shown its ticket.
    member: Option<Process>,
    bytes_read: usize,
}

/// Becomes readable when [`Server::serve`] has work. Connections are known by numbers that are never reused.
pub struct Server {
    door: u32,
    tickets: HashMap<JobId, Ticket>,
    poll: OwnedFd,
    listener: UnixListener,
    connections: HashMap<u64, Connection>,
    last_number: u64,
    /// Oldest first.
    strangers: VecDeque<u64>,
    /// The ranks of this host, and the connection of each that has joined.
    members: HashMap<Process, Option<u64>>,
    events: VecDeque<(Process, Event)>,
}

impl Server {
    pub fn open() -> io::Result<Self> {
        let door = u32::from_ne_bytes(volley_bootstrap::random()?);
        let listener = UnixListener::bind_addr(&protocol::door_address(door)?)?;
        listener.set_nonblocking(true)?;
        let poll = epoll::create(CreateFlags::CLOEXEC)?;
        epoll::add(&poll, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
        let (tickets, connections, strangers, members, events) = Default::default();
        Ok(Self { door, tickets, poll, listener, connections, last_number: LISTENER, strangers, members, events })
    }

    /// Lets these ranks of a job join. Gives the ticket that leads them here.
    pub fn expect(&mut self, ticket: Ticket, ranks: impl Iterator<Item = u32>) -> Ticket {
        self.tickets.insert(ticket.process.job, ticket);
        self.members.extend(ranks.map(|rank| (ticket.for_rank(rank).process, None)));
        Ticket { door: self.door, ..ticket }
    }

    pub fn forget(&mut self, job: JobId) {
        self.tickets.remove(&job);
        self.members.retain(|member, _| member.job != job);
        self.connections.retain(|_, connection| connection.member.is_none_or(|member| member.job != job));
    }

    /// Turns what has arrived into events, without waiting.
    pub fn serve(&mut self) -> io::Result<()> {
        let mut ready = Vec::with_capacity(256);
        epoll::wait(&self.poll, rustix::buffer::spare_capacity(&mut ready), Some(&Timespec::default()))?;
        for event in ready {
            match event.data.u64() {
                LISTENER => self.accept()?,
                number => self.read(number),
            }
        }
        Ok(())
    }

    /// Turns all that `member` has sent into events. Its exit can be noticed before its last words are.
    pub fn catch_up(&mut self, member: Process) {
        if let Some(&Some(number)) = self.members.get(&member) {
            self.read(number);
        }
    }

    /// Of the process that has joined as `member`.
    pub fn pid_of(&self, member: Process) -> Option<Pid> {
        self.connections[&(*self.members.get(&member)?)?].pid
    }

    pub fn next_event(&mut self) -> Option<(Process, Event)> {
        self.events.pop_front()
    }

    pub fn reply(&self, member: Process, reply: &Reply) {
        if let Some(&Some(number)) = self.members.get(&member) {
            // If the rank is gone, its exit says more than this error would.
            let _ = protocol::send(&self.connections[&number].socket, reply);
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        let socket = match self.listener.accept() {
            Ok((socket, _)) => socket,
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted) => {
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let Ok(pid) = protocol::trusted_peer(&socket) else { return Ok(()) };
        self.last_number += 1;
        let number = self.last_number;
        epoll::add(&self.poll, &socket, EventData::new_u64(number), EventFlags::IN)?;
        let pid = pid.and_then(|pid| Pid::from_raw(pid as i32));
        self.connections
            .insert(number, Connection { socket, pid, decoder: Decoder::default(), member: None, bytes_read: 0 });
        self.strangers.push_back(number);
        self.read(number);
        if self.strangers.len() > self.members.len() + SPARE_CONNECTIONS {
            self.close(self.strangers[0]);
        }
        Ok(())
    }

    fn read(&mut self, number: u64) {
        let mut chunk = [0; 4096];
        while let Some(connection) = self.connections.get_mut(&number) {
            let goes_on = match receive_with_file(&connection.socket, &mut chunk, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => return,
                Ok((0, _)) | Err(_) => false,
                Ok((count, file)) => {
                    self.events.extend(connection.member.zip(file.map(Event::Handed)));
                    connection.decoder.feed(&chunk[..count]);
                    connection.bytes_read += count;
                    self.decode(number).is_some()
                }
            };
            if !goes_on {
                self.close(number);
            }
        }
    }

    /// `None` if the connection is to be dropped.
    fn decode(&mut self, number: u64) -> Option<()> {
        let connection = self.connections.get_mut(&number)?;
        match connection.member {
            Some(member) => {
                while let Some(request) = connection.decoder.take().ok()? {
                    self.events.push_back((member, Event::Asked(request)));
                }
                Some(())
            }
            None if connection.bytes_read > MAX_HELLO_BYTES => None,
            None => connection.decoder.take().ok()?.map_or(Some(()), |hello| self.admit(number, hello)),
        }
    }

    fn admit(&mut self, number: u64, hello: Hello) -> Option<()> {
        let member @ Process { job, rank } = hello.ticket.process;
        if !self.tickets.get(&job)?.admits(&hello.ticket) {
            return None;
        }
        // A script may run one MPI program after another as the same rank.
        self.catch_up(member);
        let holder = self.members.get(&member)?.map(|holder| self.connections[&holder].pid);
        let connection = self.connections.get_mut(&number)?;
        let refusal = match (holder, connection.pid) {
            _ if hello.version != VERSION => Reply::Refused(format!(
                "the program uses Volley {}, and mpirun is of {VERSION}; take both from one installation",
                hello.version
            )),
            (Some(Some(holder)), Some(pid)) if family::descends_from(pid, holder) => Reply::RunAlone,
            (Some(_), _) => {
                Reply::Refused(format!("rank {rank} has joined already; a rank runs one MPI program at a time"))
            }
            (None, _) => {
                connection.member = Some(member);
                self.members.insert(member, Some(number));
                self.strangers.retain(|&stranger| stranger != number);
                self.events.push_back((member, Event::Joined));
                return Some(());
            }
        };
        // The connection is dropped either way.
        let _ = protocol::send(&connection.socket, &refusal);
        None
    }

    fn close(&mut self, number: u64) {
        match self.connections.remove(&number) {
            Some(Connection { member: Some(member), pid, .. }) => {
                self.members.insert(member, None);
                self.events.push_back((member, Event::Left(pid)));
            }
            _ => self.strangers.retain(|&stranger| stranger != number),
        }
    }
}

impl AsFd for Server {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poll.as_fd()
    }
}
