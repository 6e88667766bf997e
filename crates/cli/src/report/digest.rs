//! The figures of all ranks, folded together. Times are in nanoseconds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use volley_figures::{BUCKETS, CallTimes, CollectiveCounts, Figures, Flow, PeerRecord, Tally};

use super::Account;
use super::matrix::Matrix;

/// How many of the peers that a rank has waited for are followed up.
const MOST_AWAITED: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Rank {
    pub host: usize,
    pub is_known: bool,
    pub has_finalized: bool,
    pub computing: u64,
    pub communicating: u64,
    pub waiting: u64,
    /// The ranks that it has waited for, and how long, longest first.
    pub awaited: Vec<(u32, u64)>,
    pub last_call: Option<(String, u64)>,
    /// The program's messages.
    pub sent: Tally,
    pub received: Tally,
}

#[derive(Default)]
pub(super) struct Call {
    pub times: CallTimes,
    pub ranks: u32,
    /// The most time that one rank has spent in it, and that rank.
    pub slowest: (u64, u32),
}

/// The counts and bytes that go from the rank of the row to that of the column.
pub(super) struct Matrices {
    pub messages: Matrix<2>,
    pub one_sided: Matrix<2>,
    pub collectives: Matrix<2>,
    pub library: Matrix<2>,
    /// How long the row has waited for the column.
    pub waiting: Matrix<1>,
}

pub struct Digest {
    pub(super) started: SystemTime,
    pub(super) commands: Vec<String>,
    pub(super) hosts: Vec<String>,
    pub(super) ranks: Vec<Rank>,
    pub(super) is_crowded: bool,
    pub(super) is_partial: bool,
    pub(super) calls: BTreeMap<String, Call>,
    /// By name and members.
    pub(super) comms: BTreeMap<(String, Vec<[u32; 2]>), CollectiveCounts>,
    pub(super) matrices: Matrices,
    pub(super) sizes: [[Tally; BUCKETS]; 3],
    /// The program's messages that leave their host.
    pub(super) between_hosts: Tally,
    pub(super) file_reads: Tally,
    pub(super) file_writes: Tally,
}

fn only(rank: u32) -> Range<u32> {
    rank..rank + 1
}

fn values(tally: Tally) -> [u64; 2] {
    [tally.count, tally.bytes]
}

impl Matrix<2> {
    fn add_flow(&mut self, rank: u32, peers: Range<u32>, flow: Flow, tally: Tally) {
        match flow {
            Flow::Out => self.add(only(rank), peers, values(tally)),
            Flow::In => self.add(peers, only(rank), values(tally)),
        }
    }
}

impl Digest {
    /// `hosts` has the name of each rank's host.
    pub fn new<'a>(commands: Vec<String>, hosts: impl Iterator<Item = &'a str>) -> Self {
        let (mut names, mut numbers) = (Vec::new(), BTreeMap::new());
        let rank = |name: &'a str| {
            let host = *numbers.entry(name).or_insert_with(|| {
                names.push(name.to_owned());
                names.len() - 1
            });
            Rank { host, ..Rank::default() }
        };
        let ranks: Vec<_> = hosts.map(rank).collect();
        let size = ranks.len() as u32;
        let [messages, one_sided, collectives, library] = [size; 4].map(Matrix::new);
        let (is_crowded, is_partial, calls, comms, between_hosts, file_reads, file_writes) = Default::default();
        Digest {
            started: SystemTime::now(),
            commands,
            hosts: names,
            ranks,
            is_crowded,
            is_partial,
            calls,
            comms,
            matrices: Matrices { messages, one_sided, collectives, library, waiting: Matrix::new(size) },
            sizes: [[Tally::default(); BUCKETS]; 3],
            between_hosts,
            file_reads,
            file_writes,
        }
    }

    pub fn add(&mut self, Account { rank, is_crowded, figures }: Account) {
        if rank as usize >= self.ranks.len() {
            return;
        }
        self.is_crowded |= is_crowded;
        self.is_partial |= figures.is_partial;
        self.file_reads += figures.file_reads;
        self.file_writes += figures.file_writes;
        for (sums, sizes) in self.sizes.iter_mut().zip(&figures.sizes) {
            sums.iter_mut().zip(sizes).for_each(|(sum, &tally)| *sum += tally);
        }
        figures.peers.iter().for_each(|peer| self.add_peer(rank, peer));
        self.add_times(rank, &figures);
        for (name, members, counted) in figures.comms {
            let matrix = &mut self.matrices.collectives;
            counted.spread(&members, rank, |peers, flow, share| matrix.add_flow(rank, peers, flow, share));
            let sums = self.comms.entry((name, members.iter().map(|run| [run.start, run.end]).collect())).or_default();
            sums.one_to_all += counted.classes.one_to_all;
            sums.all_to_one += counted.classes.all_to_one;
            // Every member counts such an operation.
            sums.all_to_all.count = sums.all_to_all.count.max(counted.classes.all_to_all.count);
            sums.all_to_all += Tally { count: 0, ..counted.classes.all_to_all };
        }
    }

    fn add_peer(&mut self, rank: u32, &PeerRecord { rank: peer, traffic, waited }: &PeerRecord) {
        let Some(peer) = u32::try_from(peer).ok().filter(|&peer| (peer as usize) < self.ranks.len()) else { return };
        let Matrices { messages, one_sided, collectives, library, waiting } = &mut self.matrices;
        messages.add_flow(rank, only(peer), Flow::Out, traffic.program);
        library.add_flow(rank, only(peer), Flow::Out, traffic.internal);
        one_sided.add_flow(rank, only(peer), Flow::Out, traffic.rma_sent);
        one_sided.add_flow(rank, only(peer), Flow::In, traffic.rma_fetched);
        for flow in [Flow::Out, Flow::In] {
            collectives.add_flow(rank, only(peer), flow, traffic.collective[flow as usize]);
        }
        waiting.add(only(rank), only(peer), [waited]);
        let (from, to) = (rank as usize, peer as usize);
        self.ranks[from].sent += traffic.program;
        self.ranks[to].received += traffic.program;
        if self.ranks[from].host != self.ranks[to].host {
            self.between_hosts += traffic.program;
        }
        self.ranks[from].awaited.extend((waited > 0 && peer != rank).then_some((peer, waited)));
    }

    fn add_times(&mut self, number: u32, figures: &Figures) {
        let mut all = CallTimes::default();
        for (name, &times) in figures.calls.iter().filter(|(_, times)| times.count > 0) {
            all.merge(times);
            let call = self.calls.entry(name.clone()).or_default();
            call.times.merge(times);
            call.ranks += 1;
            call.slowest = call.slowest.max((times.time, number));
        }
        // Threads may be in calls at the same time. Their share of waiting holds for the time that any is in one.
        let waiting = u128::from(figures.inside) * u128::from(all.waiting.min(all.time)) / u128::from(all.time.max(1));
        let rank = &mut self.ranks[number as usize];
        rank.computing = rank.computing.saturating_add(figures.wall - figures.inside);
        rank.communicating = rank.communicating.saturating_add(figures.inside - waiting as u64);
        rank.waiting = rank.waiting.saturating_add(waiting as u64);
        (rank.is_known, rank.has_finalized, rank.last_call) = (true, figures.has_finalized, figures.last_call.clone());
        rank.awaited.sort_by_key(|&(_, time)| Reverse(time));
        rank.awaited.truncate(MOST_AWAITED);
        rank.awaited.shrink_to_fit();
    }
}
