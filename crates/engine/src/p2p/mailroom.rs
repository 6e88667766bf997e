//! The matching queues of every context.

use std::sync::Weak;

use hashbrown::HashMap;
use slab::Slab;

use super::queue::Queue;
use crate::{Comm, Context};

/// Where a context's queues are. The serial tells them from earlier ones at the same index; it is never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub index: u32,
    pub serial: u64,
}

pub struct Queues {
    pub context: Context,
    /// The communicator whose own context this is.
    pub comm: Weak<Comm>,
    serial: u64,
    /// How many channels the context has. Messages may come before the first, and receives may outlive the last.
    pub channels: u32,
    pub posted: Queue,
    pub unexpected: Queue,
}

#[derive(Default)]
pub struct Mailroom {
    queues: Slab<Queues>,
    by_context: HashMap<Context, Address>,
    last_serial: u64,
}

impl Mailroom {
    /// Finds or makes a context's queues.
    pub fn address(&mut self, context: Context) -> Address {
        *self.by_context.entry(context).or_insert_with(|| {
            self.last_serial += 1;
            let serial = self.last_serial;
            let (comm, posted, unexpected) = Default::default();
            let queues = Queues { context, comm, serial, channels: 0, posted, unexpected };
            Address { index: self.queues.insert(queues) as u32, serial }
        })
    }

    #[inline(always)]
    pub fn is_current(&self, address: Address) -> bool {
        self.queues.get(address.index as usize).is_some_and(|queues| queues.serial == address.serial)
    }

    #[inline(always)]
    pub fn at(&mut self, index: u32) -> &mut Queues {
        &mut self.queues[index as usize]
    }

    pub fn get(&self, index: u32) -> Option<&Queues> {
        self.queues.get(index as usize)
    }

    pub fn find(&self, context: Context) -> Option<&Queues> {
        self.get(self.by_context.get(&context)?.index)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queues> {
        self.queues.iter().map(|(_, queues)| queues)
    }

    /// Forgets a context that has no channel and nothing queued.
    pub fn tidy(&mut self, index: u32) {
        let queues = self.at(index);
        if queues.channels == 0 && queues.posted.is_empty() && queues.unexpected.is_empty() {
            let context = self.queues.remove(index as usize).context;
            self.by_context.remove(&context);
        }
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.queues.len()
    }
}
