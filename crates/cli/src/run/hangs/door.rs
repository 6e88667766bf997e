//! `volley status`, and the socket on which `mpirun` answers it.
//!
//! The socket is abstract, so it leaves nothing behind, and the kernel lists it. Each side checks the other's user. A
//! visitor says nothing, and reads text until the end, so the two need not be of one version.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, geteuid};
use volley_bootstrap::protocol::trusted_peer;

use crate::failure::{Context, Failure, Result};
use crate::print;
use crate::run::site::Watch;

const MOST_VISITORS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(20);
const USAGE: &str = "\
Usage: volley status [PID]

Shows what each rank waits for, in every job that you have started from this host, or in that of the mpirun with this
process id. The jobs go on.
";

fn prefix() -> String {
    format!("volley-status-{}-", geteuid().as_raw())
}

pub struct Door(UnixListener);

impl Door {
    pub fn open(mpirun: Pid) -> io::Result<Self> {
        // The random part keeps others from taking the name first.
        let name = format!("{}{mpirun}-{:016x}", prefix(), u64::from_ne_bytes(volley_bootstrap::random()?));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Door(listener))
    }

    pub fn file(&self) -> Watch<'_> {
        Some((self.0.as_fd(), PollFlags::IN))
    }

    pub fn admit(&self, visitors: &mut Vec<UnixStream>) {
        let visitor = self.0.accept().ok().map(|(socket, _)| socket);
        visitors.extend(visitor.filter(|socket| visitors.len() < MOST_VISITORS && trusted_peer(socket).is_ok()));
    }

    /// Never blocks. The text is folded, so it fits the socket's buffer.
    pub fn tell(visitor: &UnixStream, text: &str) {
        let text = if text.is_empty() { "no rank has started yet, or all have ended\n" } else { text };
        // A visitor that has left needs no answer.
        let _ = rustix::net::send(visitor, text.as_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }
}

pub fn status(words: &[OsString]) -> Result<()> {
    let wanted: Option<u32> = match words {
        [] => None,
        [word] if word == "--help" || word == "-h" => return print(USAGE),
        [word] if let Some(pid) = word.to_str().and_then(|word| word.parse().ok()) => Some(pid),
        _ => return Err(Failure::usage(format!("status takes one process id, or nothing\n{USAGE}"))),
    };
    let mut has_found = false;
    for (pid, name) in doors()?.into_iter().filter(|&(pid, _)| wanted.is_none_or(|wanted| wanted == pid)) {
        let text = match visit(&name) {
            Ok(text) if !text.is_empty() => text,
            Err(error) if error.kind() == ErrorKind::WouldBlock => "no answer; it may be stopped\n".into(),
            // It has just ended, or is another user's.
            _ => continue,
        };
        print(format!("mpirun (pid {pid}): {text}"))?;
        has_found = true;
    }
    let which = wanted.map_or(String::new(), |pid| format!(" with pid {pid}"));
    has_found.then_some(()).ok_or_else(|| {
        Failure::new(format!(
            "no mpirun{which} of yours is running here; run `volley status` as the user and on the host that started the job"
        ))
    })
}

/// The process id of each `mpirun` that claims to be this user's, and its socket's name.
fn doors() -> Result<Vec<(u32, String)>> {
    let sockets = std::fs::read("/proc/net/unix").context("cannot list this host's sockets in /proc/net/unix")?;
    let (sockets, prefix) = (String::from_utf8_lossy(&sockets), prefix());
    let door = |line: &str| {
        let name = line.split_once(" @")?.1;
        Some((name.strip_prefix(&prefix)?.split_once('-')?.0.parse().ok()?, name.to_owned()))
    };
    let mut doors: Vec<_> = sockets.lines().filter_map(door).collect();
    doors.sort_unstable();
    doors.dedup();
    Ok(doors)
}

fn visit(name: &str) -> io::Result<String> {
    // A stranger's socket that accepts nobody must not hold this up.
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let mut socket = UnixStream::from(rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?);
    rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?).map_err(io::Error::other)?;
    trusted_peer(&socket)?;
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let mut text = Vec::new();
    socket.read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}
