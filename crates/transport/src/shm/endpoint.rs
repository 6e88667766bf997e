//! One rank's end of the shared-memory transport: which queue a frame takes, and how a peer moves between queues.
//!
//! A sender starts in its peer's inbox. Once it has sent enough there, it claims a free ring and says so with `ENTER`,
//! its last frame in the inbox. A receiver whose rings are all taken sends `VACATE` to an idle holder, which answers
//! with `LEAVE`, its last frame in the ring. Order holds because a ring is read only after its `ENTER`, and is
//! emptied before any later inbox frame of the same sender.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::mailbox::{InboxReader, Mailbox, RINGS};
use super::shuttles::{self, Shuttle, Shuttles};
use super::{Bell, Node, ring, valgrind};
use crate::{Flow, Frame, Header, MAX_KIND, Pace, Peer};

const ENTER: u8 = MAX_KIND + 1;
const VACATE: u8 = MAX_KIND + 2;
const LEAVE: u8 = MAX_KIND + 3;
/// Added to the kind of a frame whose payload is in a shuttle. The frame then holds the shuttle.
const BY_SHUTTLE: u8 = 0x80;
/// A shorter payload is so few lines that the writer can fetch them in advance.
pub const SHORTEST_BY_SHUTTLE: usize = 512;

/// A sender tries for a ring each time it has put this much weight into an inbox.
const WEIGHT_FOR_A_RING: usize = if cfg!(loom) { 1 } else { 64 };
/// A frame weighs one, and one more for each so many bytes.
const BYTES_PER_WEIGHT: usize = 4096;
/// A receiver looks for an idle ring each time this many frames have come through its inbox.
const FRAMES_BETWEEN_REVIEWS: usize = if cfg!(loom) { 1 } else { 256 };
/// The most frames that one poll takes from one queue, so that no peer keeps the others waiting.
const BATCH: usize = 256;

/// The way to one peer.
struct Outlet {
    ring: Option<ring::Writer>,
    bell: Bell,
    mailbox: Mailbox,
    weight: usize,
}

/// A ring that a peer writes.
struct Inlet {
    reader: ring::Reader,
    peer: Peer,
    bell: Bell,
    ring: usize,
    used_since_review: bool,
    left: bool,
}

