//! A simulated network for protocol tests: many ranks in one process, with seeded delays and full queues.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::{Carriage, Carrier, Flow, Frame, Header, Peer, Sink, Span, Transport};

/// How badly the network behaves.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Small values cut every message into many frames.
    pub max_payload: usize,
    /// A frame arrives after up to this many of its receiver's polls.
    pub max_delay: u64,
    /// The share of sends that find no room, below 100.
    pub refusal_percent: u8,
    /// Whether long data is [carried](Carrier).
    pub carries: bool,
}

impl Conditions {
    /// No delay and no refusal.
    pub const CALM: Self = Conditions { max_payload: 8192, max_delay: 0, refusal_percent: 0, carries: false };

    fn carriage(self) -> Carriage {
        Carriage { least: self.max_payload, most: 3 * self.max_payload, takes_device_memory: false }
    }

    /// Conditions that differ widely from seed to seed.
    pub fn hostile(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Conditions {
            max_payload: random.usize(1..=8) << random.u32(3..10),
            max_delay: random.u64(0..12),
            refusal_percent: random.u8(0..60),
            carries: random.bool(),
        }
    }
}

/// What one rank has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The length of the longest chain of frames that has reached the rank.
    pub steps: u64,
    pub frames: u64,
    pub payload_bytes: u64,
}

struct Packet {
    from: Peer,
    due: u64,
    steps: u64,
    kind: u8,
    word: u32,
    head: Vec<u8>,
    payload: Vec<u8>,
    is_lent: bool,
    /// The length and the bytes of carried data, which are read from the sender's buffer some polls after the start.
    cargo: Option<(usize, Cargo)>,
}

type Cargo = Arc<OnceLock<Vec<u8>>>;

struct Flight {
    memory: Option<Span>,
    cargo: Cargo,
    token: u32,
    is_outgoing: bool,
}

impl Flight {
    fn try_to_land(&self) -> bool {
        let Some(Span { start, len, .. }) = self.memory else { return false };
        // SAFETY: the memory is lent until the flight has landed.
        unsafe {
            if self.is_outgoing {
                self.cargo.get_or_init(|| std::slice::from_raw_parts(start, len).into());
                return true;
            }
            self.cargo.get().inspect(|bytes| start.copy_from(bytes.as_ptr(), len)).is_some()
        }
    }
}

#[derive(Default)]
struct Station {
    polls: u64,
    /// Ordered by `due`.
    arriving: VecDeque<Packet>,
    sent: Traffic,
}

struct State {
    random: fastrand::Rng,
    stations: Vec<Station>,
}

/// The network that joins all simulated ranks.
#[derive(Clone)]
pub struct Fabric {
    conditions: Conditions,
    state: Arc<Mutex<State>>,
}

impl Fabric {
    /// The same seed and the same calls give the same run.
    pub fn new(ranks: usize, conditions: Conditions, seed: u64) -> Self {
        let stations = std::iter::repeat_with(Station::default).take(ranks).collect();
        Fabric { conditions, state: Arc::new(Mutex::new(State { random: fastrand::Rng::with_seed(seed), stations })) }
    }

    /// The transport of one rank.
    pub fn port(&self, me: Peer) -> Box<dyn Transport> {
        Box::new(Port { fabric: self.clone(), me, owed: HashMap::new(), flights: Vec::new() })
    }

    /// What `rank` has sent so far.
    pub fn traffic(&self, rank: Peer) -> Traffic {
        self.state().stations[rank.index()].sent
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a simulated rank panicked")
    }
}

struct Port {
    fabric: Fabric,
    me: Peer,
    /// The kind and word of a short write, whose rest must come before anything else to that peer.
    owed: HashMap<Peer, (u8, u32)>,
    flights: Vec<Flight>,
}

