//! What waits to go to one peer, in order.

use std::collections::VecDeque;

use smallvec::SmallVec;
use volley_datatype::Buffer;
use volley_transport::{Header, Network, Pace, Peer};
use zerocopy::IntoBytes;

use super::wire::{self, Order};

/// Long data is cut to this size, so that both sides copy at once.
pub const PIECE: usize = 16 << 10;

pub type Bytes = SmallVec<[u8; 32]>;

pub enum Body {
    /// The first so many bytes of a buffer.
    Lent(Buffer, usize),
    Owned(Bytes),
}

impl Body {
    pub fn none() -> Self {
        Body::Owned(Bytes::new())
    }

    pub fn len(&self) -> usize {
        match self {
            Body::Lent(_, len) => *len,
            Body::Owned(bytes) => bytes.len(),
        }
    }
}

/// A message of one frame or more.
pub struct Parcel {
    kind: u8,
    word: u32,
    order: Order,
    body: Body,
    sent: usize,
}

impl Parcel {
    #[inline]
    pub fn new(kind: u8, word: u32, body: Body) -> Self {
        Parcel { kind, word, order: Order::default(), body, sent: 0 }
    }

    pub fn order(window: u32, order: Order, body: Body) -> Self {
        Parcel { kind: wire::ORDER, word: window, order, body, sent: 0 }
    }

    /// Returns whether all of it has left.
    #[inline]
    fn send(&mut self, network: &mut Network, peer: Peer, frames: &mut u64) -> bool {
        loop {
            let (at, len) = (self.sent, (self.body.len() - self.sent).min(PIECE).min(network.max_payload()));
            let head = if self.kind == wire::ORDER { self.order.as_bytes() } else { &[] };
            let fill = |payload: &mut [u8]| match &self.body {
                Body::Lent(buffer, _) => buffer.pack_shared(at, payload),
                Body::Owned(bytes) => payload.copy_from_slice(&bytes[at..at + len]),
            };
            if !network.send(peer, Header { kind: self.kind, word: self.word, head }, len, Pace::Alone, fill) {
                return false;
            }
            *frames += 1;
            self.sent += len;
            if self.sent == self.body.len() {
                return true;
            }
            if self.kind == wire::ORDER {
                self.kind = wire::MORE;
            }
        }
    }
}

#[derive(Default)]
pub struct Outbox(VecDeque<Parcel>);

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn push(&mut self, parcel: Parcel) {
        match self.0.back_mut() {
            Some(last) if parcel.kind == wire::DONE && last.kind == wire::DONE => last.word += parcel.word,
            _ => self.0.push_back(parcel),
        }
    }

    /// Sends what there is room for, and adds to the count of `frames`.
    #[inline]
    pub fn flush(&mut self, network: &mut Network, peer: Peer, frames: &mut u64) {
        while self.0.front_mut().is_some_and(|parcel| parcel.send(network, peer, frames)) {
            self.0.pop_front();
        }
    }
}
