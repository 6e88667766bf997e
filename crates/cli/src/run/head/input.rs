//! Carries `mpirun`'s standard input to a rank on another host.
//!
//! A child reads it, because only the front's process group may read from the terminal, and any file may block.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::Errno;

use crate::failure::{Context, Result};
use crate::locate;
use crate::plan::hosts::HostId;
use crate::run::host::spawn::{Group, Spawner};
use crate::run::messages::CHUNK_BYTES;
use crate::run::signals;
use crate::run::site::{self, Watch};

pub const READER_ROLE: &str = "--volley-reader";
/// How often a job in the background looks whether it has the terminal back.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(200);

/// The child dies with the supervisor.
pub struct Relay {
    pub host: HostId,
    pipe: PipeReader,
    /// Whether the host has taken the last chunk.
    pub has_room: bool,
}

impl Relay {
    pub fn start(host: HostId, spawner: Spawner) -> Result<Self> {
        let mut command = Command::new(locate::this_program()?);
        let start = || {
            let (pipe, theirs) = io::pipe()?;
            command.arg(READER_ROLE).stdout(theirs).stderr(Stdio::null());
            spawner.start(command, Group::Front, None).map(|_| Self { host, pipe, has_room: true })
        };
        start().context("cannot read standard input")
    }

    pub fn file(&self) -> Watch<'_> {
        self.has_room.then(|| (self.pipe.as_fd(), PollFlags::IN))
    }

    /// The next chunk, which is empty at the end.
    pub fn read(&mut self) -> Vec<u8> {
        let mut chunk = vec![0; CHUNK_BYTES];
        let count = self.pipe.read(&mut chunk).unwrap_or(0);
        chunk.truncate(count);
        self.has_room = false;
        chunk
    }
}

/// The child's work.
pub fn copy_input() -> Result<()> {
    signals::ignore_for_reader();
    let (stdin, mut chunk) = (io::stdin(), vec![0; CHUNK_BYTES]);
    loop {
        match rustix::io::read(&stdin, &mut chunk[..]) {
            Ok(count @ 1..) => {
                io::stdout().write_all(&chunk[..count]).and(io::stdout().flush()).context("cannot pass input on")?
            }
            Err(Errno::IO) if rustix::termios::isatty(&stdin) => std::thread::sleep(BACKGROUND_PAUSE),
            Err(Errno::AGAIN | Errno::INTR) => drop(site::sleep([Some((stdin.as_fd(), PollFlags::IN))], None)),
            Ok(0) | Err(_) => return Ok(()),
        }
    }
}
