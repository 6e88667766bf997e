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

/// What carries a message.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    SharedMemory,
    Tcp,
    /// From this length on, data goes as a long message of the library's.
    Fabric(usize),
}

impl Messaging {
    /// The protocols by which a standard send travels, each with the longest that takes it.
    pub(crate) fn protocols(&self, way: Way) -> Vec<(usize, String)> {
        let (whole, eager, far_eager) = (self.longest_whole, self.eager_limit, self.far_eager_limit());
        let gathered = (whole, "one frame, gathered with others of a burst");
        let unasked = match way {
            Way::SharedMemory => vec![
                (whole.min(shm::SHORTEST_BY_SHUTTLE - 1), "one frame in the receiver's ring or inbox"),
                (whole, "one frame, its data in a buffer that the two ranks take turns with"),
                (eager, "in pieces, so that both ranks copy at once"),
            ],
            Way::Tcp => vec![gathered, (self.streamed_limit(), "streamed from the program's buffer")],
            Way::Fabric(carried) => vec![
                gathered,
                (far_eager.min(carried - 1), "copied through packets"),
                (far_eager, "from buffer to buffer, as a long message of the library's"),
            ],
        };
        let first = if matches!(way, Way::SharedMemory) { eager } else { far_eager };
        let rendezvous = format!("rendezvous: {first} bytes at once, the rest when a receive has matched");
        unasked
            .into_iter()
            .map(|(last, how)| (last, format!("eager: {how}")))
            .chain([(usize::MAX, rendezvous)])
            .collect()
    }
}
