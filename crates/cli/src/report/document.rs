//! The report's data, as `docs/monitoring.md` describes it. Times are in seconds.
//!
//! Fields may be added at any time. Changing or removing one takes a new [`FORMAT_VERSION`].

use std::cmp::Reverse;

use serde::Serialize;
use volley_bootstrap::protocol::VERSION;
use volley_bootstrap::topology::format_cpu_list;
use volley_figures::{CollectiveCounts, Tally};

use super::digest::{self, Digest};
use super::findings::{self, Finding};
use super::matrix::{Cells, FINEST, Resolution};
use super::{blame, digest::Matrices};
use crate::failure::Failure;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy)]
pub struct Detail {
    matrices: Resolution,
    comms: usize,
    /// The most characters of a command, a message or a list of members.
    text: usize,
}

pub const IN_FULL: Detail = Detail { matrices: FINEST, comms: usize::MAX, text: usize::MAX };
/// Keeps the page under 5 MB at 4,096 ranks.
pub const FOR_A_PAGE: Detail = Detail { matrices: Resolution { side: 256, cells: 128 * 128 }, comms: 100, text: 600 };

#[derive(Serialize)]
pub struct Document {
    format: &'static str,
    version: u32,
    volley: &'static str,
    pub job: Job,
    findings: Vec<Finding>,
    pub time: Time,
    pub ranks: Vec<Rank>,
    pub calls: Vec<Call>,
    pub sizes: Sizes,
    matrices: AllCells,
    communicators: Vec<Communicator>,
    pub files: Files,
}

#[derive(Serialize)]
pub struct Job {
    commands: Vec<String>,
    started: String,
    pub ranks: usize,
    pub hosts: Vec<String>,
    pub status: u8,
    pub failure: Option<String>,
    pub crowded: bool,
    pub partial: bool,
    pub messages: Tally,
    pub messages_between_hosts: Tally,
}

#[derive(Clone, Copy, Serialize)]
pub struct Time {
    pub computing: f64,
    pub communicating: f64,
    pub waiting: f64,
}

#[derive(Serialize)]
pub struct Rank {
    pub rank: u32,
    pub host: usize,
    #[serde(flatten)]
    pub time: Time,
    pub waiting_caused: f64,
    waits_for: Option<u32>,
    sent: Tally,
    pub received: Tally,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
}

