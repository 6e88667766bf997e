//! A rank's connection to Volley's own launcher.

use std::collections::HashMap;
use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::inquiry::{self, Inquiry};
use crate::protocol::{self, Answer, Decoder, Hello, Question, Reply, Request, Ticket, VERSION};
use crate::{Error, Process, Result, lock};

/// Any number of threads may have a question open, and another may abort meanwhile.
pub(crate) struct Connection {
    socket: UnixStream,
    process: Process,
    pub pid: Option<u32>,
    /// A forked child shares the socket, but must not speak for the rank.
    owner: u32,
    sending: Mutex<()>,
    next_serial: AtomicU32,
    inbox: Mutex<Inbox>,
    delivered: Condvar,
}

struct Inbox {
    answers: HashMap<u32, Answer>,
    /// Only the latest counts.
    inquiry: Option<Inquiry>,
    /// The thread that takes it reads for all.
    decoder: Option<Decoder>,
}

impl Inbox {
    fn file(&mut self, reply: Reply) -> io::Result<()> {
        match reply {
            Reply::Answer { serial, answer } => drop(self.answers.insert(serial, answer)),
            Reply::Inquiry(inquiry) => self.inquiry = Some(inquiry),
            _ => return Err(ErrorKind::InvalidData.into()),
        }
        Ok(())
    }
}

impl Connection {
    /// Gives the launcher's reply to the ticket too.
    pub fn open(ticket: Ticket) -> io::Result<(Self, Reply)> {
        let socket = UnixStream::connect_addr(&ticket.address()?)?;
        let pid = protocol::trusted_peer(&socket)?;
        protocol::send(&socket, &Hello { ticket, version: VERSION.into() })?;
        let mut decoder = Decoder::default();
        let reply = decoder.receive(&socket)?;
        let inbox = Mutex::new(Inbox { answers: HashMap::new(), inquiry: None, decoder: Some(decoder) });
        let (sending, next_serial, delivered) = Default::default();
        let (process, owner) = (ticket.process, std::process::id());
        Ok((Self { socket, process, pid, owner, sending, next_serial, inbox, delivered }, reply))
    }

    pub fn tell(&self, request: &Request) -> io::Result<()> {
        if self.owner != std::process::id() {
            return Err(io::Error::other("this process is a fork of the rank"));
        }
        let _sending = lock(&self.sending);
        protocol::send(&self.socket, request)
    }

    /// Sends a file along with a request.
    pub fn tell_with(&self, request: &Request, file: BorrowedFd) -> io::Result<()> {
        let (frame, files) = (protocol::frame(request), [file]);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let _sending = lock(&self.sending);
        let send = || sendmsg(&self.socket, &[IoSlice::new(&frame)], &mut control, SendFlags::NOSIGNAL);
        protocol::send_bytes(&self.socket, &frame[rustix::io::retry_on_intr(send)?..])
    }

    pub fn ask(&self, question: Question) -> Result<Vec<u8>> {
        let serial = self.next_serial.fetch_add(1, Relaxed);
        self.tell(&Request::Ask { serial, question })?;
        let mut inbox = lock(&self.inbox);
        loop {
            if let Some(answer) = inbox.answers.remove(&serial) {
                return answer.map_err(Error::Declined);
            }
            let Some(mut decoder) = inbox.decoder.take() else {
                inbox = self.delivered.wait(inbox).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(inbox);
            let reply = decoder.receive(&self.socket);
            inbox = lock(&self.inbox);
            inbox.decoder = Some(decoder);
            self.delivered.notify_all();
            inbox.file(reply?)?;
            if inbox.inquiry.is_some() {
                // The service thread may have looked while this one was reading.
                inquiry::knock(self.process);
            }
        }
    }

    /// Does not wait.
    pub fn take_inquiry(&self) -> Option<Inquiry> {
        let (mut inbox, mut chunk) = (lock(&self.inbox), [0; 1024]);
        while let Some(decoder) = &mut inbox.decoder {
            match decoder.take().ok()? {
                Some(reply) => inbox.file(reply).ok()?,
                None => match rustix::net::recv(&self.socket, &mut chunk, RecvFlags::DONTWAIT) {
                    Ok((count @ 1.., _)) => decoder.feed(&chunk[..count]),
                    _ => break,
                },
            }
        }
        inbox.inquiry.take()
    }
}
