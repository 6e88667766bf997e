//! Reports of made-up jobs. Those of real ones are tested in `crates/tests`.

use serde_json::Value;
use volley_figures::{CallTimes, CommTraffic, PeerRecord, Tally, Traffic};

use super::*;

const SECOND: u64 = 1_000_000_000;

/// A rank that runs for ten seconds, and spends some of them in one call.
fn rank(call: &str, communicating: u64, waits: &[(u32, u64)]) -> Figures {
    let waiting = waits.iter().map(|&(_, time)| time).sum();
    let time = communicating + waiting;
    let peer = |&(rank, waited): &(u32, u64)| PeerRecord { rank: rank.into(), waited, ..PeerRecord::default() };
    Figures {
        wall: 10 * SECOND,
        inside: time,
        has_finalized: true,
        calls: [(call.into(), CallTimes { count: 1000, time, waiting, longest: time / 100 })].into(),
        peers: waits.iter().map(peer).collect(),
        ..Figures::default()
    }
}

fn job(size: u32, figures: impl Fn(u32) -> Figures) -> Digest {
    let hosts: Vec<_> = (0..size).map(|rank| format!("node{:03}", rank / 128)).collect();
    let mut digest = Digest::new(vec!["./solver".into()], hosts.iter().map(String::as_str));
    (0..size).for_each(|rank| digest.add(Account { rank, is_crowded: false, figures: figures(rank) }));
    digest
}

fn lead(digest: &Digest) -> [String; 2] {
    let report: Value = serde_json::from_str(&json(digest, None)).unwrap();
    ["headline", "detail"].map(|part| report["findings"][0][part].as_str().unwrap().into())
}

#[test]
fn waiting_is_traced_through_ranks_that_are_held_up_themselves() {
    let chain = job(8, |me| match me {
        5 => rank("MPI_Recv", 0, &[]),
        _ => rank("MPI_Recv", 0, &[(if me < 5 { me + 1 } else { me - 1 }, 4 * SECOND)]),
    });
    let detail = "Waiting takes 35% of the ranks' time, and 100% of that is in MPI_Recv. \
        Rank 5 causes 100% of the waiting. It computes for 10.0 s, and the median rank for 6.00 s. \
        Even work would save up to 3.50 s, or 35% of the run.";
    assert_eq!(lead(&chain), ["Rank 5 holds up the job", detail]);
}

#[test]
fn a_slow_host_is_named() {
    let waits = |me| if me / 128 == 2 { vec![] } else { vec![(256 + me % 128, 3 * SECOND)] };
    let digest = job(512, |me| rank("MPI_Allreduce", 0, &waits(me)));
    assert_eq!(lead(&digest)[0], "Ranks 256-383 on node002 hold up the job");
}

#[test]
fn noise_in_a_large_stencil_does_not_hide_the_slow_host() {
    let digest = job(4096, |me| {
        let wait = if me / 128 == 20 { 1000 } else { SECOND / 2 + u64::from(me * 7919 % 101) * SECOND / 1000 };
        rank("MPI_Waitall", SECOND, &[1, 16, 256, 4095, 4080, 3840].map(|step| ((me + step) % 4096, wait)))
    });
    assert_eq!(lead(&digest)[0], "Ranks 2560-2687 on node020 hold up the job");
}

#[test]
fn nobody_is_blamed_where_all_wait_alike() {
    let ring = job(6, |me| rank("MPI_Wait", 0, &[((me + 1) % 6, 3 * SECOND + u64::from(me))]));
    assert_eq!(lead(&ring)[0], "The ranks wait for each other in turn");
}

#[test]
fn a_deadlock_is_not_taken_for_latency() {
    let last_call = Some(("MPI_Recv".into(), 9 * SECOND));
    let stuck = Figures { has_finalized: false, last_call, peers: vec![], ..rank("MPI_Recv", 0, &[(0, 9 * SECOND)]) };
    let report = json(&job(2, |_| stuck.clone()), Some(&Failure::new("deadlock")));
    let findings = &serde_json::from_str::<Value>(&report).unwrap()["findings"];
    assert_eq!((&findings[0]["kind"], &findings[1]), (&"failure".into(), &Value::Null));
}

#[test]
fn each_kind_of_cost_has_its_finding() {
    let sending = |call, bucket: usize, tally| {
        let mut figures = rank(call, 4 * SECOND, &[]);
        figures.sizes[0] = [vec![Tally::default(); bucket], vec![tally]].concat();
        lead(&job(2, |_| figures.clone()))[0].clone()
    };
    let many = |bytes| Tally::one(bytes).times(1000);
    assert_eq!(sending("MPI_Send", 4, many(8)), "Many small transfers take 40% of the time");
    assert_eq!(sending("MPI_Send", 21, many(1 << 20)), "Moving data takes 40% of the time");
    assert_eq!(sending("MPI_File_write", 4, many(8)), "Files and messages take 40% of the time");
    assert_eq!(lead(&job(2, |_| rank("MPI_Send", SECOND / 10, &[])))[0], "The ranks compute for 99% of their time");
}

#[test]
fn the_page_of_4096_busy_ranks_stays_under_5_mb() {
    let huge = Tally { count: 123_456_789, bytes: 123_456_789_012 };
    let traffic = Traffic { program: huge, internal: huge, rma_sent: huge, rma_fetched: huge, collective: [huge; 2] };
    let digest = job(4096, |me| {
        // Every cell of every matrix gets a long number.
        let waits: Vec<_> = (0..4).map(|step| ((me * 128 + step * 32) % 4096, 123_456_789 + u64::from(me))).collect();
        let mut figures = rank("MPI_Waitall", 987_654_321, &waits);
        figures.peers.iter_mut().for_each(|peer| peer.traffic = traffic);
        (figures.has_finalized, figures.last_call) = (false, Some(("MPI_Neighbor_alltoallw".into(), 123_456_789)));
        let members = (0..64).map(|run| run * 64 + me % 64).map(|rank| rank..rank + 1).collect();
        figures.comms.push((format!("{}{me}", "<".repeat(120)), members, CommTraffic::default()));
        figures
    });
    let page = page(&digest, None);
    assert!((2_000_000..5_000_000).contains(&page.len()), "{} bytes", page.len());
}
