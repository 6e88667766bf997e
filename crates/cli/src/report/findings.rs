//! Says in words what the figures show, the most important first.

use std::collections::BTreeMap;

use serde::Serialize;
use volley_figures::Tally;

use super::document::{Call, Document, Rank, list, shorten};

/// A share of the ranks' time that is worth a finding.
const NOTABLE: f64 = 0.1;
/// A rank is named with the worst one if it does this share of the harm.
const NEAR: f64 = 0.3;
/// Below this size, a transfer costs about as much as an empty one.
const SMALL: u64 = 1024;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub headline: String,
    pub detail: String,
    /// Those that it is about.
    pub ranks: Vec<u32>,
}

fn finding(kind: &'static str, headline: impl Into<String>, detail: impl Into<String>) -> Finding {
    Finding { kind, headline: headline.into(), detail: detail.into(), ranks: Vec::new() }
}

pub fn of(document: &Document) -> Vec<Finding> {
    let mut costs = [waiting(document), communicating(document)];
    if document.time.communicating > document.time.waiting {
        costs.reverse();
    }
    let mut findings: Vec<_> = [failure(document)].into_iter().chain(costs).flatten().collect();
    if findings.is_empty() && document.time.total() > 0.0 {
        findings.push(computing(document));
    }
    findings.extend([hub(document), crowding(document), gaps(document)].into_iter().flatten());
    findings
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", if whole > 0.0 { (100.0 * part / whole).min(100.0) } else { 0.0 })
}

/// Three digits and a unit, of which each is `step` times the one before.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 || value >= 100.0 { 0 } else { 1 + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[unit])
}

fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

/// "rank 3" or "ranks 0-2,5", and the form of a verb that goes with that.
fn subject<'a>(ranks: &[u32], [one, several]: [&'a str; 2]) -> (String, &'a str) {
    match (ranks, list(ranks.iter().copied())) {
        ([rank], _) => (format!("rank {rank}"), one),
        (_, listed) if listed.len() <= 24 => (format!("ranks {listed}"), several),
        (_, listed) => (format!("{} ranks ({})", ranks.len(), shorten(&listed, 16)), several),
    }
}