/// Where a rank was that has not finalized MPI.
#[derive(Serialize)]
pub struct Unfinished {
    pub call: Option<String>,
    pub seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct Call {
    pub name: String,
    pub count: u64,
    pub seconds: f64,
    pub waiting: f64,
    longest: f64,
    ranks: u32,
    pub slowest_rank: u32,
    slowest_seconds: f64,
}

#[derive(Serialize)]
pub struct Sizes {
    pub messages: Vec<Bucket>,
    pub one_sided: Vec<Bucket>,
    pub collectives: Vec<Bucket>,
}

/// The sizes from `least` bytes to below twice that.
#[derive(Serialize)]
pub struct Bucket {
    pub least: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
struct AllCells {
    messages: Cells,
    one_sided: Cells,
    collectives: Cells,
    library: Cells,
    waiting: Cells,
}

#[derive(Serialize)]
struct Communicator {
    name: String,
    size: usize,
    members: String,
    #[serde(flatten)]
    counts: CollectiveCounts,
}

#[derive(Serialize)]
pub struct Files {
    pub reads: Tally,
    pub writes: Tally,
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Ranks as in `0-3,8`.
pub fn list(ranks: impl Iterator<Item = u32>) -> String {
    format_cpu_list(&ranks.collect())
}

pub fn shorten(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

impl Time {
    fn of<'a>(ranks: impl Iterator<Item = &'a digest::Rank> + Clone) -> Self {
        let sum = |part: fn(&digest::Rank) -> u64| seconds(ranks.clone().map(part).fold(0, u64::saturating_add));
        Time {
            computing: sum(|rank| rank.computing),
            communicating: sum(|rank| rank.communicating),
            waiting: sum(|rank| rank.waiting),
        }
    }

    pub fn total(self) -> f64 {
        self.computing + self.communicating + self.waiting
    }
}

impl Document {
    pub fn new(digest: &Digest, failure: Option<&Failure>, detail: Detail) -> Self {
        let [messages, one_sided, collectives] = digest.sizes.each_ref().map(|sizes| buckets(sizes));
        let mut document = Document {
            format: "volley-report",
            version: FORMAT_VERSION,
            volley: VERSION,
            job: Job {
                commands: digest.commands.iter().map(|command| shorten(command, detail.text)).collect(),
                started: humantime::format_rfc3339_seconds(digest.started).to_string(),
                ranks: digest.ranks.len(),
                hosts: digest.hosts.clone(),
                status: failure.map_or(0, |failure| failure.status),
                failure: failure.map(|failure| shorten(failure.reason().trim_end(), detail.text.saturating_mul(20))),
                crowded: digest.is_crowded,
                partial: digest.is_partial,
                messages: digest.ranks.iter().map(|rank| rank.sent).sum(),
                messages_between_hosts: digest.between_hosts,
            },
            findings: Vec::new(),
            time: Time::of(digest.ranks.iter()),
            ranks: ranks(digest),
            calls: calls(digest),
            sizes: Sizes { messages, one_sided, collectives },
            matrices: cells(&digest.matrices, detail.matrices),
            communicators: communicators(digest, detail),
            files: Files { reads: digest.file_reads, writes: digest.file_writes },
        };
        document.findings = findings::of(&document);
        document
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a name")
    }
}

fn ranks(digest: &Digest) -> Vec<Rank> {
    let all = (0..).zip(&digest.ranks).zip(blame::trace(&digest.ranks));
    let describe = |((number, rank), caused): ((u32, &digest::Rank), f64)| Rank {
        rank: number,
        host: rank.host,
        time: Time::of([rank].into_iter()),
        waiting_caused: seconds(caused as u64),
        waits_for: rank.awaited.first().map(|&(peer, _)| peer),
        sent: rank.sent,
        received: rank.received,
        unfinished: (!rank.has_finalized).then(|| {
            let (call, time) = rank.last_call.clone().unzip();
            Unfinished { call, seconds: time.map(seconds) }
        }),
    };
    all.filter(|((_, rank), _)| rank.is_known).map(describe).collect()
}

fn calls(digest: &Digest) -> Vec<Call> {
    let mut calls: Vec<_> = digest.calls.iter().collect();
    calls.sort_by_key(|(_, call)| Reverse(call.times.time));
    let describe = |(name, &digest::Call { times, ranks, slowest }): (&String, _)| Call {
        name: name.clone(),
        count: times.count,
        seconds: seconds(times.time),
        waiting: seconds(times.waiting),
        longest: seconds(times.longest),
        ranks,
        slowest_rank: slowest.1,
        slowest_seconds: seconds(slowest.0),
    };
    calls.into_iter().map(describe).collect()
}

fn buckets(sizes: &[Tally]) -> Vec<Bucket> {
    let bucket = |(number, &tally): (u32, _)| Bucket { least: ((1u128 << number) >> 1) as u64, tally };
    (0..).zip(sizes).filter(|(_, tally)| tally.count > 0).map(bucket).collect()
}

fn cells(matrices: &Matrices, most: Resolution) -> AllCells {
    let Matrices { messages, one_sided, collectives, library, waiting } = matrices;
    let [messages, one_sided, collectives, library] =
        [messages, one_sided, collectives, library].map(|it| it.cells(most));
    AllCells { messages, one_sided, collectives, library, waiting: waiting.cells(most) }
}

/// Those that have moved the most come first.
fn communicators(digest: &Digest, detail: Detail) -> Vec<Communicator> {
    let mut comms: Vec<_> = digest.comms.iter().collect();
    comms.sort_by_key(|(_, counts)| {
        let all: Tally = [counts.one_to_all, counts.all_to_one, counts.all_to_all].into_iter().sum();
        Reverse((all.bytes, all.count))
    });
    let describe = |((name, runs), &counts): (&(String, Vec<[u32; 2]>), _)| {
        let members = || runs.iter().flat_map(|&[start, end]| start..end.min(digest.ranks.len() as u32));
        Communicator {
            name: name.clone(),
            size: members().count(),
            members: shorten(&list(members()), detail.text),
            counts,
        }
    };
    comms.into_iter().take(detail.comms).map(describe).collect()
}
