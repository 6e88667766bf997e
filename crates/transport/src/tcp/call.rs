//! One connection, from its first packet until both ends have proved the secret and agreed to keep it.
//!
//! Two processes may have several calls under way, in both directions. The lesser process is the arbiter: it says
//! `YES` on the first call that is proved, and hangs up on the others. So both end with the same one.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::Instant;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send, sockopt};
use volley_bootstrap::Process;
use volley_bootstrap::handshake::{
    CHALLENGE_LEN, Dialer, GREETING_LEN, Greeting, Listener, PROOF_LEN, Refusal, Secret,
};

const YES: &[u8] = b"y";

/// What a call waits for.
pub enum Step {
    Connection(Dialer),
    Challenge(Dialer),
    Greeting,
    Proof(Listener),
    /// The other end's word that it will not hang up.
    Consent,
}

pub struct Call {
    pub socket: OwnedFd,
    pub step: Step,
    /// On a call that came in, this is a mere claim until the step is `Consent`.
    pub other: Process,
    /// The address that was dialled, on a call of our own.
    pub dialled: Option<IpAddr>,
    /// When to give up a call that has not connected, or a caller that has not proved itself.
    pub expires: Option<Instant>,
    pub heard: Vec<u8>,
}

impl Call {
    /// Takes the next step if it can, and returns whether the call needs nothing more from the other end.
    pub fn advance(&mut self, me: Process, secret: &Secret) -> io::Result<bool> {
        if !self.hear()? {
            return Ok(false);
        }
        let heard = std::mem::take(&mut self.heard);
        self.step = match std::mem::replace(&mut self.step, Step::Consent) {
            Step::Connection(dialer) => {
                sockopt::socket_error(&self.socket)??;
                self.expires = None;
                self.say(dialer.greeting())?;
                Step::Challenge(dialer)
            }
            Step::Challenge(dialer) => {
                self.say(&dialer.answer(whole(&heard)).map_err(refused)?)?;
                Step::Consent
            }
            Step::Greeting => {
                let greeting = Greeting::decode(whole(&heard)).map_err(refused)?;
                if greeting.to != me || greeting.from == me {
                    return Err(refused(Refusal::Stranger));
                }
                self.other = greeting.from;
                let (listener, challenge) = greeting.challenge(secret);
                self.say(&challenge)?;
                Step::Proof(listener)
            }
            Step::Proof(listener) => {
                listener.verify(whole(&heard)).map_err(refused)?;
                self.expires = None;
                if me < self.other {
                    return Ok(true);
                }
                self.consent()?;
                Step::Consent
            }
            Step::Consent => return Ok(true),
        };
        Ok(false)
    }

    pub fn consent(&self) -> io::Result<()> {
        self.say(YES)
    }

    /// Reads no byte beyond this step's, and returns whether all of those are here.
    fn hear(&mut self) -> io::Result<bool> {
        let wanted = match self.step {
            Step::Connection(_) => return Ok(true),
            Step::Challenge(_) => CHALLENGE_LEN,
            Step::Greeting => GREETING_LEN,
            Step::Proof(_) => PROOF_LEN,
            Step::Consent => YES.len(),
        };
        let mut bytes = vec![0; wanted - self.heard.len()];
        match recv(&self.socket, &mut bytes[..], RecvFlags::empty()) {
            Ok((0, _)) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the other end hung up")),
            Ok((len, _)) => self.heard.extend(&bytes[..len]),
            Err(Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(self.heard.len() == wanted)
    }

    /// A new connection has room for all that a handshake says.
    fn say(&self, bytes: &[u8]) -> io::Result<()> {
        let sent = send(&self.socket, bytes, SendFlags::NOSIGNAL)?;
        if sent == bytes.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
    }
}

fn whole<const LEN: usize>(heard: &[u8]) -> &[u8; LEN] {
    heard.try_into().expect("each step hears its own length")
}

fn refused(refusal: Refusal) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, refusal)
}
