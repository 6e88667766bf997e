//! Counts the RDMA accesses to each peer. They end in any order, and count as over once all earlier ones are.

use std::collections::VecDeque;
use std::ops::Range;

use volley_transport::Peer;

use super::Dispatcher;
use crate::Status;

#[derive(Default)]
pub struct Accesses {
    over: u64,
    /// For each later one: whether it has ended, and the slot of the request that ends with it.
    open: VecDeque<(bool, Option<u32>)>,
}

impl Dispatcher {
    /// Returns the access's number.
    pub(in crate::rma) fn begin_access(&mut self, peer: Peer, request: Option<u32>) -> u64 {
        self.lines.get(peer).accesses.open.push_back((false, request));
        self.accesses(peer).end - 1
    }

    /// The numbers of those that are not over.
    #[inline]
    pub(in crate::rma) fn accesses(&mut self, peer: Peer) -> Range<u64> {
        let Accesses { over, open } = &self.lines.get(peer).accesses;
        *over..*over + open.len() as u64
    }

    pub fn end_access(&mut self, peer: Peer, number: u64) {
        let Accesses { over, open } = &mut self.lines.get(peer).accesses;
        open[(number - *over) as usize].0 = true;
        while let Some((_, request)) = open.pop_front_if(|(has_ended, _)| *has_ended) {
            *over += 1;
            self.ended.extend(request.map(|slot| (slot, Ok(Status::EMPTY))));
        }
        self.has_work |= !self.ended.is_empty();
    }
}
