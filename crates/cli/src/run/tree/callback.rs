//! How the agents of one `srun` connect to `mpirun`: their standard streams are shared, so they use TCP.
//!
//! `srun` copies an [`Invitation`] to each agent's standard input. The port is open only until all have called.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;
use std::time::Duration;

use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use serde::{Deserialize, Serialize};
use volley_bootstrap::Process;
use volley_bootstrap::handshake::{CHALLENGE_LEN, Dialer, GREETING_LEN, Greeting, Listener, PROOF_LEN};
use volley_bootstrap::protocol::{Decoder, Ticket};

use crate::plan::hosts::{self, Destination, HEAD, HostId};

/// How many callers may be in the middle of the handshake, beyond one for each host.
const SPARE_CALLERS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    /// Its rank is that of no host.
    ticket: Ticket,
    addresses: Vec<IpAddr>,
    port: u16,
    hosts: Vec<(String, HostId)>,
    timeout: Option<Duration>,
}

impl Invitation {
    fn name_of(&self, host: HostId) -> Process {
        self.ticket.for_rank(host).process
    }
}

/// `mpirun`'s side.
pub struct Switchboard {
    pub invitation: Invitation,
    listener: TcpListener,
    /// Oldest first.
    callers: VecDeque<Caller>,
}

struct Caller {
    socket: TcpStream,
    heard: Vec<u8>,
    challenged: Option<(HostId, Listener)>,
}

impl Switchboard {
    pub fn open(hosts: &[Destination], timeout: Option<Duration>) -> io::Result<Self> {
        let listener = listen(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| listen(Ipv4Addr::UNSPECIFIED.into()))?;
        let invitation = Invitation {
            ticket: Ticket::for_new_job()?,
            addresses: hosts::own_addresses().iter().copied().filter(|address| !address.is_loopback()).collect(),
            port: listener.local_addr()?.port(),
            hosts: hosts.iter().map(|host| (host.name.clone(), host.id)).collect(),
            timeout,
        };
        Ok(Self { invitation, listener, callers: VecDeque::new() })
    }

