//! Makes and takes calls, and yields at most one proved connection for each other process. It never blocks.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use volley_bootstrap::Process;
use volley_bootstrap::handshake::{Dialer, Secret};

use super::call::{Call, Step};
use super::card::Interfaces;
use super::{Card, Options, socket};

/// An address that has not answered after this long gets a rival. Within a cluster, one that works is far quicker.
const HEAD_START: Duration = Duration::from_millis(50);
/// The pause before a failure that may pass is tried again.
const RETRY: Duration = Duration::from_millis(200);
/// Beyond this many callers that have not proved themselves, the next ones wait in the kernel's queue.
const MOST_UNPROVED: usize = 128;
/// While others wait there, a caller has only this long.
const RUSH_HOUR_LIMIT: Duration = Duration::from_secs(1);
/// The listener's key in the epoll set. Calls count up from it.
const LISTENER: u64 = 0;

/// Who to call, and how.
#[derive(Clone, Copy)]
pub struct Callee {
    pub process: Process,
    pub secret: Secret,
    pub card: Card,
}

/// The attempts to reach one process. In a round, each address is tried once.
struct Dial {
    callee: Callee,
    untried: VecDeque<IpAddr>,
    calls: usize,
    next_try: Instant,
    deadline: Instant,
    failures: Vec<(IpAddr, io::Error)>,
}

impl Dial {
    fn due(&self) -> Option<Instant> {
        (!self.untried.is_empty() || self.calls == 0).then_some(self.next_try)
    }

    fn may_yet_succeed(&self, now: Instant) -> bool {
        let lasting = [ErrorKind::ConnectionRefused, ErrorKind::NetworkUnreachable, ErrorKind::PermissionDenied];
        now < self.deadline && self.failures.iter().any(|(_, error)| !lasting.contains(&error.kind()))
    }

    fn failure(&self) -> io::Error {
        if self.failures.iter().any(|(_, error)| Errno::from_io_error(error) == Some(Errno::MFILE)) {
            return Errno::MFILE.into();
        }
        let port = self.callee.card.port();
        let describe = |(address, error): &(_, _)| format!("{}: {error}", SocketAddr::new(*address, port));
        io::Error::other(self.failures.iter().map(describe).collect::<Vec<_>>().join("; "))
    }
}

pub(super) struct Switchboard {
    me: Process,
    secret: Secret,
    timeout: Duration,
    interfaces: Interfaces,
    epoll: OwnedFd,
    listener: Option<(OwnedFd, Card)>,
    /// Set while the listener is ignored for want of room.
    listens_again: Option<Instant>,
    /// Since when a caller has waited because this process has no descriptor for it.
    starved: Option<Range<Instant>>,
    calls: HashMap<u64, Call>,
    last_key: u64,
    dials: HashMap<Process, Dial>,
    connected: HashSet<Process>,
    /// The address of our last call that was kept.
    proven: Option<IpAddr>,
    pub outcomes: VecDeque<(Process, io::Result<OwnedFd>)>,
}

impl Switchboard {
    pub fn new(me: Process, secret: Secret, timeout: Duration) -> io::Result<Self> {
        Ok(Switchboard {
            me,
            secret,
            timeout,
            interfaces: Interfaces::of_this_host()?,
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            listener: None,
            listens_again: None,
            starved: None,
            calls: HashMap::new(),
            last_key: LISTENER,
            dials: HashMap::new(),
            connected: HashSet::new(),
            proven: None,
            outcomes: VecDeque::new(),
        })
    }

    /// Starts to take the calls of those who know the secret.
    pub fn listen(&mut self, options: &Options) -> io::Result<Card> {
        let addresses = self.interfaces.offer(&options.include, &options.exclude)?;
        let listener = socket::listen(&addresses, options.ports.clone())?;
        let port = socket::local_address(&listener)?.port();
        let card = Card::new(rustix::system::uname().nodename().to_bytes(), port, addresses);
        epoll::add(&self.epoll, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
        self.listener = Some((listener, card));
        Ok(card)
    }

    /// Leads to an outcome for the callee, unless there has been one.
    pub fn dial(&mut self, callee: Callee) {
        if !self.connected.contains(&callee.process) {
            let (untried, now) = (self.interfaces.routes_to(&callee.card, self.proven).into(), Instant::now());
            let dial =
                Dial { callee, untried, calls: 0, next_try: now, deadline: now + self.timeout, failures: Vec::new() };
            self.dials.entry(callee.process).or_insert(dial);
        }
    }

    /// Readable when a [`turn`](Self::turn) is due.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }

    /// When a turn is due even if nothing arrives.
    pub fn deadline(&self) -> Option<Instant> {
        let expiries = self.calls.values().filter_map(|call| call.expires);
        expiries.chain(self.dials.values().filter_map(Dial::due)).chain(self.listens_again).min()
    }

    pub fn turn(&mut self) -> io::Result<()> {
        let now = Instant::now();
        for (key, _) in socket::ready(&self.epoll, &mut [MaybeUninit::uninit(); 2 * MOST_UNPROVED]) {
            if key == LISTENER {
                self.take_calls(now)?;
            } else if let Err(error) = self.advance(key) {
                self.fail(key, error);
            }
        }
        let spared = self.listens_again.map_or(Duration::ZERO, |_| self.timeout.saturating_sub(RUSH_HOUR_LIMIT));
        let limit = |call: &Call| if call.dialled.is_some() { now } else { now + spared };
        let expired = self.calls.iter().filter(|(_, call)| call.expires.is_some_and(|end| end <= limit(call)));
        for key in expired.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.fail(key, io::Error::new(ErrorKind::TimedOut, format!("no answer in {:?}", self.timeout)));
        }
        if self.listens_again.take_if(|time| *time <= now).is_some() {
            self.heed_listener(EventFlags::IN)?;
        }
        let due = self.dials.iter().filter(|(_, dial)| dial.due().is_some_and(|time| time <= now));
        for process in due.map(|(&process, _)| process).collect::<Vec<_>>() {
            self.try_next_address(process, now);
        }
        Ok(())
    }

