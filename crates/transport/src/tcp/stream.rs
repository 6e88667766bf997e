//! A connection that carries frames: what waits to be written, and how what has arrived is read.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, SendAncillaryBuffer, SendFlags, recv, recvmsg, send, sendmsg};

use super::Burst;
use super::wire::{self, Decoder, Run};
use crate::{Flow, Frame, Header, MAX_KIND, Malformed, Peer, Sink};

/// The sender will soon exit, and needs nothing more. Word: how many bytes it has read, wrapping.
const PARTING: u8 = MAX_KIND + 1;
/// All that came before the other end's `PARTING` has been read.
const NOTED: u8 = MAX_KIND + 2;

/// Gathered frames are written once they fill the largest packet that the kernel handles as one.
const MOST_GATHERED: usize = 60 << 10;
/// The first read of a turn is short, because it may begin a run whose bytes would have to be copied again.
const FIRST_READ: usize = 20 << 10;
/// How far a read into the receiver's own buffer goes beyond the end of the run.
const READ_BEYOND_RUN: usize = 256;
/// So that no peer keeps the others waiting.
const READS_PER_TURN: usize = 4;

/// The part of a connection that the service thread looks at too.
pub struct Line {
    pub socket: OwnedFd,
    /// The socket was shut down because the other host had stopped answering.
    pub went_silent: AtomicBool,
}

/// How far the two ends are in taking leave.
#[derive(Default)]
pub struct Farewell {
    must_part: bool,
    must_note: bool,
    unnoted: usize,
    pub other_has_parted: bool,
    /// Places in the outgoing stream: how far the other end had read when it parted, and where our frames end.
    other_has_read: u32,
    end_of_frames: u32,
}

impl Farewell {
    pub fn begin(&mut self) {
        self.must_part = true;
    }

    /// Whether this end could exit and lose nothing. An end that has parted may not answer, but may come back in a
    /// later session for what it has not read.
    pub fn is_over(&self) -> bool {
        let has_read_all = self.other_has_read.wrapping_sub(self.end_of_frames) as i32 >= 0;
        !self.must_part && (self.unnoted == 0 || self.other_has_parted && has_read_all)
    }

    pub fn has_something_to_say(&self) -> bool {
        self.must_part || self.must_note
    }
}

pub struct Stream {
    pub line: Arc<Line>,
    /// Bytes that are ready for the socket, from `written` on.
    gathered: Vec<u8>,
    written: usize,
    /// The run whose bytes must follow the gathered ones, before any other frame.
    owed: Run,
    /// The socket had no room, and nothing is written until it says that it has.
    pub is_blocked: bool,
    /// What the epoll set reports. With nothing, the socket is not in it.
    watched: EventFlags,
    /// Whether the peer is in the list of those to write to.
    pub is_listed: bool,
    pub burst: Burst,
    pub farewell: Farewell,
    /// Whether anything but farewells has been sent since the last of those.
    has_sent_frames: bool,
    bytes_written: u32,
    bytes_read: u32,
    decoder: Decoder,
}

impl Stream {
    pub fn new(line: Arc<Line>) -> Self {
        Stream {
            line,
            gathered: Vec::new(),
            written: 0,
            owed: Run::default(),
            is_blocked: false,
            watched: EventFlags::empty(),
            is_listed: false,
            burst: Burst::default(),
            farewell: Farewell::default(),
            has_sent_frames: false,
            bytes_written: 0,
            bytes_read: 0,
            decoder: Decoder::default(),
        }
    }

    pub fn watch_for(&mut self, events: EventFlags, epoll: &OwnedFd, peer: Peer) -> io::Result<()> {
        let (socket, key) = (&self.line.socket, EventData::new_u64(peer.0.into()));
        match std::mem::replace(&mut self.watched, events) {
            before if before == events => {}
            before if before.is_empty() => epoll::add(epoll, socket, key, events)?,
            _ if events.is_empty() => epoll::delete(epoll, socket)?,
            _ => epoll::modify(epoll, socket, key, events)?,
        }
        Ok(())
    }

    /// Adds a frame to those for the next write, and returns the place of its payload, if there is room.
    pub fn gather(&mut self, header: Header<'_>, len: usize) -> Option<&mut [u8]> {
        if self.gathered.len() + len > MOST_GATHERED {
            self.write(&[]);
        }
        let has_room = self.owed.left == 0 && self.gathered.len() + len <= MOST_GATHERED;
        self.has_sent_frames |= has_room;
        has_room.then(|| wire::append_frame(&mut self.gathered, header, len))
    }