    /// Gives the agents that have proved themselves. Each new socket is shown to `watch`.
    pub fn serve(&mut self, watch: impl Fn(BorrowedFd<'_>) -> io::Result<()>) -> Vec<(HostId, TcpStream)> {
        let mut proved = Vec::new();
        let mut callers = std::mem::take(&mut self.callers).into_iter();
        loop {
            let mut caller = match callers.next().ok_or(()).or_else(|()| self.accept(&watch)) {
                Ok(caller) => caller,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(_) => return proved,
            };
            match caller.advance(&self.invitation) {
                Ok(host) => proved.push((host, caller.socket)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.callers.push_back(caller),
                Err(_) => {}
            }
            if self.callers.len() > self.invitation.hosts.len() * self.invitation.addresses.len() + SPARE_CALLERS {
                self.callers.pop_front();
            }
        }
    }

    fn accept(&self, watch: impl Fn(BorrowedFd<'_>) -> io::Result<()>) -> io::Result<Caller> {
        let (socket, _) = self.listener.accept()?;
        socket.set_nonblocking(true).and(socket.set_nodelay(true)).and(watch(socket.as_fd()))?;
        Ok(Caller { socket, heard: Vec::new(), challenged: None })
    }
}

impl AsFd for Switchboard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

fn listen(address: IpAddr) -> io::Result<TcpListener> {
    let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket =
        rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    rustix::net::bind(&socket, &std::net::SocketAddr::new(address, 0))?;
    rustix::net::listen(&socket, i32::MAX)?;
    Ok(socket.into())
}

impl Caller {
    /// Takes the handshake as far as it can go without waiting.
    fn advance(&mut self, invitation: &Invitation) -> io::Result<HostId> {
        if self.challenged.is_none() {
            let greeting = Greeting::decode(&self.read::<GREETING_LEN>()?).map_err(io::Error::other)?;
            if greeting.to != invitation.name_of(HEAD) {
                return Err(ErrorKind::InvalidData.into());
            }
            let (listener, challenge) = greeting.challenge(&invitation.ticket.secret);
            // A new socket has room for it.
            self.socket.write_all(&challenge).map_err(io::Error::other)?;
            self.challenged = Some((greeting.from.rank, listener));
        }
        let proof = self.read::<PROOF_LEN>()?;
        let (host, listener) = self.challenged.as_ref().expect("set above");
        listener.verify(&proof).map(|()| *host).map_err(io::Error::other)
    }

    fn read<const LEN: usize>(&mut self) -> io::Result<[u8; LEN]> {
        (&self.socket).take((LEN - self.heard.len()) as u64).read_to_end(&mut self.heard)?;
        std::mem::take(&mut self.heard).try_into().map_err(|_| ErrorKind::UnexpectedEof.into())
    }
}

/// The agent's side. It tries all of `mpirun`'s addresses at once, and keeps the first that proves to be `mpirun`.
pub fn call() -> io::Result<TcpStream> {
    let invitation: Invitation = Decoder::default().receive(io::stdin())?;
    let name = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| hosts::host_name());
    let own = invitation.hosts.iter().find(|(invited, _)| invited.eq_ignore_ascii_case(&name));
    let &(_, own) = own.ok_or_else(|| io::Error::other(format!("it does not expect the host '{name}'")))?;
    let (sender, results) = mpsc::channel();
    for &address in &invitation.addresses {
        let dialer = Dialer::new(&invitation.ticket.secret, invitation.name_of(own), invitation.name_of(HEAD));
        let (sender, port) = (sender.clone(), invitation.port);
        let dial = move || {
            let (mut socket, mut challenge) = (TcpStream::connect((address, port))?, [0; CHALLENGE_LEN]);
            socket
                .set_nodelay(true)
                .and(socket.write_all(dialer.greeting()))
                .and_then(|()| socket.read_exact(&mut challenge))?;
            Ok((socket, dialer.answer(&challenge).map_err(io::Error::other)?))
        };
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(dial().map_err(|error: io::Error| format!("{address}: {error}")))))?;
    }
    drop(sender);
    let mut failures = Vec::new();
    while let Ok(result) = results.recv_timeout(invitation.timeout.unwrap_or(Duration::MAX)) {
        match result {
            Ok((mut socket, proof)) => return socket.write_all(&proof).map(|()| socket),
            Err(failure) => failures.push(failure),
        }
    }
    Err(io::Error::other(format!(
        "none of its addresses answers on port {} ({})",
        invitation.port,
        failures.join("; ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_are_dropped_and_the_agent_gets_through() {
        let listener = listen(Ipv4Addr::LOCALHOST.into()).unwrap();
        let (address, ticket) = (listener.local_addr().unwrap(), Ticket::for_new_job().unwrap());
        let invitation = Invitation { ticket, addresses: Vec::new(), port: 0, hosts: Vec::new(), timeout: None };
        let mut board = Switchboard { invitation: invitation.clone(), listener, callers: VecDeque::new() };
        let calls = std::thread::spawn(move || {
            let greet = |greeting: &[u8]| {
                let mut socket = TcpStream::connect(address).unwrap();
                socket.write_all(greeting).map(|()| socket).unwrap()
            };
            let is_dropped = |mut socket: TcpStream| socket.read(&mut [0]).unwrap_or(0) == 0;
            let mut silent: Vec<_> = (0..=SPARE_CALLERS).map(|_| greet(b"")).collect();
            assert!(is_dropped(silent.remove(0)) && is_dropped(greet(&[b'x'; GREETING_LEN])));
            for (host, is_honest) in [(4, false), (5, true)] {
                let dialer = Dialer::new(&ticket.secret, invitation.name_of(host), invitation.name_of(HEAD));
                let (mut socket, mut challenge) = (greet(dialer.greeting()), [0; CHALLENGE_LEN]);
                socket.read_exact(&mut challenge).unwrap();
                socket.write_all(&if is_honest { dialer.answer(&challenge).unwrap() } else { [0; PROOF_LEN] }).unwrap();
                assert!(is_honest || is_dropped(socket));
            }
        });
        let mut proved = Vec::new();
        while proved.is_empty() {
            std::thread::sleep(Duration::from_millis(1));
            proved = board.serve(|_| Ok(()));
        }
        assert!(matches!(proved[..], [(5, _)]));
        calls.join().unwrap();
    }
}
