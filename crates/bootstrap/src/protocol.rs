//! What a rank and its launcher say to each other.
//!
//! The launcher gives each rank a [`Ticket`] in its environment. The rank connects to the abstract Unix socket that the
//! ticket names, each side checks the other's user, and the rank sends a [`Hello`]. After that come [`Request`]s one
//! way and [`Reply`]s the other. A frame is a little-endian 32-bit length and a `postcard` body.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use rustix::net::SendFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::inquiry::{Account, Inquiry};
use crate::{JobId, Process};

pub const TICKET_VARIABLE: &str = "VOLLEY_JOB_TICKET";
/// Launcher and library must be of one version, since the encoding does not describe itself.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The argument that makes `volley` the stand-in of a process that has started an `mpirun` for itself.
pub const STAND_IN_ROLE: &str = "--volley-stand-in";
/// The longest address record.
pub const MAX_ADDRESS_BYTES: usize = 8 << 10;
const MAX_FRAME_BYTES: usize = 16 << 20;

/// Lets one process into a job.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ticket {
    pub process: Process,
    pub secret: [u8; 32],
    /// Names the socket of the launcher's process on this host.
    pub door: u32,
}

impl Ticket {
    /// The ticket of rank 0 of a new job.
    pub fn for_new_job() -> io::Result<Self> {
        let job = JobId(u32::from_ne_bytes(crate::random()?));
        Ok(Self { process: Process { job, rank: 0 }, secret: crate::random()?, door: 0 })
    }

    pub fn for_rank(self, rank: u32) -> Self {
        Self { process: Process { rank, ..self.process }, ..self }
    }

    /// Where the launcher listens.
    pub fn address(&self) -> io::Result<SocketAddr> {
        door_address(self.door)
    }

    /// Whether `other` is of the same job. The time taken does not tell how much of the secret was right.
    pub fn admits(&self, other: &Self) -> bool {
        let difference =
            self.secret.iter().zip(other.secret).fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
        difference == 0 && self.process.job == other.process.job
    }

    /// The value of [`TICKET_VARIABLE`].
    pub fn to_text(&self) -> String {
        format!("{}:{}:{}:{}", self.process.job.0, self.process.rank, self.door, hex::encode(self.secret))
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let mut fields = text.splitn(4, ':');
        let process = Process { job: JobId(fields.next()?.parse().ok()?), rank: fields.next()?.parse().ok()? };
        Some(Self { process, door: fields.next()?.parse().ok()?, secret: hex::FromHex::from_hex(fields.next()?).ok()? })
    }
}

pub fn door_address(door: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("volley-launcher-{door:08x}"))
}

/// A rank's first message. Its layout, and that of [`Reply::Refused`], must be the same in every version.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub ticket: Ticket,
    pub version: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The [`Reply::Answer`] has the same `serial`.
    Ask {
        serial: u32,
        question: Question,
    },
    /// The rank's address record.
    Publish(Vec<u8>),
    /// Whether an exit from now on fails the job.
    Active(bool),
    Abort {
        code: i32,
        message: String,
    },
    /// For the [`Inquiry`] of this round.
    Account(u32, Box<Account>),
    /// As the rank stops using MPI: the weight of all that it has sent to each rank beyond shared memory.
    Parted(Vec<u64>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Refused(String),
    Welcome(Layout),
    /// The process inherited the ticket from a rank that started it, and is a job of its own.
    RunAlone,
    Answer {
        serial: u32,
        answer: Answer,
    },
    /// Comes unasked, with a [knock](crate::inquiry::knock).
    Inquiry(Inquiry),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// Answered when every rank has asked it.
    Barrier,
    AddressOf(u32),
    PublishName {
        service: String,
        port: String,
    },
    UnpublishName {
        service: String,
    },
    LookupName {
        service: String,
    },
    /// Answered, with the new job's id, when its processes have been started.
    Spawn {
        commands: Vec<SpawnCommand>,
        parent_port: String,
        /// The caller's working folder.
        folder: OsString,
    },
}

/// What was asked for, which may be nothing, or why it cannot be had.
pub type Answer = Result<Vec<u8>, String>;

/// One program of a job to spawn. The options are the values of the info keys of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpawnCommand {
    /// The program, then its arguments.
    pub argv: Vec<OsString>,
    pub count: u32,
    pub wdir: Option<OsString>,
    pub path: Option<OsString>,
    pub host: Option<String>,
}

/// The shape of a job, as one rank sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub appnum: u32,
    pub universe_size: u32,
    /// The node of each rank.
    pub nodes: Vec<u32>,
    pub crowded: bool,
    /// Whether the launcher wants the rank's figures.
    pub reports: bool,
    pub parent_port: Option<String>,
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).expect("every message can be encoded");
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame
}

/// Sends one frame.
pub fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    send_bytes(socket, &frame(message))
}

/// A closed peer is an error, never a `SIGPIPE`.
pub(crate) fn send_bytes(socket: &UnixStream, mut rest: &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        rest = &rest[rustix::io::retry_on_intr(|| rustix::net::send(socket, rest, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

/// Cuts a byte stream into messages.
#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    taken: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(bytes);
    }

    /// The next message, if all of it has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((length, rest)) = self.bytes[self.taken..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let message = postcard::from_bytes(body).map_err(|_| ErrorKind::InvalidData)?;
        self.taken += 4 + length;
        Ok(Some(message))
    }

    /// Waits for the next message.
    pub fn receive<T: DeserializeOwned>(&mut self, mut socket: impl Read) -> io::Result<T> {
        let mut chunk = [0; 1024];
        loop {
            if let Some(message) = self.take()? {
                return Ok(message);
            }
            match socket.read(&mut chunk) {
                Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")),
                Ok(count) => self.feed(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// Fails unless the other end of `socket` is this user's. Gives its pid, if it has one in this pid namespace.
pub fn trusted_peer(socket: &impl AsRawFd) -> io::Result<Option<u32>> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes to `peer`. (rustix's type for this cannot hold a pid of 0.)
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut length)
    };
    if status != 0 {
        return Err(io::Error::last_os_error());
    }
    if peer.uid != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Ok((peer.pid > 0).then_some(peer.pid as u32))
}
