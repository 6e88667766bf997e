//! The target's side: it checks each order, carries it out and answers.

use std::sync::atomic::{Ordering::Release, fence};

use volley_datatype::{Buffer, Layout};
use volley_transport::{Flow, Peer};
use zerocopy::{FromBytes, IntoBytes};

use super::outbox::{Body, Bytes, Parcel};
use super::wire::{self, Locking, Order, Refusal, Verb};
use super::{Dispatcher, Hosted, Lines};
use crate::rma::operation::{Action, Operation, Section};
use crate::rma::shared::Control;
use crate::rma::shared::lock::Ticket;

/// An origin that has asked for the lock.
pub struct Applicant {
    peer: Peer,
    order: Order,
    ticket: Ticket,
}

/// An access whose frames are still coming.
pub struct Arrival {
    window: u32,
    order: Order,
    action: Action,
    /// Known once the layout is here. The rest of a refused access is read and dropped.
    target: Option<Result<Buffer, Refusal>>,
    /// The start of the layout, or of an element that two frames share.
    held: Vec<u8>,
    /// The bytes of operands that have yet to come, and those of the target that are done.
    missing: usize,
    done: usize,
}

impl Hosted {
    /// The memory that an order names, if all of it is in the window.
    #[inline(always)]
    fn locate(&self, order: &Order, layout: Option<&Layout>) -> Result<Buffer, Refusal> {
        let section = Section { offset: order.offset as isize, len: order.len as usize, layout };
        // SAFETY: the section is in the window, which its owner frees only after all operations on it have ended.
        unsafe { self.exposure.find(section) }.ok_or(Refusal::OutsideWindow)
    }

    /// Carries out `len` bytes of an access, from `at` on, and returns the old ones if it fetches them.
    #[inline(always)]
    fn carry_out(
        &self,
        action: Action,
        target: &Buffer,
        at: usize,
        len: usize,
        operands: &[u8],
    ) -> Result<Body, Refusal> {
        let mut old = Bytes::new();
        match action {
            // The epoch's rules keep the memory unchanged until the origin has all of it.
            Action::Get if len > old.inline_size() => return Ok(Body::Lent(target.streamed(len), len)),
            _ if action.fetches() && len <= old.inline_size() => old = Bytes::from_buf_and_len([0; _], len),
            _ if action.fetches() => {
                old.try_reserve_exact(len).map_err(|_| Refusal::NoMemory)?;
                old.resize(len, 0);
            }
            _ => {}
        }
        // SAFETY: both buffers are used only here, and the operands are only read.
        let (operands, result) = unsafe {
            (
                Buffer::contiguous(operands.as_ptr().cast_mut(), operands.len()),
                Buffer::contiguous(old.as_mut_ptr(), old.len()),
            )
        };
        // A thread that finds these bytes finds those of earlier orders too.
        fence(Release);
        Operation { action, operands: &operands, result: &result }.apply(&self.exposure.control, target, at, len);
        Ok(Body::Owned(old))
    }

    fn serve_lock(&mut self, lines: &mut Lines, peer: Peer, order: Order, locking: Locking) {
        let control = self.exposure.control;
        match locking {
            Locking::Lock(kind) => {
                self.queue.push_back(Applicant { peer, order, ticket: control.lock().request(kind) })
            }
            Locking::Try if control.lock().try_shared() => grant(lines, peer, &order),
            // The queue is looked at below in any case.
            Locking::Unlock(kind) => _ = control.unlock(kind, self.exposure.node.as_deref()),
            Locking::Try | Locking::Review => {}
        }
        let is_due = |first: &mut Applicant| control.lock().is_granted(first.ticket, Control::QUEUE_WAITS);
        while let Some(applicant) = self.queue.pop_front_if(is_due) {
            grant(lines, applicant.peer, &applicant.order);
        }
    }
}

fn grant(lines: &mut Lines, peer: Peer, order: &Order) {
    let rank = Body::Owned(Bytes::from_slice((order.len as u32).as_bytes()));
    lines.post(peer, Parcel::new(wire::GRANT, order.offset as u32, rank));
}

/// The answer to an order, given its last data or why it was refused.
#[inline(always)]
fn answer(outcome: Result<Body, Refusal>) -> Parcel {
    match outcome {
        Ok(body) if body.len() == 0 => Parcel::new(wire::DONE, 1, body),
        Ok(body) => Parcel::new(wire::RESULT, 0, body),
        Err(refusal) => Parcel::new(wire::REFUSED, refusal as u32, Body::none()),
    }
}

