//! Runs random MPI programs on the engine, holds them against a serial model, and shrinks one that fails.
//!
//! This process only starts workers, so it outlives whatever a fault does to them.

mod generate;
mod model;
mod program;
mod run;
mod shrink;
mod worker;

use std::env;
use std::ops::Range;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use volley_tests::{finish, mpirun, on_private_network, prefix, printed};

use generate::PROGRAMS_IN_A_JOB;
use program::{Machine, Setup};
use worker::{ANNOUNCEMENT, Order};

const USAGE: &str = "usage:
  volley-random                    100,000 programs on sim, and 340 on each real network
  volley-random NETWORK SEED       one program
  volley-random NETWORK FIRST..END those from the seed FIRST to just before END
A NETWORK is sim, shm, tcp, ofi-tcp, ofi-shm, ucx-tcp or ucx-shm.";

/// Each with the variables that choose it.
const REAL_NETWORKS: [(&str, &[(&str, &str)]); 6] = [
    ("shm", &[]),
    ("tcp", &[("VOLLEY_TRANSPORTS", "tcp,self")]),
    ("ofi-tcp", &[("VOLLEY_TRANSPORTS", "ofi,self"), ("FI_PROVIDER", "tcp")]),
    ("ofi-shm", &[("VOLLEY_TRANSPORTS", "ofi,self"), ("FI_PROVIDER", "shm")]),
    ("ucx-tcp", &[("VOLLEY_TRANSPORTS", "ucx,self"), ("UCX_TLS", "tcp")]),
    ("ucx-shm", &[("VOLLEY_TRANSPORTS", "ucx,self"), ("UCX_TLS", "sm")]),
];

const TIME_TO_SHRINK: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let passed = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => Some(
            passes("sim", 0..100_000)
                && REAL_NETWORKS.iter().zip(0..).all(|(it, at)| passes(it.0, 340 * at..340 * (at + 1))),
        ),
        ["--work", ref words @ ..] => Order::from_words(words).inspect(Order::carry_out).map(|_| true),
        [network, seeds] if network == "sim" || variables(network).is_some() => {
            parse(seeds).map(|seeds| passes(network, seeds))
        }
        _ => None,
    };
    match passed {
        Some(passed) => ExitCode::from(u8::from(!passed)),
        None => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn parse(seeds: &str) -> Option<Range<u64>> {
    match seeds.split_once("..") {
        Some((first, end)) => Some(first.parse().ok()?..end.parse().ok()?).filter(|seeds| !seeds.is_empty()),
        None => seeds.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?)),
    }
}

fn variables(network: &str) -> Option<&'static [(&'static str, &'static str)]> {
    REAL_NETWORKS.iter().find(|known| known.0 == network).map(|known| known.1)
}

fn passes(network: &str, seeds: Range<u64>) -> bool {
    let is_real = network != "sim";
    let (batch, mut first) = (if is_real { PROGRAMS_IN_A_JOB } else { 1000 }, seeds.start);
    while first < seeds.end {
        let end = (first - first % batch).saturating_add(batch).min(seeds.end);
        let order = Order { is_real, seeds: first..end, edits: Vec::new(), runs: 1, patience: 30 };
        if let Some(failure) = attempt(network, &order) {
            explain(network, &order, failure);
            return false;
        }
        first = end;
    }
    println!("{network}: {} programs passed", seeds.end - seeds.start);
    true
}

struct Failure {
    /// Of the last program that started.
    seed: u64,
    complaint: String,
}

fn attempt(network: &str, order: &Order) -> Option<Failure> {
    let worker = env::current_exe().expect("this program has a path");
    let Setup { ranks, eager_limit, unexpected_limit, machine } = order.program(order.seeds.start).setup;
    let mut command = match machine {
        Machine::Simulated { .. } => Command::new(worker),
        Machine::Real { sleeps_at_once, single_copy, direct_windows, rdma_windows } => {
            let mut job = mpirun(prefix(), &ranks.to_string(), &worker);
            job.envs(variables(network).unwrap_or_default().iter().copied())
                .env("VOLLEY_EAGER_LIMIT", eager_limit.to_string())
                .env("VOLLEY_UNEXPECTED_LIMIT", unexpected_limit.to_string())
                .env("VOLLEY_SINGLE_COPY", single_copy.to_string())
                .env("VOLLEY_DIRECT_WINDOWS", direct_windows.to_string())
                .env("VOLLEY_RDMA_WINDOWS", rdma_windows.to_string())
                .envs(sleeps_at_once.then_some(("VOLLEY_SPIN_MICROS", "0")));
            on_private_network(&job)
        }
    };
    // Memory that is freed or not yet written then holds nonsense, and not by chance the right data.
    command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=77");
    let output = finish(command.arg("--work").args(order.to_words()));
    let text = printed(&output);
    let seed = text.lines().rev().find_map(|line| line.strip_prefix(ANNOUNCEMENT)?.parse().ok());
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with(ANNOUNCEMENT)).collect();
    let complaint = format!("{}\n({})", lines.join("\n"), output.status);
    (!output.status.success()).then(|| Failure { seed: seed.unwrap_or(order.seeds.start), complaint })
}

fn explain(network: &str, order: &Order, Failure { seed, mut complaint }: Failure) {
    println!("{network}: the program of seed {seed} fails:\n{complaint}\n");
    // An edit changes the timing, so a race needs several runs to show again.
    let alone =
        |edits: &[usize]| Order { seeds: seed..seed + 1, edits: edits.to_vec(), runs: 20, patience: 3, ..*order };
    let again = format!("cargo run -p volley-random -- {network}");
    if attempt(network, &alone(&[])).is_none() {
        return println!(
            "It passes on its own. Try `{again} {}..{}`.\n{}",
            order.seeds.start,
            seed + 1,
            order.program(seed)
        );
    }
    let deadline = Instant::now() + TIME_TO_SHRINK;
    let edits = shrink::shrink(order.program(seed), |edits| {
        let failure = (Instant::now() < deadline).then(|| attempt(network, &alone(edits))).flatten();
        failure.map(|failure| complaint = failure.complaint).is_some()
    });
    println!(
        "It shrinks to:\n{}\nwhich fails with:\n{complaint}\n\nTo see this again: {again} {seed}",
        alone(&edits).program(seed)
    );
}
