//! The origin's side: it sends orders and takes their answers.

use volley_datatype::Buffer;
use volley_transport::{Flow, Header, Network, Pace, Peer};
use zerocopy::{FromBytes, IntoBytes};

use super::Dispatcher;
use super::outbox::{Body, Bytes, PIECE, Parcel};
use super::wire::{self, Locking, Order, Refusal, Verb};
use crate::rma::operation::{Operation, Section};
use crate::{Error, ErrorClass, Result, Status};

/// A target of one of this process's windows.
#[derive(Clone, Copy)]
pub struct Address {
    pub peer: Peer,
    pub rank: u32,
    /// The window's number there and here.
    pub window: u32,
    pub own_window: u32,
}

/// An order that has had no answer.
pub struct Awaited {
    own_window: u32,
    rank: u32,
    request: Option<u32>,
    result: Buffer,
    len: usize,
    received: usize,
    layout_len: u32,
}

#[derive(Clone, Copy)]
pub struct Receipt {
    /// The order's place among all that this process has sent to the peer, from 1.
    pub number: u64,
    /// Whether the origin's buffers are in use until the answer comes.
    pub holds_buffers: bool,
}

impl Dispatcher {
    /// How many orders the peer has answered.
    #[inline]
    pub(in crate::rma) fn answered(&mut self, peer: Peer) -> u64 {
        self.lines.get(peer).answered
    }

    /// The length of the encoded layouts in the orders that the peer has not answered.
    pub(in crate::rma) fn unanswered_layouts(&mut self, peer: Peer) -> usize {
        self.lines.get(peer).layout_bytes
    }

    pub(in crate::rma) fn take_fault(&mut self, window: u32) -> Result<()> {
        self.windows.get_mut(&window).and_then(|hosted| hosted.fault.take()).map_or(Ok(()), Err)
    }

    /// Whether the rank has granted its lock since this was last asked.
    pub(in crate::rma) fn take_grant(&mut self, window: u32, rank: u32) -> bool {
        let grants = &mut self.windows.get_mut(&window).expect("a window is hosted while it lives").grants;
        grants.iter().position(|&granted| granted == rank).map(|index| grants.swap_remove(index)).is_some()
    }

    /// Sends an order of one frame, if nothing is ahead of it and there is room.
    #[inline(always)]
    fn send_at_once(&mut self, network: &mut Network, to: Address, order: &Order, data: &Buffer, len: usize) -> bool {
        let header = Header { kind: wire::ORDER, word: to.window, head: order.as_bytes() };
        len <= PIECE.min(network.max_payload())
            && self.lines.get(to.peer).outbox.is_empty()
            && network.send(to.peer, header, len, Pace::Alone, |payload| data.pack_shared(0, payload))
    }

    /// Returns the order's number.
    #[inline(always)]
    fn await_answer(
        &mut self,
        to: Address,
        result: Option<(&Buffer, usize)>,
        request: Option<u32>,
        layout_len: u32,
    ) -> u64 {
        let (result, len) = result.map_or((Buffer::EMPTY, 0), |(buffer, len)| (buffer.streamed(len), len));
        let line = self.lines.get(to.peer);
        let Address { own_window, rank, .. } = to;
        line.awaited.push_back(Awaited { own_window, rank, request, result, len, received: 0, layout_len });
        line.layout_bytes += layout_len as usize;
        line.answered + line.awaited.len() as u64
    }

    fn queue(&mut self, peer: Peer, parcel: Parcel) {
        self.lines.post(peer, parcel);
        self.has_work = true;
    }

    /// `layout` is the section's, encoded. The answer ends the request in the slot `request`.
    pub(in crate::rma) fn send_operation(
        &mut self,
        network: &mut Network,
        to: Address,
        operation: Operation,
        (section, layout): (Section, Vec<u8>),
        request: Option<u32>,
    ) -> Receipt {
        let Operation { action, operands, result } = operation;
        let mut order = Order::new(Verb::Access(action), section.offset as i64, section.len as u64);
        order.layout_len = u32::try_from(layout.len()).expect("the caller has checked");
        let (len, mut holds_buffers) = (action.bytes_sent(section.len), action.fetches());
        if !layout.is_empty() || !self.send_at_once(network, to, &order, operands, len) {
            // A compare-and-swap's operands are on the stack, and are among those that are copied.
            let mut copy = Bytes::new();
            let data = if len <= copy.inline_size() {
                copy.resize(len, 0);
                operands.pack(0, &mut copy);
                Body::Owned(copy)
            } else {
                holds_buffers = true;
                Body::Lent(operands.streamed(len), len)
            };
            if layout.is_empty() {
                self.queue(to.peer, Parcel::order(to.window, order, data));
            } else {
                self.queue(to.peer, Parcel::order(to.window, order, Body::Owned(layout.into())));
                if len > 0 {
                    self.queue(to.peer, Parcel::new(wire::MORE, 0, data));
                }
            }
        }
        let number =
            self.await_answer(to, action.fetches().then_some((result, section.len)), request, order.layout_len);
        Receipt { number, holds_buffers }
    }

