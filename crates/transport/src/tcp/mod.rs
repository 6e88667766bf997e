//! The TCP transport, over IPv4 and IPv6.
//!
//! [`Tcp`] moves frames on connections that are open, and is polled under the engine's lock. All that may take long or
//! involves strangers is left to the service thread at its [`Post`]: looking up addresses, dialling, handshakes, and
//! noticing that a host has gone silent. A pair of processes has one connection, which opens on first use.

mod burst;
mod call;
mod card;
mod port;
mod shift;
mod socket;
mod stream;
mod switchboard;
mod watch;
pub(crate) mod wire;

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use burst::Burst;
pub use card::{Card, offered_interfaces};
pub use port::Port;
use rustix::event::epoll::{self, EventFlags};
use shift::Shift;
use stream::{Line, Stream};
pub use switchboard::Callee;
use switchboard::Switchboard;
use volley_bootstrap::Process;
use volley_bootstrap::handshake::Secret;
pub(crate) use watch::Vigil;
pub use watch::{Duty, Post, Watch};

use crate::shm::Bell;
use crate::{Header, Peer, Sink, Transport};

/// All connections read into one buffer, which stays in the cache.
const SCRATCH: usize = 128 << 10;
const EVENTS_PER_TURN: usize = 64;

/// The user's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// Interface names and subnets, with commas between them.
    pub include: String,
    pub exclude: String,
    /// The ports to listen on; port 0 stands for any.
    pub ports: RangeInclusive<u16>,
    /// How long a host may be silent before it counts as lost.
    pub timeout: Duration,
}

/// What the layer above knows about peers.
pub trait Directory: Send + Sync {
    /// Any process gets a number, even one that this process has not been told of yet.
    fn peer(&self, process: Process) -> Peer;

    fn process(&self, peer: Peer) -> Process;

    /// May block. Only the service thread calls it.
    fn callee(&self, peer: Peer) -> io::Result<Callee>;

    /// Whether the program cannot go on without the peer.
    fn is_needed(&self, peer: Peer) -> bool;
}

/// A peer that cannot be reached any more, or never could.
#[derive(Debug)]
pub struct Loss {
    pub peer: Peer,
    pub was_connected: bool,
    /// If so, and the peer is this process, the fabric has failed as a whole.
    pub is_fabric: bool,
    pub cause: io::Error,
}

/// What the transport and the service thread leave for each other.
#[derive(Default)]
struct Tray {
    wanted: Vec<Peer>,
    outcomes: Vec<(Peer, io::Result<Arc<Line>>)>,
    losses: Vec<Loss>,
    vigil: Option<Vigil>,
}

struct Shared {
    directory: Arc<dyn Directory>,
    timeout: Duration,
    tick: Duration,
    bell: Bell,
    shift: Shift,
    /// The sockets of all streams, unless there is only one and it has room.
    epoll: OwnedFd,
    tray: Mutex<Tray>,
    /// Changed only under the tray's lock, which orders what it announces.
    has_outcomes: AtomicBool,
}

impl Shared {
    fn tray(&self) -> MutexGuard<'_, Tray> {
        self.tray.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
enum Link {
    #[default]
    Unused,
    Dialling,
    Open(Box<Stream>),
    /// The peer has left, with every right to. What is sent to it is dropped.
    Closed,
    /// The job is about to end, and until then nothing sent to this peer counts as sent.
    Lost,
}

pub struct Tcp {
    shared: Arc<Shared>,
    links: Vec<Link>,
    open: Vec<Peer>,
    /// The peers to write to when the hold ends.
    listed: Vec<Peer>,
    is_held: bool,
    turns: u64,
    /// Whether this turn has changed anything that a sleeping thread may be waiting for.
    has_news: bool,
    is_parting: bool,
    scratch: Box<[u8]>,
}

/// An open port, whose callers wait until it is served.
pub struct Listener {
    switchboard: Switchboard,
    card: Card,
    timeout: Duration,
}

impl Listener {
    /// Opens a port for those who know `secret`.
    pub fn open(me: Process, secret: Secret, options: &Options) -> io::Result<Self> {
        let mut switchboard = Switchboard::new(me, secret, options.timeout)?;
        Ok(Listener { card: switchboard.listen(options)?, switchboard, timeout: options.timeout })
    }

