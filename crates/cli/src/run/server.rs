//! The socket that ranks join through. It lets in only those that hold the job's ticket.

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

use super::family;

/// How many connections may be waiting to say hello, beyond one for each rank.
pub const SPARE_CONNECTIONS: usize = 32;
const MAX_HELLO_BYTES: usize = 256;
const LISTENER: u64 = 0;

pub enum Event {
    /// The rank waits for a welcome.
    Joined,
    Asked(Request),
    /// The connection of the process that had joined, if its pid is known, has closed.
    Left(Option<Pid>),
}

struct Connection {
    socket: UnixStream,
    pid: Option<Pid>,
    decoder: Decoder,
    /// `None` until it has shown its ticket.
    rank: Option<u32>,
    bytes_read: usize,
}

/// Becomes readable when [`Server::serve`] has work. Connections are known by numbers that are never reused.
pub struct Server {
    ticket: Ticket,
    poll: OwnedFd,
    listener: UnixListener,
    connections: HashMap<u64, Connection>,
    last_number: u64,
    /// Oldest first.
    strangers: VecDeque<u64>,
    members: Vec<Option<u64>>,
    events: VecDeque<(u32, Event)>,
}

impl Server {
    pub fn open(ticket: Ticket, size: usize) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&ticket.address()?)?;
        listener.set_nonblocking(true)?;
        let poll = epoll::create(CreateFlags::CLOEXEC)?;
        epoll::add(&poll, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
        let (connections, strangers, events) = Default::default();
        Ok(Self {
            ticket,
            poll,
            listener,
            connections,
            last_number: LISTENER,
            strangers,
            members: vec![None; size],
            events,
        })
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

    /// Turns all that `rank` has sent into events. Its exit can be noticed before its last words are.
    pub fn catch_up(&mut self, rank: u32) {
        if let Some(number) = self.members[rank as usize] {
            self.read(number);
        }
    }

    pub fn next_event(&mut self) -> Option<(u32, Event)> {
        self.events.pop_front()
    }

    pub fn reply(&self, rank: u32, reply: &Reply) {
        if let Some(number) = self.members[rank as usize] {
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
            .insert(number, Connection { socket, pid, decoder: Decoder::default(), rank: None, bytes_read: 0 });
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
            let goes_on = match rustix::net::recv(&connection.socket, &mut chunk, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => return,
                Ok((0, _)) | Err(_) => false,
                Ok((count, _)) => {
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
        match connection.rank {
            Some(rank) => {
                while let Some(request) = connection.decoder.take().ok()? {
                    self.events.push_back((rank, Event::Asked(request)));
                }
                Some(())
            }
            None if connection.bytes_read > MAX_HELLO_BYTES => None,
            None => connection.decoder.take().ok()?.map_or(Some(()), |hello| self.admit(number, hello)),
        }
    }

    fn admit(&mut self, number: u64, hello: Hello) -> Option<()> {
        let rank = hello.ticket.process.rank;
        if !self.ticket.admits(&hello.ticket) || rank as usize >= self.members.len() {
            return None;
        }
        // A script may run one MPI program after another as the same rank.
        self.catch_up(rank);
        let holder = self.members[rank as usize].map(|holder| self.connections[&holder].pid);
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
                connection.rank = Some(rank);
                self.members[rank as usize] = Some(number);
                self.strangers.retain(|&stranger| stranger != number);
                self.events.push_back((rank, Event::Joined));
                return Some(());
            }
        };
        // The connection is dropped either way.
        let _ = protocol::send(&connection.socket, &refusal);
        None
    }

    fn close(&mut self, number: u64) {
        match self.connections.remove(&number) {
            Some(Connection { rank: Some(rank), pid, .. }) => {
                self.members[rank as usize] = None;
                self.events.push_back((rank, Event::Left(pid)));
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
