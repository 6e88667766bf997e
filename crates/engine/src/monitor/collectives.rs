//! What each collective counts as: the data that it must move between two ranks, whatever its algorithm does.
//!
//! An operation with a root is counted by the root alone. These are Open MPI's rules.

use volley_datatype::Buffer;
use volley_figures::{CollectiveCounts, CommTraffic, Flow, Tally, bucket};

use super::Books;
use crate::coll::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Gather, NeighborExchange, Reduce, ReduceScatter, Scan, Scatter,
};
use crate::{Comm, ROOT};

type Class = fn(&mut CollectiveCounts) -> &mut Tally;
const ONE_TO_ALL: Class = |counts| &mut counts.one_to_all;
const ALL_TO_ONE: Class = |counts| &mut counts.all_to_one;
const ALL_TO_ALL: Class = |counts| &mut counts.all_to_all;

/// An operation that can be counted.
pub trait Counted {
    #[doc(hidden)]
    fn count(&self, clerk: Clerk<'_>);
}

/// Writes one operation into the open books.
pub struct Clerk<'a> {
    comm: &'a Comm,
    books: &'a mut Books,
}

impl Comm {
    #[inline(always)]
    pub(crate) fn count_collective(&self, operation: &impl Counted) {
        if self.engine().bookkeeper.is_active() {
            self.record_collective(operation);
        }
    }

    #[cold]
    #[inline(never)]
    fn record_collective(&self, operation: &dyn Counted) {
        operation.count(Clerk { comm: self, books: &mut self.engine().bookkeeper.books.lock() });
    }
}

impl Clerk<'_> {
    fn is_root(&self, root: i32) -> bool {
        root == if self.comm.is_inter() { ROOT } else { self.comm.rank() as i32 }
    }

    fn others(&self) -> impl Iterator<Item = u32> + use<> {
        let own = (!self.comm.is_inter()).then(|| self.comm.rank());
        (0..self.comm.peers().size()).filter(move |&rank| Some(rank) != own)
    }

    fn update(&mut self, change: impl Fn(&mut CommTraffic)) {
        let Books { is_on, report, comms, .. } = &mut *self.books;
        let entry = comms.entry(self.comm);
        if *is_on {
            change(&mut entry.counted);
        }
        if let Some(counted) = report.as_mut().and_then(|report| report.comm(self.comm.engine(), entry)) {
            change(counted);
        }
    }

    fn note_blocks(&mut self, len: usize, blocks: u32) {
        if let Some(report) = &mut self.books.report {
            report.sheet.header().collective_sizes[bucket(len as u64)] += Tally::one(len).times(blocks.into());
        }
    }

    /// A block of `len` bytes for each other rank.
    fn evenly(mut self, class: Class, flow: Flow, len: usize) {
        let others = self.comm.peers().size() - u32::from(!self.comm.is_inter());
        self.note_blocks(len, others);
        self.update(|counted| {
            *class(&mut counted.classes) += Tally::one(len.wrapping_mul(others as usize));
            counted.each[flow as usize] += Tally::one(len);
        });
    }

    /// A block for each other rank. Empty ones are noted together, so that a sparse exchange takes little memory.
    fn by_rank(mut self, class: Class, flow: Flow, len: impl Fn(u32) -> usize) {
        let first = self.others().next().map_or(0, &len);
        if self.others().all(|rank| len(rank) == first) {
            return self.evenly(class, flow, first);
        }
        self.update(|counted| counted.each[flow as usize].count += 1);
        let blocks = self.others().map(|rank| (rank, Tally { count: 0, bytes: len(rank) as u64 }));
        self.one_by_one(class, flow, blocks);
    }

    fn one_by_one(mut self, class: Class, flow: Flow, blocks: impl Iterator<Item = (u32, Tally)>) {
        let mut total = Tally::one(0);
        for (rank, block) in blocks {
            total.bytes += block.bytes;
            self.note_blocks(block.bytes as usize, 1);
            let peer = self.comm.peers().process(rank);
            if !block.is_zero() && self.comm.engine().directory.is_own(peer) {
                self.books.update(peer.rank, |traffic| traffic.collective[flow as usize] += block);
            }
        }
        self.update(|counted| *class(&mut counted.classes) += total);
    }
}

impl Counted for Barrier {
    fn count(&self, clerk: Clerk<'_>) {
        clerk.evenly(ALL_TO_ALL, Flow::Out, 0);
    }
}

impl Counted for Bcast {
    fn count(&self, clerk: Clerk<'_>) {
        if clerk.is_root(self.root) {
            clerk.evenly(ONE_TO_ALL, Flow::Out, self.data.len());
        }
    }
}

impl Counted for Scatter {
    fn count(&self, clerk: Clerk<'_>) {
        if let Some(all) = &self.0.all {
            clerk.by_rank(ONE_TO_ALL, Flow::Out, |to| all.len_of(to));
        }
    }
}

impl Counted for Gather {
    fn count(&self, clerk: Clerk<'_>) {
        if let Some(all) = &self.all {
            clerk.by_rank(ALL_TO_ONE, Flow::In, |from| all.len_of(from));
        }
    }
}

impl Counted for Reduce {
    fn count(&self, clerk: Clerk<'_>) {
        if clerk.is_root(self.root) {
            clerk.evenly(ALL_TO_ONE, Flow::In, self.operands.output.len());
        }
    }
}

impl Counted for Allreduce {
    fn count(&self, clerk: Clerk<'_>) {
        clerk.evenly(ALL_TO_ALL, Flow::Out, self.input.len());
    }
}

impl Counted for Allgather {
    fn count(&self, clerk: Clerk<'_>) {
        let len = self.own.as_ref().map_or_else(|| self.all.len_of(clerk.comm.rank()), Buffer::len);
        clerk.evenly(ALL_TO_ALL, Flow::Out, len);
    }
}

impl Counted for Alltoall {
    fn count(&self, clerk: Clerk<'_>) {
        let sent = self.sent.as_ref().unwrap_or(&self.received);
        clerk.by_rank(ALL_TO_ALL, Flow::Out, |to| sent.len_of(to));
    }
}

impl Counted for ReduceScatter {
    fn count(&self, clerk: Clerk<'_>) {
        if clerk.comm.is_inter() {
            // Only the other group knows how it cuts the result.
            let share = self.operands.input.len() / clerk.comm.peers().size() as usize;
            return clerk.evenly(ALL_TO_ALL, Flow::Out, share);
        }
        clerk.by_rank(ALL_TO_ALL, Flow::Out, |to| self.bounds[to as usize + 1] - self.bounds[to as usize]);
    }
}

impl Counted for Scan {
    fn count(&self, mut clerk: Clerk<'_>) {
        let (len, from_here) = (self.operands.input.len(), clerk.comm.size() - clerk.comm.rank());
        clerk.note_blocks(len, from_here - 1);
        clerk.update(|counted| {
            counted.classes.all_to_all += Tally::one(len.wrapping_mul(from_here as usize));
            counted.each_higher += Tally::one(len);
        });
    }
}

impl Counted for NeighborExchange {
    fn count(&self, clerk: Clerk<'_>) {
        let destinations = clerk.comm.neighbors().into_iter().flat_map(|neighbors| &neighbors.destinations);
        let block = |(block, &to)| Some((u32::try_from(to).ok()?, Tally::one(self.sent.len_of(block))));
        clerk.one_by_one(ALL_TO_ALL, Flow::Out, (0..).zip(destinations).filter_map(block));
    }
}