    pub fn card(&self) -> Card {
        self.card
    }

    /// `bell` is this process's own. Keep its node while you use the results. The service thread takes over the
    /// sockets after a whole `tick` without a poll.
    pub fn serve(self, directory: Arc<dyn Directory>, bell: Bell, tick: Duration) -> io::Result<(Tcp, Watch)> {
        let Listener { switchboard, card, timeout } = self;
        let shared = Arc::new(Shared {
            directory,
            timeout,
            tick,
            bell,
            shift: Shift::new()?,
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            tray: Mutex::default(),
            has_outcomes: false.into(),
        });
        let watch = Watch { shared: shared.clone(), card, switchboard: switchboard.into(), lines: Mutex::default() };
        let tcp = Tcp {
            shared,
            links: Vec::new(),
            open: Vec::new(),
            listed: Vec::new(),
            is_held: false,
            turns: 0,
            has_news: false,
            is_parting: false,
            scratch: vec![0; SCRATCH].into(),
        };
        Ok((tcp, watch))
    }
}

impl Tcp {
    fn link(&mut self, peer: Peer) -> &mut Link {
        if self.links.len() <= peer.index() {
            self.links.resize_with(peer.index() + 1, Link::default);
        }
        &mut self.links[peer.index()]
    }

    /// Lets `action` write to a peer's stream, and returns how many of `all` it moved.
    fn write_to(&mut self, peer: Peer, all: usize, action: impl FnOnce(&mut Stream) -> usize) -> usize {
        let moved = match self.link(peer) {
            Link::Open(stream) => action(stream),
            Link::Closed => return all,
            Link::Dialling | Link::Lost => return 0,
            link @ Link::Unused => {
                *link = Link::Dialling;
                self.shared.tray().wanted.push(peer);
                self.shared.shift.alert();
                return 0;
            }
        };
        self.list(peer);
        if !self.is_held {
            self.write_listed();
        }
        moved
    }

    fn list(&mut self, peer: Peer) {
        if let Link::Open(stream) = &mut self.links[peer.index()]
            && !std::mem::replace(&mut stream.is_listed, true)
        {
            self.listed.push(peer);
        }
    }

    fn write_listed(&mut self) {
        while let Some(peer) = self.listed.pop() {
            let Link::Open(stream) = &mut self.links[peer.index()] else { continue };
            stream.is_listed = false;
            stream.flush();
            stream.burst.excuse_write(self.turns);
            // Being in an epoll set costs each packet a little, so a lone socket is watched directly.
            let events = match stream.is_blocked {
                true => EventFlags::IN | EventFlags::OUT,
                false if self.open.len() > 1 => EventFlags::IN,
                false => EventFlags::empty(),
            };
            if let Err(error) = stream.watch_for(events, &self.shared.epoll, peer) {
                self.close(peer, error);
            }
        }
    }

    #[inline(never)]
    fn serve_open(&mut self, sink: &mut dyn Sink) {
        if let [only] = self.open[..]
            && matches!(&self.links[only.index()], Link::Open(stream) if !stream.is_blocked)
        {
            return self.serve(only, EventFlags::IN, sink);
        }
        for (key, events) in socket::ready(&self.shared.epoll, &mut [MaybeUninit::uninit(); EVENTS_PER_TURN]) {
            self.serve(Peer(key as u32), events, sink);
        }
    }

    fn serve(&mut self, peer: Peer, events: EventFlags, sink: &mut dyn Sink) {
        let Link::Open(stream) = &mut self.links[peer.index()] else { return };
        let has_room = events.contains(EventFlags::OUT);
        if has_room {
            stream.is_blocked = false;
            stream.flush();
        }
        match if events == EventFlags::OUT { Ok(false) } else { stream.read(peer, &mut self.scratch, sink) } {
            Ok(has_read) => self.has_news |= has_read || has_room,
            Err(error) => return self.close(peer, error),
        }
        if has_room || stream.farewell.has_something_to_say() {
            self.list(peer);
        }
    }

