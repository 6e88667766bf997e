//! Ports, at which the leaders of two jobs meet. Each has a listener and a secret of its own, and its name holds both.

use std::fmt::Write;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use volley_bootstrap::handshake::Secret;
use volley_bootstrap::{JobId, Process};

use super::switchboard::{Callee, Switchboard};
use super::{Card, Options, socket};

/// The shortest `MPI_MAX_PORT_NAME` among the ABIs is 256.
const LONGEST_NAME: usize = 255;
const SCHEME: &str = "volley";
/// A port's name in the handshake. Being the least, it decides which call is kept.
const PORT: Process = Process { job: JobId(0), rank: 0 };

/// An open port. Callers wait until somebody accepts them.
pub struct Port {
    name: String,
    switchboard: Mutex<Switchboard>,
}

impl Port {
    pub fn open(options: &Options) -> io::Result<Self> {
        let secret = random()?;
        let mut switchboard = Switchboard::new(PORT, secret, options.timeout)?;
        let card = switchboard.listen(options)?;
        let mut name = format!("{SCHEME}/{}/{}", hex::encode(secret), card.port());
        for address in card.addresses().map(|address| address.to_string()) {
            if name.len() + address.len() < LONGEST_NAME {
                write!(name, "/{address}").expect("a string takes anything");
            }
        }
        Ok(Port { name, switchboard: Mutex::new(switchboard) })
    }

    /// Safe to pass through a shell. Whoever has it can connect.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Blocks until somebody has connected, and returns a nonblocking socket.
    pub fn accept(&self) -> io::Result<OwnedFd> {
        await_outcome(&mut self.switchboard.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Blocks until the port of this name accepts, or proves to be closed or out of reach.
    pub fn connect(name: &str, timeout: Duration) -> io::Result<OwnedFd> {
        let callee = parse(name).ok_or_else(|| io::Error::other("the name is not one that MPI_Open_port gave"))?;
        let (job, rank) = (u32::from_ne_bytes(random()?), u32::from_ne_bytes(random()?));
        let mut switchboard = Switchboard::new(Process { job: JobId(job | 1), rank }, callee.secret, timeout)?;
        switchboard.dial(callee);
        await_outcome(&mut switchboard)
    }
}

fn parse(name: &str) -> Option<Callee> {
    let mut fields = name.trim().strip_prefix(SCHEME)?.strip_prefix('/')?.split('/');
    let secret: Secret = hex::FromHex::from_hex(fields.next()?).ok()?;
    let port = fields.next()?.parse().ok()?;
    let card = Card::new(b"", port, fields.map(|field| field.parse().ok()).collect::<Option<Vec<_>>>()?);
    card.addresses().next().map(|_| Callee { process: PORT, secret, card })
}

fn await_outcome(switchboard: &mut Switchboard) -> io::Result<OwnedFd> {
    loop {
        if let Some((_, outcome)) = switchboard.outcomes.pop_front() {
            return outcome;
        }
        socket::await_any(&mut [PollFd::from_borrowed_fd(switchboard.fd(), PollFlags::IN)], switchboard.deadline())?;
        switchboard.turn()?;
    }
}

fn random<const LEN: usize>() -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_name_is_refused_or_has_an_address() {
        let (name, mut refused) = (format!("{SCHEME}/{}/41877/127.0.0.1/::1", hex::encode([7; 32])), 0);
        assert!(parse(&name).is_some());
        for seed in 0..2000 {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), Vec::from(&*name));
            bytes[random.usize(..name.len())] = random.u8(..);
            bytes.truncate(random.usize(..4 * name.len()));
            match parse(&String::from_utf8_lossy(&bytes)) {
                Some(callee) => assert!(callee.card.addresses().count() > 0, "seed {seed}"),
                None => refused += 1,
            }
        }
        assert!(refused > 1500);
    }
}
