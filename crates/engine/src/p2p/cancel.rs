//! Withdrawing sends and receives.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use volley_datatype::Buffer;
use volley_transport::Peer;

use super::link::Outgoing;
use super::messaging::{Messaging, Protocol};
use super::wire;
use crate::request::{NO_SLOT, Slot, Stage};
use crate::{Engine, Pending, Request, Result, Runner, Status};

impl Messaging {
    /// Withdraws an operation that has not been matched; any other goes on.
    pub(crate) fn cancel(&mut self, index: u32) {
        let Slot { stage, channel, peer, partner, in_handshake, .. } = self.requests[index];
        match stage {
            Stage::Posted => {
                let posted = &mut self.mailroom.at(channel).posted;
                let position = posted.find_slot(|slot| slot == index).expect("a posted receive is queued");
                posted.remove(position);
                self.mailroom.tidy(channel);
                self.finish_cancelled(index);
            }
            Stage::Queued => {
                let is_other =
                    |outgoing: &Outgoing| !matches!(outgoing, Outgoing::Message { slot, .. } if *slot == index);
                self.links.get(peer).backlog.retain(is_other);
                self.finish_cancelled(index);
            }
            // The answer is either `CANCELLED` or the `GO_AHEAD` that is already on its way.
            Stage::Sending | Stage::Announced if in_handshake && partner == NO_SLOT => {
                self.links.notify(peer, wire::CANCEL, index, None);
                self.flush();
            }
            Stage::Running => {
                for part in self.parts.get(&index).copied().into_iter().flatten() {
                    // The task may have taken a part's result already.
                    if let Ok(part) = self.requests.find(part) {
                        self.cancel(part);
                    }
                }
            }
            _ => {}
        }
    }

    /// Gives up a request, and sees to it that its operation never touches the caller's buffer again.
    #[cold]
    pub(crate) fn abandon(&mut self, request: Request) {
        let Ok(index) = self.requests.find(request) else { return };
        self.await_flights(index);
        let slot = &mut self.requests[index];
        match slot.stage {
            Stage::Posted => self.cancel(index),
            Stage::Queued | Stage::Sending | Stage::Announced => self.detach_from_buffer(index),
            Stage::Receiving => {
                let peer = slot.peer;
                slot.buffer = Buffer::EMPTY;
                self.links.get(peer).handovers.await_fetches();
            }
            _ => slot.buffer = Buffer::EMPTY,
        }
        self.requests.detach(index);
    }
}

impl Engine {
    /// One request for a send and a receive, with the status of the receive. Cancelling it cancels both.
    pub fn join(self: &Arc<Self>, owner: u32, sent: Request, received: Request) -> Result<Request> {
        if sent == Request::DONE {
            return Ok(received);
        }
        let engine = self.clone();
        let both = self.spawn(owner, Runner::AnyThread, async move {
            // Neither is taken before both have ended, so their names stay good for a cancellation.
            let has_ended = |request| !matches!(engine.peek(request), Ok(None));
            poll_fn(|_| if has_ended(sent) && has_ended(received) { Poll::Ready(()) } else { Poll::Pending }).await;
            let (sending, receiving) = (Pending::new(&engine, sent), Pending::new(&engine, received));
            sending.await?;
            receiving.await
        })?;
        let messaging = &mut self.state.lock().messaging;
        let index = messaging.requests.find(both)?;
        if messaging.requests[index].stage == Stage::Running {
            messaging.parts.insert(index, [sent, received]);
        }
        Ok(both)
    }
}

impl Protocol {
    /// Whether a cancelled send goes to this process, which is `own`, and is yet to be withdrawn or matched.
    pub(crate) fn awaits_verdict(&self, request: Request, own: Peer) -> bool {
        let Ok(index) = self.requests.find(request) else { return false };
        let Slot { stage, peer, partner, in_handshake, .. } = self.requests[index];
        // A matched probe sends no word before its receive.
        let is_probed = |slot: &Slot| slot.stage == Stage::Probed && slot.peer == own && slot.partner == index;
        matches!(stage, Stage::Sending | Stage::Announced)
            && (peer, partner, in_handshake) == (own, NO_SLOT, true)
            && self.requests.position(is_probed).is_none()
    }

    pub(super) fn accept_cancel(&mut self, peer: Peer, partner: u32) {
        let is_it = |slot: &Slot| slot.stage == Stage::Unexpected && slot.peer == peer && slot.partner == partner;
        let Some(index) = self.requests.position(is_it) else { return };
        let Slot { channel, eager, .. } = self.requests[index];
        let unexpected = &mut self.mailroom.at(channel).unexpected;
        let position = unexpected.find_slot(|slot| slot == index).expect("an unexpected message is queued");
        unexpected.remove(position);
        self.mailroom.tidy(channel);
        self.release_held(eager);
        self.disown_flights(index);
        self.requests.discard(index);
        self.links.notify(peer, wire::CANCELLED, partner, None);
    }

    pub(super) fn finish_cancelled(&mut self, index: u32) {
        self.requests[index].status = Status { cancelled: true, ..Status::EMPTY };
        self.finish_transfer(index);
    }
}
