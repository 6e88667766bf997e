//! What the message protocol can tell about a hang.

use std::sync::Arc;

use volley_transport::Peer;

use super::Messaging;
use crate::comm::Traffic;
use crate::request::Stage;
use crate::{Comm, Context};

/// How many of a context's unmatched messages are looked at, and how many in all.
const MOST_UNMATCHED: [usize; 2] = [256, 4096];

/// What keeps a request from ending.
pub(crate) enum Outstanding {
    Receive { context: Context, source: i32, tag: i32 },
    Send { context: Context, peer: Peer, tag: i32 },
    Data,
    Other,
}

/// A message of the program's that no receive has matched.
pub(crate) struct Unmatched {
    pub context: Context,
    pub peer: Peer,
    pub tag: i32,
}

/// Dropping a communicator takes the engine's lock, so release that first.
impl Messaging {
    pub fn comm_of(&self, context: Context) -> Option<Arc<Comm>> {
        self.mailroom.find(context)?.comm.upgrade()
    }

    pub fn comms(&self) -> Vec<Arc<Comm>> {
        self.mailroom.iter().filter_map(|queues| queues.comm.upgrade()).collect()
    }
}

impl Messaging {
    pub fn introduce(&mut self, comm: &Arc<Comm>) {
        let index = self.mailroom.address(comm.context()).index;
        self.mailroom.at(index).comm = Arc::downgrade(comm);
    }

    pub fn outstanding(&self, index: u32) -> Outstanding {
        let slot = &self.requests[index];
        match (slot.stage, self.mailroom.get(slot.channel)) {
            (Stage::Posted, Some(queues)) => {
                let (key, _) =
                    queues.posted.iter().find(|&(_, slot)| slot == index).expect("a posted receive is queued");
                let (source, tag) = key.parts();
                Outstanding::Receive { context: queues.context, source, tag }
            }
            (Stage::Queued | Stage::Sending | Stage::Announced, Some(queues)) => {
                Outstanding::Send { context: queues.context, peer: slot.peer, tag: slot.owner as i32 }
            }
            (Stage::Receiving, _) => Outstanding::Data,
            _ => Outstanding::Other,
        }
    }

    pub fn unmatched(&self) -> Vec<Unmatched> {
        let of_program = self.mailroom.iter().filter(|queues| queues.context.traffic() == Traffic::Program);
        let all = of_program.flat_map(|queues| {
            let oldest = queues.unexpected.iter().take(MOST_UNMATCHED[0]).map(|(_, index)| &self.requests[index]);
            oldest.map(|slot| Unmatched { context: queues.context, peer: slot.peer, tag: slot.status.tag })
        });
        all.take(MOST_UNMATCHED[1]).collect()
    }

    /// Whether frames wait to enter the far transport, or that has memory of ours or work of its own.
    pub fn has_far_work(&mut self) -> bool {
        let is_stuck = |(peer, link): (Peer, &super::link::Link)| link.has_outgoing() && self.network.is_far(peer);
        self.one_sided.has_work()
            || self.links.iter().any(is_stuck)
            || !self.flights.is_empty()
            || self.far().is_some_and(|far| !far.is_drained())
    }

    /// The weight of all frames to each far peer, and that of all frames from them.
    pub fn far_traffic(&self) -> (&[u64], u64) {
        (self.network.far_sent(), self.far_received)
    }
}