    /// Writes the gathered frames, and then as many of `bytes` as the socket takes.
    pub fn lend(&mut self, Header { kind, word, .. }: Header<'_>, bytes: &[u8]) -> usize {
        if self.is_blocked || self.owed.left > 0 && (self.owed.kind, self.owed.word) != (kind, word) {
            return 0;
        }
        if self.owed.left == 0 {
            self.owed = Run { kind, word, left: bytes.len().min(wire::MAX_RUN) };
            wire::begin_run(&mut self.gathered, self.owed);
            self.has_sent_frames = true;
        }
        let taken = self.write(&bytes[..self.owed.left]);
        self.owed.left -= taken;
        taken
    }

    pub fn flush(&mut self) {
        let farewell = &mut self.farewell;
        if farewell.has_something_to_say() && self.owed.left == 0 {
            if std::mem::take(&mut self.has_sent_frames) {
                farewell.end_of_frames = self.bytes_written.wrapping_add((self.gathered.len() - self.written) as u32);
            }
            if std::mem::take(&mut farewell.must_note) {
                wire::append_frame(&mut self.gathered, Header::bare(NOTED, 0), 0);
            }
            if std::mem::take(&mut farewell.must_part) {
                wire::append_frame(&mut self.gathered, Header::bare(PARTING, self.bytes_read), 0);
                farewell.unnoted += 1;
            }
        }
        self.write(&[]);
    }

    /// Returns how many bytes of `tail` followed the gathered ones.
    ///
    /// A broken connection counts as full. Reading finds out why, after all that came before, such as a `PARTING`.
    fn write(&mut self, tail: &[u8]) -> usize {
        let (socket, gathered) = (&self.line.socket, &self.gathered[self.written..]);
        if self.is_blocked || gathered.len() + tail.len() == 0 {
            return 0;
        }
        let outcome = if tail.is_empty() {
            send(socket, gathered, SendFlags::NOSIGNAL)
        } else {
            let parts = [gathered, tail].map(IoSlice::new);
            sendmsg(socket, &parts, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL)
        };
        let sent = outcome.unwrap_or(0);
        self.bytes_written = self.bytes_written.wrapping_add(sent as u32);
        self.is_blocked = sent < gathered.len() + tail.len();
        let Some(of_tail) = sent.checked_sub(gathered.len()) else {
            self.written += sent;
            return 0;
        };
        self.gathered.clear();
        self.written = 0;
        of_tail
    }

    /// Delivers a bounded amount of what has arrived, and returns whether there was any.
    pub fn read(&mut self, peer: Peer, scratch: &mut [u8], sink: &mut dyn Sink) -> io::Result<bool> {
        let Stream { line, decoder, farewell, bytes_read, .. } = self;
        for reads in 0..READS_PER_TURN {
            let run = decoder.run;
            let room = (run.left > 0).then(|| sink.room(peer, run.header())).flatten();
            let room = room.and_then(|room| room.get_mut(..run.left)).unwrap_or_default();
            let (direct, copied) = match room.len() {
                0 if reads == 0 && run.left == 0 => (0, FIRST_READ),
                0 => (0, scratch.len()),
                direct => (direct, READ_BEYOND_RUN),
            };
            let scratch = &mut scratch[..copied];
            let len = match or_none(if direct == 0 {
                recv(&line.socket, &mut *scratch, RecvFlags::empty()).map(|(len, _)| len)
            } else {
                let parts = &mut [room, &mut *scratch].map(IoSliceMut::new);
                recvmsg(&line.socket, parts, &mut RecvAncillaryBuffer::default(), RecvFlags::empty()).map(|it| it.bytes)
            })? {
                None => return Ok(reads > 0),
                Some(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the other end closed it")),
                Some(len) => len,
            };
            *bytes_read = bytes_read.wrapping_add(len as u32);
            let mut flow = Flow::Continue;
            if direct > 0 {
                decoder.run.left -= len.min(direct);
                flow = sink.filled(peer, run.header(), len.min(direct));
            }
            let mut deliver = |frame: Frame<'_>| {
                match frame.header.kind {
                    PARTING => {
                        (farewell.other_has_parted, farewell.must_note) = (true, true);
                        farewell.other_has_read = frame.header.word;
                    }
                    NOTED => farewell.unnoted = farewell.unnoted.checked_sub(1).ok_or(Malformed)?,
                    _ => (farewell.other_has_parted, flow) = (false, sink.accept(peer, frame)?),
                }
                Ok(())
            };
            decoder
                .feed(&scratch[..len.saturating_sub(direct)], &mut deliver)
                .map_err(|Malformed| io::Error::new(ErrorKind::InvalidData, "it carried a damaged frame"))?;
            if len < direct + copied || flow == Flow::Enough {
                break;
            }
        }
        Ok(true)
    }
}

fn or_none(result: Result<usize, Errno>) -> io::Result<Option<usize>> {
    match result {
        Ok(len) => Ok(Some(len)),
        Err(Errno::AGAIN | Errno::INTR) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