    #[cold]
    fn take_outcomes(&mut self) {
        let mut tray = self.shared.tray();
        self.shared.has_outcomes.store(false, Relaxed);
        let outcomes = std::mem::take(&mut tray.outcomes);
        drop(tray);
        for (peer, outcome) in outcomes {
            match outcome {
                Ok(line) => {
                    *self.link(peer) = Link::Open(Box::new(Stream::new(line)));
                    self.open.push(peer);
                    self.has_news = true;
                    self.begin_farewell_if_parting(peer);
                    // Writing brings their places in the epoll set up to date.
                    self.list(self.open[0]);
                    self.list(peer);
                }
                Err(error) => self.close(peer, error),
            }
        }
    }

    fn begin_farewell_if_parting(&mut self, peer: Peer) {
        if let (true, Link::Open(stream)) = (self.is_parting, &mut self.links[peer.index()]) {
            stream.farewell.begin();
            self.list(peer);
        }
    }

    #[cold]
    fn close(&mut self, peer: Peer, cause: io::Error) {
        let mut loss = Loss { peer, was_connected: false, is_fabric: false, cause };
        let mut is_expected = self.is_parting || !self.shared.directory.is_needed(peer);
        if let Link::Open(mut stream) = std::mem::take(self.link(peer)) {
            // Closing would not do: a child that the program has forked may hold the socket too.
            let _ = stream.watch_for(EventFlags::empty(), &self.shared.epoll, peer);
            self.open.retain(|&other| other != peer);
            is_expected |= stream.farewell.other_has_parted;
            loss.was_connected = true;
            // ORDERING(silent): pairs with the Release in `Post::inspect_lines`.
            if stream.line.went_silent.load(Acquire) {
                let cause = format!("that host has not answered for {:?}", self.shared.timeout);
                loss.cause = io::Error::new(ErrorKind::TimedOut, cause);
            }
        }
        self.has_news = true;
        *self.link(peer) = if is_expected { Link::Closed } else { Link::Lost };
        if !is_expected {
            self.report(loss);
        }
    }
}

/// For a transport that shares the service thread.
impl Tcp {
    pub(crate) fn report(&self, loss: Loss) {
        self.shared.tray().losses.push(loss);
        self.shared.shift.alert();
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.shared.timeout
    }

    pub(crate) fn shift(&self) -> &Shift {
        &self.shared.shift
    }

    /// Has the end of the hold wake sleeping threads.
    pub(crate) fn note_news(&mut self) {
        self.has_news = true;
    }

    /// Counts from the next time that the service thread goes to sleep on duty.
    pub(crate) fn keep_vigil(&self, vigil: Vigil) {
        self.shared.tray().vigil = Some(vigil);
    }
}

impl Transport for Tcp {
    fn max_payload(&self) -> usize {
        wire::MAX_PAYLOAD
    }

    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool {
        self.write_to(peer, 1, |stream| stream.gather(header, len).map(fill).iter().count()) == 1
    }

    fn lend(&mut self, peer: Peer, header: Header<'_>, bytes: &[u8]) -> usize {
        self.write_to(peer, bytes.len(), |stream| stream.lend(header, bytes))
    }

    fn continues_burst(&mut self, peer: Peer) -> bool {
        let Some(Link::Open(stream)) = self.links.get_mut(peer.index()) else { return false };
        let continues = stream.burst.continues(self.turns);
        if continues {
            self.shared.shift.ensure_a_poll();
        }
        continues
    }

    fn hold(&mut self) {
        self.is_held = true;
    }

    #[inline]
    fn release(&mut self) {
        self.is_held = false;
        if !self.listed.is_empty() {
            self.write_listed();
        }
        // No sender can ring for a frame that another thread than the sleeping one has read.
        if std::mem::take(&mut self.has_news) {
            self.shared.bell.ring();
        }
    }

    #[inline(always)]
    fn poll(&mut self, sink: &mut dyn Sink) {
        self.turns += 1;
        self.shared.shift.note_poll();
        if self.shared.has_outcomes.load(Relaxed) {
            self.take_outcomes();
        }
        if !self.open.is_empty() {
            self.serve_open(sink);
        }
    }

    fn set_parting(&mut self, is_parting: bool) {
        self.is_parting = is_parting;
        self.open.clone().into_iter().for_each(|peer| self.begin_farewell_if_parting(peer));
        self.write_listed();
    }

    fn has_parted(&self) -> bool {
        self.open.iter().all(|peer| match &self.links[peer.index()] {
            Link::Open(stream) => stream.farewell.is_over(),
            _ => true,
        })
    }
}