    fn heed_listener(&self, events: EventFlags) -> io::Result<()> {
        let Some((listener, _)) = &self.listener else { return Ok(()) };
        Ok(epoll::modify(&self.epoll, listener, EventData::new_u64(LISTENER), events)?)
    }

    fn take_calls(&mut self, now: Instant) -> io::Result<()> {
        let unproved = self.calls.values().filter(|call| call.dialled.is_none() && call.expires.is_some()).count();
        for _ in unproved..MOST_UNPROVED {
            let Some((listener, card)) = &self.listener else { break };
            // `accept` lacks a descriptor even if nobody calls, and then nothing follows.
            let since = self.starved.take().filter(|it| now - it.end < self.timeout / 4).map_or(now, |it| it.start);
            let socket = match socket::accept(listener) {
                // Before its callers give up, and blame the network.
                Err(Errno::MFILE) if now - since > self.timeout / 2 => return Err(Errno::MFILE.into()),
                Err(Errno::MFILE) => {
                    self.starved = Some(since..now);
                    break;
                }
                Ok(socket) => socket,
                Err(Errno::AGAIN) => return Ok(()),
                Err(Errno::CONNABORTED) => continue,
                Err(_) => break,
            };
            if socket::local_address(&socket).is_ok_and(|local| card.addresses().any(|it| it == local.ip())) {
                let (other, expires) = (self.me, Some(now + self.timeout));
                let call = Call { socket, step: Step::Greeting, other, dialled: None, expires, heard: Vec::new() };
                // A real caller whose call is dropped dials again.
                let _ = self.add(call, EventFlags::IN);
            }
        }
        self.listens_again = Some(now + HEAD_START);
        self.heed_listener(EventFlags::empty())
    }

    fn add(&mut self, call: Call, events: EventFlags) -> io::Result<()> {
        socket::tune(&call.socket, self.timeout)?;
        socket::limit_silence(&call.socket, self.timeout)?;
        self.last_key += 1;
        epoll::add(&self.epoll, &call.socket, EventData::new_u64(self.last_key), events)?;
        self.calls.insert(self.last_key, call);
        Ok(())
    }

    fn try_next_address(&mut self, other: Process, now: Instant) {
        let Some(mut dial) = self.dials.remove(&other) else { return };
        match dial.untried.pop_front() {
            Some(address) => {
                let step = Step::Connection(Dialer::new(&dial.callee.secret, self.me, other));
                let (dialled, expires) = (Some(address), Some(dial.deadline.max(now + RETRY)));
                let call = |socket| Call { socket, step, other, dialled, expires, heard: Vec::new() };
                let socket = socket::begin_connecting(SocketAddr::new(address, dial.callee.card.port()));
                match socket.map_err(Into::into).and_then(|socket| self.add(call(socket), EventFlags::OUT)) {
                    Ok(()) => (dial.calls, dial.next_try) = (dial.calls + 1, now + HEAD_START),
                    Err(error) => dial.failures.push((address, error)),
                }
            }
            None if dial.may_yet_succeed(now) => {
                dial.untried = dial.failures.drain(..).map(|(address, _)| address).collect();
                dial.next_try = now + RETRY;
            }
            None => return self.outcomes.push_back((other, Err(dial.failure()))),
        }
        self.dials.insert(other, dial);
    }

    fn advance(&mut self, key: u64) -> io::Result<()> {
        let Some(call) = self.calls.get_mut(&key) else { return Ok(()) };
        if !call.advance(self.me, &self.secret)? {
            return Ok(epoll::modify(&self.epoll, &call.socket, EventData::new_u64(key), EventFlags::IN)?);
        }
        let other = call.other;
        if self.connected.contains(&other) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        socket::limit_silence(&call.socket, Duration::ZERO)?;
        socket::restore_control_unless_local(&call.socket);
        if self.me < other {
            call.consent()?;
        }
        let call = self.remove(key).expect("it was just advanced");
        self.proven = call.dialled.filter(|address| !address.is_loopback()).or(self.proven);
        self.connected.insert(other);
        self.outcomes.push_back((other, Ok(call.socket)));
        if self.dials.remove(&other).is_some_and(|dial| dial.calls > usize::from(call.dialled.is_some())) {
            let rivals = self.calls.iter().filter(|(_, call)| call.other == other && call.dialled.is_some());
            rivals.map(|(&key, _)| key).collect::<Vec<_>>().into_iter().for_each(|key| drop(self.remove(key)));
        }
        Ok(())
    }

    fn remove(&mut self, key: u64) -> Option<Call> {
        let call = self.calls.remove(&key)?;
        // Closing would not do: a child that the program has forked may hold the socket too.
        let _ = epoll::delete(&self.epoll, &call.socket);
        self.listens_again = self.listens_again.map(|_| Instant::now());
        Some(call)
    }

    fn fail(&mut self, key: u64, error: io::Error) {
        if let Some(Call { other, dialled: Some(address), .. }) = self.remove(key)
            && let Some(dial) = self.dials.get_mut(&other)
        {
            dial.failures.push((address, error));
            (dial.calls, dial.next_try) = (dial.calls - 1, Instant::now());
        }
    }
}
