//! Programs that check their own results, and that their memory, descriptors and mappings stay flat.

use std::io::{BufRead, BufReader, read_to_string};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use volley_tests::{compile, mpirun, on_private_network, prefix, scratch, short_or_long, succeed};

fn job(program: &str, transport: &str, ranks: usize, arguments: &[&str]) -> Command {
    let folder = scratch(&format!("{program}-{transport}-{}", arguments.join("-")));
    let program = compile(prefix(), &format!("fixtures/soak/{program}.c"), &folder);
    let mut job = mpirun(prefix(), &ranks.to_string(), &program);
    // Even with shared memory, other jobs are reached by TCP.
    on_private_network(job.args(arguments).env("VOLLEY_TRANSPORTS", if transport == "tcp" { "tcp,self" } else { "" }))
}

/// Ranks are stopped and continued at random, several at a time.
fn mix_traffic(transport: &str, ranks: usize) {
    let mut command = job("mixed", transport, ranks, &short_or_long(["50", "0"], ["0", "1800"]));
    let mut job = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(job.stdout.take().unwrap());
    let open = |line: String| pidfd_open(Pid::from_raw(line.parse().unwrap()).unwrap(), PidfdFlags::empty()).unwrap();
    let processes: Vec<_> = (&mut output).lines().take(ranks).map(|line| open(line.unwrap())).collect();
    let (mut random, mut stops) = (fastrand::Rng::with_seed(ranks as u64), 0);
    while job.try_wait().unwrap().is_none() {
        let chosen: Vec<_> = processes.iter().filter(|_| random.u8(..3) == 0).collect();
        // A few stops are long enough for `mpirun` to look for a deadlock.
        let longest = if stops % 256 == 255 { 22 } else { 14 };
        for (signal, longest) in [(Signal::STOP, longest), (Signal::CONT, 16)] {
            // It fails once the rank has ended.
            chosen.iter().for_each(|process| _ = pidfd_send_signal(process, signal));
            sleep(Duration::from_micros(1 << random.u32(longest - 8..=longest)));
        }
        stops += 1;
    }
    println!("{transport}: {stops} stops, {}", read_to_string(output).unwrap());
    assert!(job.wait().unwrap().success());
}

#[test]
fn mixed_traffic_in_shared_memory_outlasts_stops() {
    mix_traffic("sm", 7);
}

#[test]
fn mixed_traffic_over_tcp_outlasts_stops() {
    mix_traffic("tcp", 4);
}

#[test]
fn a_pair_passes_more_messages_than_32_bits_can_count() {
    let count = short_or_long(1 << 20, (1u64 << 32) + (1 << 28));
    print!("{}", succeed(job("stream", "sm", 2, &[&count.to_string()]).env("VOLLEY_UNEXPECTED_LIMIT", "1M")));
}

#[test]
fn objects_that_are_freed_leave_nothing() {
    for (transport, count) in [("sm", short_or_long("3000", "1000000")), ("tcp", short_or_long("1000", "100000"))] {
        print!("{transport}:\n{}", succeed(&mut job("cycles", transport, 2, &[count])));
    }
}
