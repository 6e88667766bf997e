//! A simulated network for protocol tests: many ranks in one process, with seeded delays and full queues.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::{Flow, Frame, Header, Peer, Transport};

/// How badly the network behaves.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Small values cut every message into many frames.
    pub max_payload: usize,
    /// A frame arrives after up to this many of its receiver's polls.
    pub max_delay: u64,
    /// The share of sends that find no room, below 100.
    pub refusal_percent: u8,
}

impl Conditions {
    /// No delay and no refusal.
    pub const CALM: Self = Conditions { max_payload: 8192, max_delay: 0, refusal_percent: 0 };

    /// Conditions that differ widely from seed to seed.
    pub fn hostile(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Conditions {
            max_payload: random.usize(1..=8) << random.u32(3..10),
            max_delay: random.u64(0..12),
            refusal_percent: random.u8(0..60),
        }
    }
}

/// What one rank has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub frames: u64,
    pub payload_bytes: u64,
}

struct Packet {
    from: Peer,
    due: u64,
    kind: u8,
    word: u32,
    head: Vec<u8>,
    payload: Vec<u8>,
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
        Box::new(Port { fabric: self.clone(), me })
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
}

impl Transport for Port {
    fn max_payload(&self) -> usize {
        self.fabric.conditions.max_payload
    }

    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool {
        let conditions = self.fabric.conditions;
        assert!(len <= conditions.max_payload);
        let State { random, stations } = &mut *self.fabric.state();
        if random.u8(0..100) < conditions.refusal_percent {
            return false;
        }
        let mut payload = vec![0; len];
        fill(&mut payload);
        let sent = &mut stations[self.me.index()].sent;
        sent.frames += 1;
        sent.payload_bytes += len as u64;

        let Station { polls, arriving, .. } = &mut stations[peer.index()];
        let earliest = arriving.iter().rfind(|packet| packet.from == self.me).map_or(0, |packet| packet.due);
        let due = earliest.max(*polls + random.u64(0..=conditions.max_delay));
        let Header { kind, word, head } = header;
        let packet = Packet { from: self.me, due, kind, word, head: head.to_vec(), payload };
        arriving.insert(arriving.partition_point(|other| other.due <= due), packet);
        true
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Peer, Frame<'_>) -> Flow) {
        let Station { polls, arriving, .. } = &mut self.fabric.state().stations[self.me.index()];
        *polls += 1;
        while let Some(Packet { from, kind, word, head, payload, .. }) = arriving.pop_front_if(|next| next.due < *polls)
        {
            if sink(from, Frame { header: Header { kind, word, head: &head }, payload: &payload }) == Flow::Enough {
                break;
            }
        }
    }
}