    /// Sends a contiguous operation that may be taken back, and returns its number. A peer that has not answered all
    /// earlier orders is probably not polling, and is sent nothing.
    #[inline]
    pub(in crate::rma) fn send_errand(
        &mut self,
        network: &mut Network,
        to: Address,
        Operation { action, operands, result }: Operation,
        section: Section,
    ) -> Option<u64> {
        let mut order = Order::new(Verb::Access(action), section.offset as i64, section.len as u64);
        order.errand = 1;
        let sent = self.lines.get(to.peer).awaited.is_empty()
            && self.send_at_once(network, to, &order, operands, action.bytes_sent(section.len));
        sent.then(|| self.await_answer(to, action.fetches().then_some((result, section.len)), None, 0))
    }

    pub(in crate::rma) fn send_locking(&mut self, to: Address, locking: Locking) -> Receipt {
        let order = Order::new(Verb::Locking(locking), to.own_window.into(), to.rank.into());
        self.queue(to.peer, Parcel::order(to.window, order, Body::none()));
        Receipt { number: self.await_answer(to, None, None, 0), holds_buffers: false }
    }

    #[inline]
    pub(super) fn accept_answer(&mut self, peer: Peer, kind: u8, word: u32, payload: &[u8]) -> Flow {
        match kind {
            wire::DONE => (0..word).for_each(|_| self.end_oldest(peer, None)),
            wire::REFUSED => self.end_oldest(peer, Some(Refusal::from_number(word))),
            wire::RESULT => {
                let oldest = self.lines.get(peer).awaited.front_mut();
                let oldest = oldest.filter(|oldest| payload.len() <= oldest.len - oldest.received);
                let oldest = oldest.expect("a peer sent one-sided data that nobody asked for");
                oldest.result.unpack_shared(oldest.received, payload);
                oldest.received += payload.len();
                if oldest.received == oldest.len {
                    self.end_oldest(peer, None);
                }
            }
            wire::GRANT => {
                if let (Some(hosted), Ok(rank)) = (self.windows.get_mut(&word), u32::read_from_bytes(payload)) {
                    hosted.grants.push(rank);
                }
            }
            _ => panic!("a peer sent a frame of unknown kind {kind}"),
        }
        if self.lines.get(peer).awaited.is_empty() { Flow::Enough } else { Flow::Continue }
    }

    #[inline]
    fn end_oldest(&mut self, peer: Peer, refusal: Option<Refusal>) {
        let line = self.lines.get(peer);
        let oldest = line.awaited.pop_front().expect("a peer answered a one-sided order that nobody gave");
        line.answered += 1;
        line.layout_bytes -= oldest.layout_len as usize;
        let error = refusal.map(|refusal| explain(refusal, oldest.rank));
        if let Some(slot) = oldest.request {
            self.ended.push((slot, error.map_or(Ok(Status::EMPTY), Err)));
        } else if let Some(error) = error
            && let Some(hosted) = self.windows.get_mut(&oldest.own_window)
        {
            hosted.fault.get_or_insert(error);
        }
    }
}

#[cold]
fn explain(refusal: Refusal, rank: u32) -> Error {
    let error = |class, why| Error::new(class, format!("rank {rank} refused an operation on the window: {why}"));
    match refusal {
        Refusal::OutsideWindow => error(ErrorClass::RmaRange, "it reaches memory that is not attached there")
            .with_cure(
                "use addresses from MPI_Get_address at the target, between its MPI_Win_attach and MPI_Win_detach",
            ),
        Refusal::NoWindow => error(ErrorClass::Win, "it has freed the window"),
        Refusal::NoMemory => error(ErrorClass::NoMem, "it has no memory for the result"),
        Refusal::Malformed => error(ErrorClass::Intern, "the message made no sense"),
    }
}