impl Inlet {
    /// Lends the next frame to `sink`, if there is one. It stays in the ring unless that gives a result.
    #[inline(always)]
    fn offer<R>(&mut self, shuttles: &mut Shuttles, sink: impl FnOnce(Frame<'_>) -> Option<R>) -> Option<R> {
        self.reader.offer(
            #[inline(always)]
            |mut frame| {
                let mut shuttle = None;
                if frame.header.kind > MAX_KIND {
                    std::hint::cold_path();
                    if frame.header.kind == LEAVE {
                        self.left = true;
                        return None;
                    }
                    let found = Shuttle(u64::from_ne_bytes(frame.payload.try_into().expect("a shuttle is one word")));
                    let memory = shuttles.payload(found);
                    // SAFETY: the frame has made the shuttle ours, and it is used again only after `put` below.
                    frame.payload = unsafe { std::slice::from_raw_parts(memory.address(0, 0), memory.size()) };
                    frame.header.kind -= BY_SHUTTLE;
                    shuttle = Some(found);
                }
                let result = sink(frame)?;
                if let Some(shuttle) = shuttle {
                    shuttles.put(shuttle);
                }
                Some(result)
            },
        )
    }

    #[inline(always)]
    fn drain(&mut self, shuttles: &mut Shuttles, sink: &mut impl FnMut(Peer, Frame<'_>) -> Flow) {
        if !self.reader.has_news() {
            return;
        }
        let peer = self.peer;
        for _ in 0..BATCH {
            let flow = self.offer(
                shuttles,
                #[inline(always)]
                |frame| Some(sink(peer, frame)),
            );
            if flow != Some(Flow::Continue) {
                break;
            }
        }
        self.after_receiving();
    }

    #[inline(always)]
    fn after_receiving(&mut self) {
        self.used_since_review = true;
        self.reader.wake_stalled_writer(self.bell);
    }
}

/// One rank's end of the shared-memory transport.
pub struct Shm {
    /// By peer, made on first use.
    outlets: Vec<Option<Box<Outlet>>>,
    inlets: Vec<Inlet>,
    shuttles: Shuttles,
    inbox: InboxReader,
    inbox_frames: usize,
    /// Writers that found the inbox full since `stalled_senders` last told of them.
    starved: u64,
    /// Such a rank sends only to inboxes, where it marks what it has written.
    is_under_valgrind: bool,
    /// Keeps the memory of all the above mapped.
    node: Arc<Node>,
}

impl Shm {
    /// # Safety
    /// A node has one endpoint.
    pub(super) unsafe fn new(node: Arc<Node>) -> Self {
        // SAFETY: only this rank's one endpoint reads its inbox.
        let inbox = unsafe { InboxReader::new(node.own_mailbox().inbox()) };
        Shm {
            outlets: Vec::new(),
            inlets: Vec::new(),
            shuttles: Shuttles::new(node.clone()),
            inbox,
            inbox_frames: 0,
            starved: 0,
            is_under_valgrind: valgrind::is_running(),
            node,
        }
    }

    pub(crate) fn own_bell(&self) -> Bell {
        self.node.own_mailbox().bell()
    }

    pub(crate) fn reaches(&self, peer: Peer) -> bool {
        self.outlets.get(peer.index()).is_some_and(Option::is_some) || self.node.seat_of(peer).is_some()
    }

    /// The most payload bytes that the next frame to `peer` can hold, if that is more than `MAX_PAYLOAD`.
    pub(crate) fn roomier_payload(&mut self, peer: Peer) -> Option<usize> {
        self.outlets.get(peer.index())?.as_ref()?.ring.as_ref()?;
        self.shuttles.can_carry(shuttles::LONGEST).then_some(shuttles::LONGEST)
    }

    /// Whether the frame found room; `None` if this rank holds no ring of `peer`'s.
    #[inline(always)]
    pub(crate) fn try_ring(
        &mut self,
        peer: Peer,
        header: Header<'_>,
        len: usize,
        pace: Pace,
        fill: impl Fn(&mut [u8]),
    ) -> Option<bool> {
        let outlet = self.outlets.get_mut(peer.index())?.as_mut()?;
        let ring = outlet.ring.as_mut()?;
        let sent = if len < SHORTEST_BY_SHUTTLE {
            ring.send(header, len, pace, fill)
        } else {
            send_long(ring, &mut self.shuttles, (header.kind, header.word), header.head, len, pace, &fill)
        };
        if sent {
            outlet.bell.ring();
        }
        Some(sent)
    }

    pub(crate) fn send_to_inbox(
        &mut self,
        peer: Peer,
        header: Header<'_>,
        len: usize,
        fill: &dyn Fn(&mut [u8]),
    ) -> bool {
        let (me, is_under_valgrind) = (self.node.own_seat() as u32, self.is_under_valgrind);
        let fill_and_mark = |payload: &mut [u8]| {
            fill(payload);
            valgrind::mark_defined(payload);
        };
        let outlet = self.outlet(peer);
        if !outlet.mailbox.inbox().send(me, header, len, if is_under_valgrind { &fill_and_mark } else { fill }) {
            return false;
        }
        outlet.weight += 1 + len / BYTES_PER_WEIGHT;
        if outlet.weight >= WEIGHT_FOR_A_RING && !is_under_valgrind {
            outlet.weight = 0;
            outlet.ring = claim_ring(outlet.mailbox, me);
        }
        outlet.bell.ring();
        true
    }

    fn outlet(&mut self, peer: Peer) -> &mut Outlet {
        if self.outlets.len() <= peer.index() {
            self.outlets.resize_with(peer.index() + 1, || None);
        }
        self.outlets[peer.index()].get_or_insert_with(|| {
            let mailbox = self.node.mailbox(self.node.seat_of(peer).expect("the peer is on this node"));
            Box::new(Outlet { ring: None, bell: mailbox.bell(), mailbox, weight: 0 })
        })
    }

    #[inline(always)]
    pub(crate) fn poll(&mut self, sink: &mut impl FnMut(Peer, Frame<'_>) -> Flow) {
        if self.inbox.peek().is_some() {
            self.drain_inbox(sink);
        }
        let mut any_left = false;
        for inlet in &mut self.inlets {
            inlet.drain(&mut self.shuttles, sink);
            any_left |= inlet.left;
        }
        if any_left {
            self.free_left_rings();
        }
    }

    /// See [`crate::Network::await_frame`].
    #[inline(always)]
    pub(crate) fn await_frame<R>(
        &mut self,
        peer: Peer,
        spins: u32,
        sink: impl FnOnce(Frame<'_>) -> Option<R>,
    ) -> Option<R> {
        let position = self.inlets.iter().position(|inlet| inlet.peer == peer)?;
        let (before, [inlet, after @ ..]) = self.inlets.split_at_mut(position) else { return None };
        let mut spins = 0..spins;
        while !inlet.reader.has_news() {
            spins.next()?;
            if self.inbox.peek().is_some() || before.iter().chain(&*after).any(|other| other.reader.has_news()) {
                return None;
            }
            std::hint::spin_loop();
        }
        let result = inlet.offer(&mut self.shuttles, sink)?;
        inlet.after_receiving();
        Some(result)
    }

    #[inline(never)]
    fn drain_inbox(&mut self, sink: &mut dyn FnMut(Peer, Frame<'_>) -> Flow) {
        for _ in 0..BATCH {
            let Some(seat) = self.inbox.peek() else { break };
            let peer = self.node.peers()[seat as usize];
            let mut control = None;
            self.finish_ring_of(peer, sink);
            let flow = self.inbox.receive(|frame| match frame.header {
                Header { kind: kind @ (ENTER | VACATE), word, .. } => {
                    control = Some((kind, word as usize));
                    Flow::Continue
                }
                _ => sink(peer, frame),
            });
            match control {
                Some((ENTER, ring)) => self.open_inlet(peer, seat as usize, ring),
                Some(_) => self.vacate(peer),
                None => self.review_rings(),
            }
            if flow == Some(Flow::Enough) {
                break;
            }
        }
        let starved = self.inbox.take_starved();
        self.starved |= starved;
        self.seats_in(starved).for_each(|seat| self.node.bell(seat).ring());
    }

    /// Delivers what `peer` wrote to its ring before it wrote the next frame of the inbox.
    fn finish_ring_of(&mut self, peer: Peer, mut sink: &mut dyn FnMut(Peer, Frame<'_>) -> Flow) {
        // A request to vacate concerns the other direction, and may come at any time.
        if self.inbox.next_kind() == VACATE {
            return;
        }
        for inlet in self.inlets.iter_mut().filter(|inlet| inlet.peer == peer) {
            while !inlet.left {
                inlet.drain(&mut self.shuttles, &mut sink);
            }
        }
    }

    fn open_inlet(&mut self, peer: Peer, seat: usize, ring: usize) {
        // SAFETY: the ring's last reader was dropped before the ring was freed for this claim.
        let reader = unsafe { ring::Reader::new(self.node.own_mailbox().ring(ring)) };
        self.inlets.push(Inlet {
            reader,
            peer,
            bell: self.node.bell(seat),
            ring,
            used_since_review: true,
            left: false,
        });
    }

    /// Gives `peer`'s ring back. A ring that is full is not idle, and is kept.
    fn vacate(&mut self, peer: Peer) {
        let outlet = self.outlet(peer);
        if outlet.ring.take_if(|ring| ring.send(Header::bare(LEAVE, 0), 0, Pace::Alone, |_| ())).is_some() {
            outlet.bell.ring();
        }
    }

    #[cold]
    fn free_left_rings(&mut self) {
        let mailbox = self.node.own_mailbox();
        for mut inlet in self.inlets.extract_if(.., |inlet| inlet.left) {
            inlet.reader.offer(|_leave| Some(()));
            // ORDERING(ring-holder): pairs with the Acquire in `claim_ring`, which then starts where we stopped.
            mailbox.ring_holder(inlet.ring).store(0, Release);
        }
    }

    /// When every ring is taken and the inbox is busy, asks the holders of idle rings to give them back.
    fn review_rings(&mut self) {
        self.inbox_frames += 1;
        if !self.inbox_frames.is_multiple_of(FRAMES_BETWEEN_REVIEWS) || self.inlets.len() < RINGS {
            return;
        }
        for inlet in &mut self.inlets {
            if !std::mem::take(&mut inlet.used_since_review) {
                let holder = self.node.mailbox(self.node.seat_of(inlet.peer).expect("the peer is on this node"));
                // If there is no room, the next review asks again.
                holder.inbox().send(self.node.own_seat() as u32, Header::bare(VACATE, 0), 0, |_| ());
                inlet.bell.ring();
            }
        }
    }

    fn seats_in(&self, bits: u64) -> impl Iterator<Item = usize> + use<> {
        let seats = if bits == 0 { 0 } else { self.node.peers().len() };
        (0..seats).filter(move |seat| bits >> (seat % 64) & 1 != 0)
    }

    pub(crate) fn stalled_senders(&mut self) -> Vec<Peer> {
        let starved = std::mem::take(&mut self.starved);
        let at_rings = self.inlets.iter().filter(|inlet| inlet.reader.writer_is_stalled()).map(|inlet| inlet.peer);
        self.seats_in(starved).map(|seat| self.node.peers()[seat]).chain(at_rings).collect()
    }
}

/// It takes the header in parts, so that the path of short frames need not lay it out in memory.
#[inline(never)]
fn send_long(
    ring: &mut ring::Writer,
    shuttles: &mut Shuttles,
    (kind, word): (u8, u32),
    head: &[u8],
    len: usize,
    pace: Pace,
    fill: &dyn Fn(&mut [u8]),
) -> bool {
    let header = Header { kind, word, head };
    let Some((shuttle, memory)) = shuttles.take(len, pace) else { return ring.send(header, len, Pace::Alone, fill) };
    let sent =
        ring.send(Header { kind: header.kind + BY_SHUTTLE, ..header }, size_of::<u64>(), Pace::Alone, |ticket| {
            // SAFETY: the shuttle is ours until the frame is published.
            unsafe { memory.write(0, len, fill) };
            ticket.copy_from_slice(&shuttle.0.to_ne_bytes());
        });
    if !sent {
        shuttles.put(shuttle);
    }
    sent
}

fn claim_ring(mailbox: Mailbox, me: u32) -> Option<ring::Writer> {
    let ring = (0..RINGS).find(|&ring| {
        let holder = mailbox.ring_holder(ring);
        // ORDERING(ring-holder): pairs with the Release in `free_left_rings` and the one below.
        holder.load(Relaxed) == 0 && holder.compare_exchange(0, 1, Acquire, Relaxed).is_ok()
    })?;
    if !mailbox.inbox().send(me, Header::bare(ENTER, ring as u32), 0, |_| ()) {
        mailbox.ring_holder(ring).store(0, Release);
        return None;
    }
    // SAFETY: the claim makes us the only writer, a free ring is empty, and it holds seven of the longest frames.
    Some(unsafe { ring::Writer::new(mailbox.ring(ring)) })
}
