//! The `ssh` or `srun` that has started some agents, and what it has to say when one is lost.

use std::fmt::Write as _;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};

use crate::run::family::{self, Exit};
use crate::run::host::spawn::{Group, Spawner};

const KEPT_BYTES: usize = 2048;
const SHOWN_LINES: usize = 6;

pub struct Starter {
    pub name: String,
    pub pid: Pid,
    pub exit: Option<Exit>,
    /// Whether it is an `srun`, which serves several hosts.
    pub is_shared: bool,
    errors: UnixStream,
    /// The end of its standard error. It is shown only when something fails, so banners and warnings are not.
    said: Vec<u8>,
}

impl Starter {
    pub fn run(
        mut command: Command,
        input: OwnedFd,
        output: Stdio,
        is_shared: bool,
        spawner: Spawner,
    ) -> io::Result<Self> {
        let (errors, theirs) = UnixStream::pair()?;
        errors.set_nonblocking(true)?;
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into();
        command.stdin(input).stdout(output).stderr(OwnedFd::from(theirs));
        let pid = spawner.start(command, Group::Detached, None)?;
        Ok(Self { name, pid, exit: None, is_shared, errors, said: Vec::new() })
    }

    pub fn listen(&mut self) {
        let mut chunk = [0; KEPT_BYTES];
        while let Ok(count @ 1..) = self.errors.read(&mut chunk) {
            self.said.extend_from_slice(&chunk[..count]);
            self.said.drain(..self.said.len().saturating_sub(KEPT_BYTES));
        }
    }

    /// Whether `srun` has said that its task on `host` has ended, as in `srun: error: n2: task 1: Exited with...`.
    pub fn has_lost(&self, host: &str) -> bool {
        self.is_shared && String::from_utf8_lossy(&self.said).contains(&format!("error: {host}: task "))
    }

    pub fn signal(&self, signal: Signal) {
        if self.exit.is_none() {
            family::signal(self.pid, signal);
        }
    }

    /// Its last lines, for the end of a message.
    pub fn last_words(&mut self) -> String {
        self.listen();
        let said = String::from_utf8_lossy(&self.said);
        let mut lines: Vec<_> = said
            .lines()
            .map(|line| line.trim().trim_start_matches("volley: "))
            .filter(|line| !line.is_empty())
            .collect();
        lines.dedup();
        lines.iter().skip(lines.len().saturating_sub(SHOWN_LINES)).fold(String::new(), |mut text, line| {
            let _ = write!(text, "\n  said:  {}", line.replace(char::is_control, " "));
            text
        })
    }
}

impl AsFd for Starter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.errors.as_fd()
    }
}
