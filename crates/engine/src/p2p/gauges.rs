//! What tools can learn about the protocol: the lengths of its queues, and its choice for each size.

use volley_params::Queue;
use volley_transport::shm;

use super::mailroom::Queues;
use super::{Channel, Messaging};
use crate::Engine;

impl Queues {
    fn queue(&self, which: Queue) -> &super::queue::Queue {
        match which {
            Queue::Posted => &self.posted,
            Queue::Unexpected => &self.unexpected,
        }
    }
}

impl Channel {
    /// The length of a queue by the rank of its peers. A receive from any source counts for none.
    pub fn queue_by_rank(&self, which: Queue) -> Vec<u64> {
        let mut lengths = vec![0; self.peers().size() as usize];
        let mut state = self.engine().state.lock();
        for (key, _) in state.messaging.mailroom.at(self.address.index).queue(which).iter() {
            lengths.get_mut(key.parts().0 as usize).into_iter().for_each(|length| *length += 1);
        }
        lengths
    }
}

impl Engine {
    /// The length of a queue over all contexts, the library's own too.
    pub fn queue_length(&self, which: Queue) -> u64 {
        self.state.lock().messaging.mailroom.iter().map(|queues| queues.queue(which).iter().count() as u64).sum()
    }

    /// What unexpected messages occupy.
    pub fn held_bytes(&self) -> u64 {
        self.state.lock().messaging.held as u64
    }
}

impl Messaging {
    /// The ways in which a standard send travels, each with the longest that takes it.
    pub(crate) fn protocols(&self, is_far: bool) -> Vec<(usize, String)> {
        let (mut ways, eager) = if is_far {
            let ways = vec![
                (self.longest_whole, "eager: one frame, gathered with others of a burst".into()),
                (self.far_eager_limit(), "eager: streamed from the program's buffer".into()),
            ];
            (ways, self.far_eager_limit())
        } else {
            let in_ring = self.longest_whole.min(shm::SHORTEST_BY_SHUTTLE - 1);
            let ways = vec![
                (in_ring, "eager: one frame in the receiver's ring or inbox".into()),
                (
                    self.longest_whole,
                    "eager: one frame, its data in a buffer that the two ranks take turns with".into(),
                ),
                (self.eager_limit, "eager: in pieces, so that both ranks copy at once".into()),
            ];
            (ways, self.eager_limit)
        };
        ways.push((usize::MAX, format!("rendezvous: {eager} bytes at once, the rest when a receive has matched")));
        ways
    }
}