impl Dispatcher {
    #[inline]
    pub(super) fn accept_order(&mut self, peer: Peer, window: u32, head: &[u8], payload: &[u8]) -> Flow {
        let line = self.lines.get(peer);
        line.heard += 1;
        let number = line.heard;
        if line.arriving.take().is_some() {
            self.lines.post(peer, answer(Err(Refusal::Malformed)));
        }
        let parsed = Order::read_from_bytes(head).ok().and_then(|order| Some((order, order.verb()?)));
        let Some((order, verb)) = parsed else {
            self.lines.post(peer, answer(Err(Refusal::Malformed)));
            return Flow::Continue;
        };
        let hosted = self.windows.get_mut(&window).ok_or(Refusal::NoWindow);
        let is_taken_back = order.errand != 0
            && !hosted.as_ref().is_ok_and(|Hosted { exposure, .. }| {
                let seat = exposure.node.as_ref().and_then(|node| node.seat_of(peer));
                seat.is_some_and(|seat| exposure.control.claim_errand(seat, number))
            });
        let len = order.len as usize;
        let outcome = match verb {
            _ if is_taken_back => Ok(Body::none()),
            Verb::Locking(locking) => {
                hosted.map(|hosted| hosted.serve_lock(&mut self.lines, peer, order, locking)).map(|()| Body::none())
            }
            Verb::Access(action) if order.layout_len == 0 && payload.len() == action.bytes_sent(len) => {
                hosted.and_then(|hosted| hosted.carry_out(action, &hosted.locate(&order, None)?, 0, len, payload))
            }
            Verb::Access(action) => {
                let missing = action.bytes_sent(len);
                let arrival = Arrival { window, order, action, target: None, held: Vec::new(), missing, done: 0 };
                self.lines.get(peer).arriving = Some(Box::new(arrival));
                self.accept_more(peer, payload);
                return Flow::Continue;
            }
        };
        self.lines.post(peer, answer(outcome));
        if order.errand == 0 { Flow::Continue } else { Flow::Enough }
    }

    /// The rest of an order that was refused as malformed finds no arrival, and is dropped.
    #[inline(never)]
    pub(super) fn accept_more(&mut self, peer: Peer, payload: &[u8]) {
        let Some(mut arrival) = self.lines.get(peer).arriving.take() else { return };
        let hosted = self.windows.get(&arrival.window).ok_or(Refusal::NoWindow);
        let operands = arrival.take_layout(hosted, payload);
        if arrival.target.is_some() {
            let Some(missing) = arrival.missing.checked_sub(operands.len()) else {
                return self.lines.post(peer, answer(Err(Refusal::Malformed)));
            };
            arrival.missing = missing;
            arrival.take_operands(hosted, operands, &mut |old| self.lines.post(peer, answer(Ok(old))));
        }
        match arrival.target {
            Some(Err(refusal)) if arrival.missing == 0 => self.lines.post(peer, answer(Err(refusal))),
            Some(Ok(_)) if arrival.missing == 0 && arrival.action.fetches() => {}
            Some(Ok(_)) if arrival.missing == 0 => self.lines.post(peer, answer(Ok(Body::none()))),
            _ => self.lines.get(peer).arriving = Some(arrival),
        }
    }
}

impl Arrival {
    /// Moves bytes from the front of `payload` until `len` are held, and returns whether they are.
    fn hold(&mut self, len: usize, payload: &mut &[u8]) -> bool {
        let (front, rest) = payload.split_at(payload.len().min(len - self.held.len()));
        self.held.extend_from_slice(front);
        *payload = rest;
        self.held.len() == len
    }

    /// Returns the bytes that follow the layout.
    fn take_layout<'a>(&mut self, hosted: Result<&Hosted, Refusal>, mut payload: &'a [u8]) -> &'a [u8] {
        if self.target.is_none() && self.hold(self.order.layout_len as usize, &mut payload) {
            let encoded = std::mem::take(&mut self.held);
            let target = hosted.and_then(|hosted| match Layout::decode(&encoded) {
                _ if encoded.is_empty() => hosted.locate(&self.order, None),
                Ok((layout, [])) if layout.size() > 0 => hosted.locate(&self.order, Some(&layout)),
                _ => Err(Refusal::Malformed),
            });
            let is_put = matches!(self.action, Action::Put);
            self.target = Some(target.map(|it| if is_put { it.streamed(self.order.len as usize) } else { it }));
        }
        payload
    }

    /// Applies the whole elements that have come, and hands what they fetch to `reply`.
    fn take_operands(&mut self, hosted: Result<&Hosted, Refusal>, mut payload: &[u8], reply: &mut dyn FnMut(Body)) {
        let size = if let Action::Update(update) = self.action { update.element.size() } else { 1 };
        let unit = self.action.bytes_sent(size);
        let mut apply = |this: &mut Self, operands: &[u8]| {
            let Some(Ok(target)) = &this.target else { return };
            let len = operands.len().checked_div(unit).map_or(this.order.len as usize, |elements| elements * size);
            match hosted.and_then(|hosted| hosted.carry_out(this.action, target, this.done, len, operands)) {
                Ok(old) if old.len() > 0 => reply(old),
                Ok(_) => {}
                Err(refusal) => this.target = Some(Err(refusal)),
            }
            this.done += len;
        };
        if unit == 0 {
            return apply(self, &[]);
        }
        if !self.held.is_empty() && self.hold(unit, &mut payload) {
            let element = std::mem::take(&mut self.held);
            apply(self, &element);
        }
        let (whole, part) = payload.split_at(payload.len() - payload.len() % unit);
        if !whole.is_empty() {
            apply(self, whole);
        }
        self.held.extend_from_slice(part);
    }
}
