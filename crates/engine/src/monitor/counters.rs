//! The counters that the program reads, and their snapshots.

use volley_figures::{BUCKETS, CollectiveCounts, CommTraffic, Tally, Traffic};

use super::Books;
use super::by_rank::ByRank;
use crate::{Engine, Group};

/// The counts since the last reset. Peers are ranks of the world; traffic with other jobs is left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub rank: u32,
    pub size: u32,
    /// Those with any count, in rising order.
    pub peers: Vec<PeerCounts>,
    /// In the order of their making, with those freed since the last reset while counting was on or with counts.
    pub comms: Vec<CommCounts>,
    pub file_reads: Tally,
    pub file_writes: Tally,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PeerCounts {
    pub rank: u32,
    /// With the library's messages, unless those are kept apart.
    pub program: Tally,
    pub internal: Tally,
    /// The number of messages of both kinds in each bucket.
    pub sizes: [u64; BUCKETS],
    pub rma_sent: Tally,
    pub rma_fetched: Tally,
    /// What collectives must move, whatever their algorithms do.
    pub collective: Tally,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommCounts {
    pub id: u64,
    pub name: String,
    /// The local group.
    pub members: Group,
    pub is_freed: bool,
    pub collectives: CollectiveCounts,
}

#[derive(Clone)]
pub(super) struct PeerCounters {
    pub traffic: Traffic,
    pub sizes: [u64; BUCKETS],
}

impl Default for PeerCounters {
    fn default() -> Self {
        PeerCounters { traffic: Traffic::default(), sizes: [0; BUCKETS] }
    }
}

impl PeerCounters {
    fn is_zero(&self) -> bool {
        self.traffic == Traffic::default()
    }

    fn counts(&self, rank: u32, is_apart: bool) -> PeerCounts {
        let Traffic { mut program, mut internal, rma_sent, rma_fetched, collective } = self.traffic;
        if !is_apart {
            program += std::mem::take(&mut internal);
        }
        let collective = collective.into_iter().sum();
        PeerCounts { rank, program, internal, sizes: self.sizes, rma_sent, rma_fetched, collective }
    }

    fn discount(&mut self, taken: &PeerCounts) {
        let Traffic { program, internal, rma_sent, rma_fetched, collective: [out, into] } = &mut self.traffic;
        internal.deduct([taken.internal, program.deduct(taken.program)].into_iter().sum());
        into.deduct(out.deduct(taken.collective));
        rma_sent.deduct(taken.rma_sent);
        rma_fetched.deduct(taken.rma_fetched);
        self.sizes.iter_mut().zip(taken.sizes).for_each(|(count, taken)| *count = count.saturating_sub(taken));
    }
}

#[derive(Clone, Default)]
pub(super) struct Counters {
    peers: ByRank<Box<PeerCounters>>,
    pub file_reads: Tally,
    pub file_writes: Tally,
}

impl Counters {
    #[inline(always)]
    pub fn peer(&mut self, rank: u32) -> &mut PeerCounters {
        self.peers.place(rank).get_or_insert_default()
    }

    /// Gives each member of a communicator its even share.
    pub fn spread(&mut self, engine: &Engine, counted: &CommTraffic, members: &Group) {
        if counted.classes != CollectiveCounts::default() {
            counted.spread(&engine.world_runs(members), engine.process().rank, |ranks, flow, share| {
                ranks.for_each(|rank| self.peer(rank).traffic.collective[flow as usize] += share);
            });
        }
    }
}

impl Books {
    pub(super) fn snapshot(&mut self, engine: &Engine) -> Snapshot {
        let (mut counters, mut comms) = (self.counters.clone(), Vec::new());
        for entry in self.comms.entries() {
            counters.spread(engine, &entry.counted, &entry.peers);
            let name = if entry.name.is_empty() { format!("MPI COMM {}", entry.id) } else { entry.name.clone() };
            let (members, collectives) = (entry.members.clone(), entry.counted.classes);
            comms.push(CommCounts { id: entry.id, name, members, is_freed: entry.is_freed, collectives });
        }
        let peers = counters.peers.places().filter_map(|(rank, place)| Some((rank, place.take()?)));
        let peers =
            peers.filter(|(_, peer)| !peer.is_zero()).map(|(rank, it)| it.counts(rank, self.is_apart)).collect();
        let Counters { file_reads, file_writes, .. } = counters;
        Snapshot { rank: engine.process().rank, size: engine.job_size(), peers, comms, file_reads, file_writes }
    }

    pub(super) fn reset(&mut self) {
        self.counters = Counters::default();
        self.comms.retain(|entry| {
            entry.counted = CommTraffic::default();
            !entry.is_freed
        });
    }

    pub(super) fn discount(&mut self, engine: &Engine, taken: &Snapshot) {
        let mut unlisted = vec![true; taken.comms.len()];
        self.comms.retain(|entry| {
            self.counters.spread(engine, &entry.counted, &entry.peers);
            entry.counted = CommTraffic { classes: entry.counted.classes, ..CommTraffic::default() };
            let Ok(found) = taken.comms.binary_search_by_key(&entry.id, |comm| comm.id) else { return true };
            unlisted[found] = false;
            entry.counted.classes.deduct(taken.comms[found].collectives);
            !taken.comms[found].is_freed
        });
        if let Some(counts) = self.comms.unlisted() {
            let freed_since = taken.comms.iter().zip(unlisted).filter(|&(_, is_unlisted)| is_unlisted);
            freed_since.for_each(|(comm, _)| counts.deduct(comm.collectives));
        }
        taken.peers.iter().for_each(|peer| self.counters.peer(peer.rank).discount(peer));
        self.counters.peers.places().for_each(|(_, place)| _ = place.take_if(|peer| peer.is_zero()));
        self.counters.file_reads.deduct(taken.file_reads);
        self.counters.file_writes.deduct(taken.file_writes);
    }
}
