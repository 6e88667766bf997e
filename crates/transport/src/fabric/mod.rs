//! The transport over fast networks, through libfabric or UCX, which are loaded at run time.
//!
//! All that the two share is here, over an [`Endpoint`] that each implements. Frames travel in numbered packets. Long
//! data is announced by a frame, and then sent as a tagged message of the library's, for which the receiver posts the
//! destination at once: so the library chooses the RDMA protocol, and keeps the registrations.
//!
//! Two ranks use the fabric if both have opened the same network. All other peers are left to TCP, whose service
//! thread stands in for the program on both.

mod arrivals;
mod departures;
mod endpoint;
mod foreign;
mod hardware;
mod line;
mod ofi;
mod packet;
mod rdma;
mod ucx;
mod vigil;

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use endpoint::Endpoint;
pub use endpoint::{Facts, Wishes};
pub use hardware::best_library;
use line::{Job, Line, Sorter};
use packet::Pool;
use slab::Slab;
use vigil::Nap;

use crate::tcp::{Loss, Tcp, wire};
use crate::{Carriage, Carrier, Header, Peer, Sink, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    Ofi,
    Ucx,
}

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Library::Ofi => "libfabric",
            Library::Ucx => "UCX",
        }
    }

    /// An error's kind is `NotFound` for want of the library, `Unsupported` for want of a device, and `QuotaExceeded`
    /// if the limit on locked memory may be the cause.
    pub fn open(self, wishes: &Wishes) -> io::Result<Port> {
        foreign::sparing_signals(|| match self {
            Library::Ofi => Ok(Port(Box::new(ofi::open(wishes)?))),
            Library::Ucx => Ok(Port(Box::new(ucx::open(wishes)?))),
        })
    }

    /// What this crate assumes of the library's headers, as conditions in C.
    pub fn assumptions(self) -> Vec<String> {
        let (mut all, prefix, allocated) = match self {
            Library::Ofi => (ofi::sys::assumptions(), "struct ", &ofi::sys::ALLOCATED[..]),
            Library::Ucx => (ucx::sys::assumptions(), "", &ucx::sys::ALLOCATED[..]),
        };
        all.extend(allocated.iter().map(|(name, room)| format!("sizeof({prefix}{name}) <= {room}")));
        all
    }
}

/// An open endpoint that carries nothing yet.
pub struct Port(Box<dyn Endpoint>);

impl Port {
    pub fn facts(&self) -> &Facts {
        self.0.facts()
    }

    /// What the job's other ranks need to reach it.
    pub fn record(&self) -> Vec<u8> {
        [self.facts().network.as_bytes(), b"\0", &self.facts().name].concat()
    }
}

/// This process's place in its job, whose ranks are the first peers.
pub struct Membership {
    pub rank: u32,
    pub size: u32,
    pub password: u64,
    /// A rank's [`Port::record`], which is empty if it has none.
    pub record_of: Box<dyn Fn(Peer) -> io::Result<Vec<u8>> + Send>,
}

#[derive(Default)]
enum Route {
    #[default]
    Unknown,
    Tcp,
    Fabric(Box<Line>),
    /// The peer has left, with every right to. What is sent to it is dropped.
    Closed,
    /// The job is about to end, and until then nothing sent to this peer counts as sent.
    Lost,
}

pub struct Fabric {
    /// First, so that the library has let go of the packets below when they are freed.
    endpoint: Box<dyn Endpoint>,
    tcp: Tcp,
    job: Membership,
    carriage: Carriage,
    routes: Vec<Route>,
    sorters: Vec<(Sorter, wire::Decoder)>,
    pool: Pool,
    /// The work that the library has taken, by its token.
    begun: Slab<(Peer, Job)>,
    claims: Vec<arrivals::Claim>,
    /// Receives that it has had no room for. They must not wait behind sends, which may wait for the peer's.
    takes: VecDeque<(Peer, Job)>,
    /// Work whose end the sink has yet to be told of.
    ended: Vec<(Peer, Job)>,
    /// What a poll has heard of, and acts on once the library's call has returned.
    news: Vec<arrivals::News>,
    /// The peers with something to send.
    listed: Vec<Peer>,
    /// The peers that have not been reached yet, each with the time to give up.
    unproven: Vec<(Peer, Instant)>,
    tags_made: u64,
    is_held: bool,
    turns: u64,
    /// Whether this turn has changed anything that a sleeping thread may be waiting for.
    has_news: bool,
    parting_since: Option<Instant>,
    nap: Nap,
}

impl Fabric {
    pub fn new(Port(endpoint): Port, tcp: Tcp, job: Membership) -> io::Result<Self> {
        let mut fabric = Fabric {
            nap: Nap::new(endpoint.as_ref())?,
            carriage: endpoint.facts().carriage(),
            pool: Pool::new(endpoint.facts().packets),
            endpoint,
            tcp,
            job,
            routes: Vec::new(),
            sorters: Vec::new(),
            begun: Slab::new(),
            claims: Vec::new(),
            takes: VecDeque::new(),
            ended: Vec::new(),
            news: Vec::new(),
            listed: Vec::new(),
            unproven: Vec::new(),
            tags_made: 0,
            is_held: false,
            turns: 0,
            has_news: false,
            parting_since: None,
        };
        fabric.before_sleep();
        Ok(fabric)
    }