impl Port {
    fn post(&self, peer: Peer, header: Header<'_>, len: usize, is_lent: bool, fill: impl FnOnce(&mut [u8])) -> bool {
        let conditions = self.fabric.conditions;
        let State { random, stations } = &mut *self.fabric.state();
        if random.u8(0..100) < conditions.refusal_percent {
            return false;
        }
        let mut payload = vec![0; len];
        fill(&mut payload);
        let sent = &mut stations[self.me.index()].sent;
        let steps = sent.steps + 1;
        sent.frames += 1;
        sent.payload_bytes += len as u64;

        let Station { polls, arriving, .. } = &mut stations[peer.index()];
        let earliest = arriving.iter().rfind(|packet| packet.from == self.me).map_or(0, |packet| packet.due);
        let due = earliest.max(*polls + random.u64(0..=conditions.max_delay));
        let Header { kind, word, head } = header;
        let packet =
            Packet { from: self.me, due, steps, kind, word, head: head.to_vec(), payload, is_lent, cargo: None };
        arriving.insert(arriving.partition_point(|other| other.due <= due), packet);
        true
    }
}

impl Carrier for Port {
    fn carriage(&mut self, _: Peer) -> Option<Carriage> {
        Some(self.fabric.conditions.carriage())
    }

    unsafe fn carry(&mut self, peer: Peer, header: Header<'_>, memory: Span, token: u32) -> bool {
        let (cargo, has_room) = (Cargo::default(), self.send(peer, header, 0, &mut |_| ()));
        if has_room {
            let stations = &mut self.fabric.state().stations;
            stations[self.me.index()].sent.payload_bytes += memory.len as u64;
            let notice = stations[peer.index()].arriving.iter_mut().rfind(|packet| packet.from == self.me);
            notice.expect("it was just sent").cargo = Some((memory.len, cargo.clone()));
            self.flights.push(Flight { memory: Some(memory), cargo, token, is_outgoing: true });
        }
        has_room
    }
}

impl Transport for Port {
    fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        self.fabric.conditions.carries.then_some(self)
    }

    fn is_drained(&self) -> bool {
        self.flights.is_empty()
    }

    fn max_payload(&self) -> usize {
        self.fabric.conditions.max_payload
    }

    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool {
        assert!(len <= self.max_payload());
        !self.owed.contains_key(&peer) && self.post(peer, header, len, false, fill)
    }

    fn lend(&mut self, peer: Peer, header: Header<'_>, bytes: &[u8]) -> usize {
        let run = (header.kind, header.word);
        let (len, is_short) = {
            let random = &mut self.fabric.state().random;
            (random.usize(1..=4 * self.max_payload()).min(bytes.len()), random.bool())
        };
        let is_next = self.owed.get(&peer).is_none_or(|&owed| owed == run);
        if !is_next || !self.post(peer, header, len, true, |payload| payload.copy_from_slice(&bytes[..len])) {
            return 0;
        }
        self.owed.remove(&peer);
        self.owed.extend((is_short && len < bytes.len()).then_some((peer, run)));
        len
    }

    fn continues_burst(&mut self, _: Peer) -> bool {
        self.fabric.state().random.u8(0..100) < self.fabric.conditions.refusal_percent
    }

    fn poll(&mut self, sink: &mut dyn Sink) {
        let State { random, stations } = &mut *self.fabric.state();
        let Station { polls, arriving, sent } = &mut stations[self.me.index()];
        *polls += 1;
        for flight in self.flights.iter_mut().filter(|flight| flight.memory.is_none()) {
            flight.memory = sink.place(flight.token, self.fabric.conditions.carriage());
        }
        let landed = self.flights.extract_if(.., |flight| random.u8(0..4) == 0 && flight.try_to_land());
        landed.for_each(|flight| sink.landed(flight.token));
        while let Some(packet) = arriving.pop_front_if(|next| next.due < *polls) {
            let Packet { from, kind, word, ref head, ref payload, is_lent, .. } = packet;
            let header = Header { kind, word, head };
            sent.steps = sent.steps.max(packet.steps);
            if let Some((len, cargo)) = packet.cargo {
                let token = sink.claim(from, header, len).expect("simulated ranks send correct frames");
                self.flights.push(Flight { memory: None, cargo, token, is_outgoing: false });
                continue;
            }
            let flow = match (is_lent && random.bool()).then(|| sink.room(from, header)).flatten() {
                Some(room) if room.len() >= payload.len() => {
                    room[..payload.len()].copy_from_slice(payload);
                    sink.filled(from, header, payload.len())
                }
                _ => sink.accept(from, Frame { header, payload }).expect("simulated ranks send correct frames"),
            };
            if flow == Flow::Enough {
                break;
            }
        }
    }
}
