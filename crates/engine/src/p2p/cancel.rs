//! Withdrawing sends and receives.

use volley_datatype::Buffer;
use volley_transport::Peer;

use super::link::Outgoing;
use super::messaging::{Messaging, Protocol};
use super::wire;
use crate::request::{NO_SLOT, Slot, Stage};
use crate::{Request, Status};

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
            _ => {}
        }
    }

    /// Gives up a request, and sees to it that its operation never touches the caller's buffer again.
    #[cold]
    pub(crate) fn abandon(&mut self, request: Request) {
        let Ok(index) = self.requests.find(request) else { return };
        let slot = &mut self.requests[index];
        match slot.stage {
            Stage::Posted => self.cancel(index),
            Stage::Queued | Stage::Sending | Stage::Announced => slot.detach_from_buffer(),
            _ => slot.buffer = Buffer::EMPTY,
        }
        self.requests.detach(index);
    }
}

impl Protocol {
    pub(super) fn accept_cancel(&mut self, peer: Peer, partner: u32) {
        let is_it = |slot: &Slot| slot.stage == Stage::Unexpected && slot.peer == peer && slot.partner == partner;
        let Some(index) = self.requests.position(is_it) else { return };
        let Slot { channel, eager, .. } = self.requests[index];
        let unexpected = &mut self.mailroom.at(channel).unexpected;
        let position = unexpected.find_slot(|slot| slot == index).expect("an unexpected message is queued");
        unexpected.remove(position);
        self.mailroom.tidy(channel);
        self.release_held(eager);
        self.requests.discard(index);
        self.links.notify(peer, wire::CANCELLED, partner, None);
    }

    pub(super) fn finish_cancelled(&mut self, index: u32) {
        self.requests[index].status = Status { cancelled: true, ..Status::EMPTY };
        self.finish_transfer(index);
    }
}
