//! Routes each peer's frames to the transport that reaches it.

use crate::shm::{self, Shm};
use crate::{Carrier, Flow, Frame, Header, Pace, Peer, Transport};

/// All of a process's transports. Shared memory is called directly, so that its path is inlined into the caller.
pub struct Network {
    near: Option<Shm>,
    far: Option<Box<dyn Transport>>,
    max_payload: usize,
    holds: u32,
    /// By peer.
    far_sent: Vec<u64>,
}

impl Network {
    /// Peers on the node go through `near`, and all others through `far`.
    pub fn new(near: Option<Shm>, far: Option<Box<dyn Transport>>) -> Self {
        let max_payload = far.as_ref().map_or(shm::MAX_PAYLOAD, |far| far.max_payload().min(shm::MAX_PAYLOAD));
        Network { near, far, max_payload, holds: 0, far_sent: Vec::new() }
    }

    /// Adds a transport whose frames hold as much as those of shared memory.
    pub fn set_far(&mut self, far: Box<dyn Transport>) {
        assert!(far.max_payload() >= self.max_payload);
        self.far = Some(far);
    }

    /// Closes the far transport. Nothing may be sent to its peers any more.
    pub fn close_far(&mut self) {
        self.far = None;
    }

    #[inline(always)]
    pub fn far(&mut self) -> Option<&mut dyn Transport> {
        self.far.as_deref_mut().map(|far| far as _)
    }

    #[inline(always)]
    pub fn is_far(&self, peer: Peer) -> bool {
        self.far.is_some() && !self.near.as_ref().is_some_and(|near| near.reaches(peer))
    }

    /// Lets the far transport gather frames until each hold has been released.
    pub fn hold(&mut self) {
        self.holds += 1;
        self.far().map(Transport::hold);
    }

    pub fn release(&mut self) {
        self.holds -= 1;
        self.far.as_deref_mut().filter(|_| self.holds == 0).map(Transport::release);
    }

    /// See [`Transport::continues_burst`]. What is sent during a hold is gathered anyway.
    pub fn continues_burst(&mut self, peer: Peer) -> bool {
        self.holds == 0 && self.far().is_some_and(|far| far.continues_burst(peer))
    }

    /// See [`Transport::lend`]. Only for a far peer.
    pub fn lend(&mut self, peer: Peer, header: Header<'_>, bytes: &[u8]) -> usize {
        let len = self.far().map_or(0, |far| far.lend(peer, header, bytes));
        if len > 0 {
            self.count_sent(peer, len);
        }
        len
    }

    /// What a frame of `len` payload bytes counts for. However lent bytes are cut, their sum is the same.
    #[inline]
    pub fn weight(len: usize) -> u64 {
        len.max(1) as u64
    }

    /// The [weight](Self::weight) of all that has gone to each far peer.
    pub fn far_sent(&self) -> &[u64] {
        &self.far_sent
    }

    /// For what bypasses [`send`](Self::send) and [`lend`](Self::lend).
    pub fn count_sent(&mut self, peer: Peer, len: usize) {
        if self.far_sent.len() <= peer.index() {
            self.far_sent.resize(peer.index() + 1, 0);
        }
        self.far_sent[peer.index()] += Self::weight(len);
    }

    pub fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        self.far()?.carrier()
    }

    /// The most payload bytes that one frame holds.
    #[inline]
    pub fn max_payload(&self) -> usize {
        self.max_payload
    }

    /// The most payload bytes that the very next frame can hold if it goes to `peer`; at least `max_payload`.
    pub fn next_max_payload(&mut self, peer: Peer) -> usize {
        self.near.as_mut().and_then(|near| near.roomier_payload(peer)).unwrap_or(self.max_payload)
    }

    /// Sends a frame whose `len` payload bytes `fill` writes. Returns false, having done nothing, if there is no room.
    #[inline(always)]
    pub fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, pace: Pace, fill: impl Fn(&mut [u8])) -> bool {
        match self.near.as_mut().and_then(|near| near.try_ring(peer, header, len, pace, &fill)) {
            Some(sent) => sent,
            None => self.send_without_ring(peer, (header.kind, header.word), header.head, len, pace, &fill),
        }
    }

    /// It takes the header in parts. To copy a whole one, the caller would wait for its stores to the ring.
    #[inline(never)]
    fn send_without_ring(
        &mut self,
        peer: Peer,
        (kind, word): (u8, u32),
        head: &[u8],
        len: usize,
        pace: Pace,
        fill: &dyn Fn(&mut [u8]),
    ) -> bool {
        let header = Header { kind, word, head };
        if let Some(near) = self.near.as_mut().filter(|near| near.reaches(peer)) {
            return near.send_to_inbox(peer, header, len, fill);
        }
        if pace == Pace::Burst && self.continues_burst(peer) {
            return false;
        }
        let far = self.far().expect("a transport reaches each peer");
        let sent = far.send(peer, header, len, &mut |payload| fill(payload));
        if sent {
            self.count_sent(peer, len);
        }
        sent
    }

    /// Hands a bounded number of the frames that have arrived in shared memory to `sink`, looking at every queue.
    #[inline(always)]
    pub fn poll(&mut self, mut sink: impl FnMut(Peer, Frame<'_>) -> Flow) {
        if let Some(near) = &mut self.near {
            near.poll(&mut sink);
        }
    }

    /// Watches one peer's ring for up to `spins` turns, or until anything else arrives, and offers its next frame to
    /// `sink`. A frame that gives no result stays for [`poll`](Self::poll), as must any of a kind unknown to `sink`.
    #[inline(always)]
    pub fn await_frame<R>(&mut self, peer: Peer, spins: u32, sink: impl FnOnce(Frame<'_>) -> Option<R>) -> Option<R> {
        self.near.as_mut()?.await_frame(peer, spins, sink)
    }

    /// Call it after using room that a sleeping thread may be waiting for: the peer that made it rings no more.
    pub fn wake_own_threads(&self) {
        self.near.iter().for_each(|near| near.own_bell().ring());
    }

    /// The peers that hold frames back because they found no room here, and may since have left to compute.
    pub fn stalled_senders(&mut self) -> Vec<Peer> {
        self.near.as_mut().map(Shm::stalled_senders).unwrap_or_default()
    }
}