    #[inline]
    fn route(&mut self, peer: Peer) -> &mut Route {
        if matches!(self.routes.get(peer.index()), None | Some(Route::Unknown)) {
            self.resolve(peer);
        }
        &mut self.routes[peer.index()]
    }

    /// The line to a peer that has been resolved.
    #[inline]
    fn line(&mut self, peer: Peer) -> Option<&mut Line> {
        match self.routes.get_mut(peer.index()) {
            Some(Route::Fabric(line)) => Some(line),
            _ => None,
        }
    }

    #[cold]
    fn resolve(&mut self, peer: Peer) {
        if self.routes.len() <= peer.index() {
            self.routes.resize_with(peer.index() + 1, Route::default);
        }
        let record = if peer.0 < self.job.size { (self.job.record_of)(peer) } else { Ok(Vec::new()) };
        let address = record.and_then(|record| {
            let name = record.strip_prefix(self.endpoint.facts().network.as_bytes());
            name.and_then(|name| name.strip_prefix(b"\0")).map(|name| self.endpoint.connect(name)).transpose()
        });
        match address {
            Ok(None) => self.routes[peer.index()] = Route::Tcp,
            Ok(Some(address)) => {
                self.routes[peer.index()] = Route::Fabric(Box::new(Line::new(address)));
                self.begin_farewell_if_parting(peer);
            }
            Err(error) => self.lose(peer, error),
        }
    }

    /// Gives up a peer, and ends the job unless one of the two was leaving.
    #[cold]
    fn lose(&mut self, peer: Peer, cause: io::Error) {
        let (was_connected, has_left, waiting) = match std::mem::take(&mut self.routes[peer.index()]) {
            Route::Fabric(line) => {
                self.pool.spare.extend(line.open);
                (line.is_proven, line.farewell.other_has_parted, line.waiting)
            }
            Route::Unknown | Route::Tcp => (false, false, VecDeque::new()),
            gone => return self.routes[peer.index()] = gone,
        };
        let is_expected = has_left || self.parting_since.is_some();
        self.routes[peer.index()] = if is_expected { Route::Closed } else { Route::Lost };
        waiting.into_iter().for_each(|job| self.abandon(peer, job));
        self.has_news = true;
        if !is_expected {
            self.report(Loss { peer, was_connected, is_fabric: true, cause });
        }
    }

    fn report(&self, loss: Loss) {
        let cause = io::Error::new(loss.cause.kind(), format!("{}: {}", self.endpoint.facts().network, loss.cause));
        self.tcp.report(Loss { cause, ..loss });
    }
}

impl Transport for Fabric {
    fn max_payload(&self) -> usize {
        wire::MAX_PAYLOAD
    }

    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool {
        match self.route(peer) {
            Route::Fabric(line) => {
                line.farewell.other_has_parted = false;
                let has_room = self.gather(peer, header, len).map(fill).is_some();
                self.send_unless_held();
                has_room
            }
            Route::Tcp => self.tcp.send(peer, header, len, fill),
            route => matches!(route, Route::Closed),
        }
    }

    fn lend(&mut self, peer: Peer, header: Header<'_>, bytes: &[u8]) -> usize {
        if matches!(self.route(peer), Route::Tcp) {
            return self.tcp.lend(peer, header, bytes);
        }
        let part = &bytes[..bytes.len().min(self.pool.sizes.piece())];
        part.len() * usize::from(self.send(peer, header, part.len(), &mut |payload| payload.copy_from_slice(part)))
    }

    fn continues_burst(&mut self, peer: Peer) -> bool {
        let turn = self.turns;
        let Some(line) = self.line(peer) else { return self.tcp.continues_burst(peer) };
        let continues = line.burst.continues(turn);
        if continues {
            self.tcp.shift().ensure_a_poll();
        }
        continues
    }

    fn hold(&mut self) {
        self.is_held = true;
        self.tcp.hold();
    }

    fn release(&mut self) {
        self.is_held = false;
        self.send_unless_held();
        if std::mem::take(&mut self.has_news) {
            self.nap.shorten();
            self.tcp.note_news();
        }
        self.tcp.release();
    }

    fn poll(&mut self, sink: &mut dyn Sink) {
        self.turns += 1;
        self.tcp.poll(sink);
        self.take_arrivals(sink);
        if !self.unproven.is_empty() || self.parting_since.is_some() {
            self.check_deadlines();
        }
    }

    fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        Some(self)
    }

    fn before_sleep(&mut self) {
        let is_busy = !self.is_idle() || self.parting_since.is_some();
        self.tcp.keep_vigil(self.nap.begin(self.endpoint.as_mut(), is_busy));
    }

    fn is_drained(&self) -> bool {
        self.is_done_with(|job| !matches!(job.purpose, line::Purpose::Farewell(_)))
    }

    fn set_parting(&mut self, is_parting: bool) {
        self.tcp.set_parting(is_parting);
        self.parting_since = is_parting.then(Instant::now);
        (0..self.routes.len() as u32).for_each(|peer| self.begin_farewell_if_parting(Peer(peer)));
        self.send_unless_held();
    }

    fn has_parted(&self) -> bool {
        self.tcp.has_parted() && self.is_farewell_over()
    }
}