fn capital(text: String) -> String {
    text[..1].to_uppercase() + &text[1..]
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

fn costliest(document: &Document, cost: fn(&Call) -> f64) -> Option<(&Call, String)> {
    let call = document.calls.iter().max_by(|a, b| cost(a).total_cmp(&cost(b)))?;
    Some((call, percent(cost(call), document.calls.iter().map(cost).sum())))
}

fn failure(document: &Document) -> Option<Finding> {
    document.job.failure.as_ref()?;
    let mut places = BTreeMap::<_, (Vec<u32>, f64)>::new();
    for (rank, unfinished) in document.ranks.iter().filter_map(|rank| Some((rank.rank, rank.unfinished.as_ref()?))) {
        let (ranks, longest) = places.entry(unfinished.call.as_deref()).or_default();
        ranks.push(rank);
        *longest = longest.max(unfinished.seconds.unwrap_or(0.0));
    }
    let sentence = |(call, (ranks, longest)): (Option<&str>, (Vec<u32>, f64))| {
        let (who, was) = subject(&ranks, ["was", "were"]);
        let bound = if ranks.len() > 1 { "up to " } else { "" };
        capital(match call {
            Some(call) => format!("{who} had been in {call} for {bound}{}.", duration(longest)),
            None => format!("{who} {was} in no call that communicates."),
        })
    };
    let detail: Vec<_> = places.into_iter().rev().map(sentence).collect();
    Some(finding("failure", format!("The job failed with status {}", document.job.status), detail.join(" ")))
}

/// The ranks that come near the greatest weight, and their weight, unless they are more than half of all.
fn heaviest(ranks: &[Rank], weight: impl Fn(&Rank) -> f64) -> Option<(Vec<&Rank>, f64)> {
    let least = NEAR * ranks.iter().map(&weight).fold(0.0, f64::max);
    let heavy: Vec<_> = ranks.iter().filter(|rank| weight(rank) > least).collect();
    let sum = heavy.iter().map(|rank| weight(rank)).sum();
    (!heavy.is_empty() && heavy.len() * 2 <= ranks.len()).then_some((heavy, sum))
}

fn waiting(document: &Document) -> Option<Finding> {
    let Document { time, ranks, .. } = document;
    let (call, share) = costliest(document, |call| call.waiting).filter(|_| time.waiting > NOTABLE * time.total())?;
    let lost = format!(
        "Waiting takes {} of the ranks' time, and {share} of that is in {}.",
        percent(time.waiting, time.total()),
        call.name
    );
    let busy = |rank: &Rank| rank.time.computing + rank.time.communicating;
    let mean = (time.total() - time.waiting) / ranks.len() as f64;
    let excess = ranks.iter().map(busy).fold(0.0, f64::max) - mean;
    let is_uneven = 2.0 * excess * ranks.len() as f64 > time.waiting;
    let traced = heaviest(ranks, |rank| rank.waiting_caused).filter(|(_, caused)| 2.0 * caused > time.waiting);
    // Tests, and calls that never returned, do not tell who was late. Then the work does.
    let overworked = || heaviest(ranks, |rank| (busy(rank) - mean).max(0.0)).filter(|_| is_uneven);
    let is_traced = traced.is_some();
    let Some((culprits, caused)) = traced.or_else(overworked) else {
        // In a job that hung, the waiting says nothing about its speed.
        let hung: f64 = ranks.iter().filter_map(|rank| rank.unfinished.as_ref()?.seconds).sum();
        let (headline, cause) = match is_uneven {
            _ if 2.0 * hung > time.waiting => return None,
            true => ("The work is uneven", format!("Spreading it evenly would save up to {}.", duration(excess))),
            false if ranks.len() == 1 => ("The rank waits for its own threads or for other jobs", String::new()),
            false => (
                "The ranks wait for each other in turn",
                "No rank stands out, so the cause is latency, or work that shifts from step to step. \
                 Synchronize less often, or compute while messages travel."
                    .into(),
            ),
        };
        return Some(finding("waiting", headline, format!("{lost} {cause}")));
    };
    let numbers: Vec<_> = culprits.iter().map(|rank| rank.rank).collect();
    let (who, holds) = subject(&numbers, ["holds", "hold"]);
    let host = Some(culprits[0].host)
        .filter(|&host| document.job.hosts.len() > 1 && culprits.iter().all(|rank| rank.host == host))
        .map_or(String::new(), |host| format!(" on {}", document.job.hosts[host]));
    let headline = capital(format!("{who}{host} {holds} up the job"));
    let mut detail = vec![lost];
    if is_traced {
        detail.push(capital(format!(
            "{who} {} {} of the waiting.",
            subject(&numbers, ["causes", "cause"]).1,
            percent(caused, time.waiting)
        )));
    }
    let compare =
        |part: fn(&Rank) -> f64| (median(culprits.iter().map(|rank| part(rank))), median(ranks.iter().map(part)));
    let (computing, in_calls) = (compare(|rank| rank.time.computing), compare(|rank| rank.time.communicating));
    let (forms, (own, usual)) = match computing.0 - computing.1 >= in_calls.0 - in_calls.1 {
        true => (["computes", "compute"], computing),
        false => (["is busy in MPI", "are busy in MPI"], in_calls),
    };
    let does = subject(&numbers, forms).1;
    let who = if is_traced { subject(&numbers, ["It", "They"]).1.into() } else { capital(who) };
    detail.push(format!("{who} {does} for {}, and the median rank for {}.", duration(own), duration(usual)));
    let run = ranks.iter().map(|rank| rank.time.total()).fold(0.0, f64::max);
    detail.push(format!("Even work would save up to {}, or {} of the run.", duration(excess), percent(excess, run)));
    Some(Finding { ranks: numbers, ..finding("straggler", headline, detail.join(" ")) })
}

fn communicating(document: &Document) -> Option<Finding> {
    let Document { time, sizes, files, job, .. } = document;
    let is_notable = time.communicating > NOTABLE * time.total();
    let (call, share) = costliest(document, |call| call.seconds - call.waiting).filter(|_| is_notable)?;
    let cost = percent(time.communicating, time.total());
    let place = format!("{} has {share} of that.", call.name);
    if call.name.starts_with("MPI_File_") {
        let moved = |tally: Tally| format!("{} in {} calls", size(tally.bytes), tally.count);
        let detail = format!("{place} The ranks wrote {} and read {}.", moved(files.writes), moved(files.reads));
        return Some(finding("files", format!("Files and messages take {cost} of the time"), detail));
    }
    let buckets = || [&sizes.messages, &sizes.one_sided, &sizes.collectives].into_iter().flatten();
    let all: Tally = buckets().map(|bucket| bucket.tally).sum();
    let small: Tally = buckets().filter(|bucket| bucket.least < SMALL).map(|bucket| bucket.tally).sum();
    // A transfer costs about as much as moving another `SMALL` bytes.
    if small.count.saturating_mul(SMALL) > all.bytes {
        let share = percent(small.count as f64, all.count as f64);
        let detail = format!(
            "{place} {share} of all transfers are under 1 KiB, so their number sets the cost. Join them where you can."
        );
        return Some(finding("latency", format!("Many small transfers take {cost} of the time"), detail));
    }
    if all.count == 0 {
        return Some(finding("calls", format!("MPI calls take {cost} of the time"), place));
    }
    let mut detail = format!("{place} The ranks move {} in all.", size(all.bytes));
    if job.messages_between_hosts.bytes > 0 {
        let share = percent(job.messages_between_hosts.bytes as f64, job.messages.bytes as f64);
        detail += &format!(" Of the messages' bytes, {share} leave their host; another --map-by may lower that.");
    }
    Some(finding("bandwidth", format!("Moving data takes {cost} of the time"), detail))
}

fn computing(Document { time, .. }: &Document) -> Finding {
    let share = |part| percent(part, time.total());
    finding(
        "computing",
        format!("The ranks compute for {} of their time", share(time.computing)),
        format!(
            "Communicating takes {} and waiting {}, so there is more to gain in the program's own code than in MPI.",
            share(time.communicating),
            share(time.waiting)
        ),
    )
}

fn hub(Document { ranks, job, .. }: &Document) -> Option<Finding> {
    let hub = ranks.iter().max_by_key(|rank| rank.received.bytes)?;
    let (own, all) = (hub.received.bytes as f64, job.messages.bytes as f64);
    let times = own * job.ranks as f64 / all;
    (times > 4.0 && hub.received.bytes > 1 << 20).then(|| Finding {
        ranks: vec![hub.rank],
        ..finding(
            "hub",
            format!("Rank {} receives {} of all message bytes", hub.rank, percent(own, all)),
            format!("That is {}, or {times:.0} times the mean.", size(hub.received.bytes)),
        )
    })
}

fn crowding(document: &Document) -> Option<Finding> {
    let detail = "The times include what ranks spend waiting for a CPU. The counts are exact all the same.";
    document.job.crowded.then(|| finding("crowded", "There are more ranks than CPUs", detail))
}

fn gaps(Document { ranks, job, .. }: &Document) -> Option<Finding> {
    let is_missing = |number: &u32| ranks.binary_search_by_key(number, |rank| rank.rank).is_err();
    let missing: Vec<_> = (0..job.ranks as u32).filter(is_missing).collect();
    if missing.is_empty() {
        let detail = "A rank has used more peers or communicators than it has room to count.";
        return job.partial.then(|| finding("partial", "Some traffic is left out", detail));
    }
    let (who, has) = subject(&missing, ["has", "have"]);
    let detail = "A rank has none if it never starts MPI, or if its host is lost.";
    Some(Finding { ranks: missing, ..finding("missing", capital(format!("{who} {has} no figures")), detail) })
}
