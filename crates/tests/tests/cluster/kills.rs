//! One process of a job is killed at a random moment. The job must name the right cause, and leave nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread::sleep;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use volley_tests::{short_or_long, target};

use super::*;

const RANKS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Rank(usize),
    /// The two processes of `mpirun` on the head, or of the agent on another host.
    Front(&'static str),
    Supervisor(&'static str),
}

fn is_on(host: &str, process: &Process) -> bool {
    let inode = |path| fs::metadata(path).map(|file| file.ino()).ok();
    inode(format!("/proc/{}/ns/uts", process.pid)) == inode(format!("/run/utsns/{host}"))
}

impl Victim {
    fn find(self) -> Option<i32> {
        let all: Vec<_> = live_processes().collect();
        let has_parent = |process: &Process, test: fn(&str) -> bool| {
            all.iter().any(|parent| parent.pid == process.parent && test(&parent.name))
        };
        let is_front = |name: &str| matches!(name, "mpirun" | "volley");
        let is_victim = |process: &&Process| match self {
            Self::Rank(rank) if process.name == "brief" => fs::read_to_string(format!("/proc/{}/environ", process.pid))
                .is_ok_and(|text| text.contains(&format!("\0PMI_RANK={rank}\0"))),
            Self::Rank(_) => false,
            Self::Front(host) => {
                let is_below_volley = has_parent(process, |name| name == "mpirun" || name.starts_with("volley"));
                is_front(&process.name) && !is_below_volley && is_on(host, process)
            }
            Self::Supervisor(host) => has_parent(process, is_front) && is_on(host, process),
        };
        all.iter().find(is_victim).map(|process| process.pid)
    }

    /// Whether the job has ended as it should after `signal` to this victim.
    fn explains(self, pid: i32, signal: Signal, outcome: &Outcome) -> bool {
        let (number, status) = (signal.as_raw(), outcome.status);
        let messages: Vec<_> = outcome.stderr.lines().filter(|line| line.starts_with("volley: ")).collect();
        let says = |words: &[&str]| matches!(messages[..], [only] if words.iter().all(|word| only.contains(word)));
        match self {
            // It was too late to matter.
            _ if status == 0 => outcome.stdout.matches("done").count() == RANKS && outcome.stderr.is_empty(),
            Self::Rank(rank) => {
                let cause = format!("pid {pid}) was killed by signal {number} ");
                status == 128 + number && says(&[&format!("rank {rank} of {RANKS}"), &cause])
            }
            Self::Supervisor("head") if signal == Signal::KILL => status == 137 && says(&["supervisor", "SIGKILL"]),
            Self::Front("head") | Self::Supervisor("head") => status == 128 + number && messages.is_empty(),
            Self::Front(host) | Self::Supervisor(host) => says(&[&format!("host '{host}'")]),
        }
    }
}

/// Files and shared memory, but for the data that the program itself writes.
fn things() -> Vec<String> {
    let folders = [target().join("scratch/cluster"), "/dev/shm".into(), "/run/cluster/home".into()];
    let files = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let is_data = |name: &String| name.strip_prefix("data.").is_some_and(|rest| rest.parse::<u32>().is_ok());
    names.filter(|name| !is_data(name)).chain([fs::read_to_string("/proc/sysvipc/shm").unwrap()]).collect()
}

/// Signals the victim after `delay`, or as soon as it exists. Gives its pid and the time, unless the job ended first.
fn strike(victim: Victim, signal: Signal, delay: Duration, has_ended: &dyn Fn() -> bool) -> Option<(i32, Instant)> {
    sleep(delay);
    let pid = std::iter::from_fn(|| (!has_ended()).then(|| victim.find())).flatten().next()?;
    pidfd_send_signal(pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?, signal).ok()?;
    Some((pid, Instant::now()))
}

fn kill_at_random(name: &str, hosts: &str, launchers: &[&'static str]) {
    let program = compile(prefix(), "fixtures/soak/brief.c", &scratch(name));
    let script = format!("TMPDIR=$PWD mpirun -H {hosts} {} 2; exit $?", program.display());
    let (mut lifetime, mut before) = (Duration::ZERO, Vec::new());
    let unharmed = run_beside(&script, |has_ended| {
        let start = Instant::now();
        while !has_ended() {
            sleep(Duration::from_millis(1));
        }
        (lifetime, before) = (start.elapsed(), things());
    });
    assert!(unharmed.status == 0 && !before.iter().any(|name| name.contains("volley")), "{unharmed:?} {before:?}");

    let (mut random, mut delays, mut late) = (fastrand::Rng::with_seed(launchers.len() as u64), Vec::new(), 0);
    while delays.len() < short_or_long(12, 500) {
        let (host, delay) = (random.choice(launchers).unwrap(), lifetime.mul_f64(random.f64()));
        let rank = Victim::Rank(random.usize(..RANKS));
        let victim = random.choice([rank, rank, Victim::Front(host), Victim::Supervisor(host)]).unwrap();
        let signal = random.choice([Signal::KILL, Signal::KILL, Signal::TERM]).unwrap();
        let (mut struck, mut left) = (None, Vec::new());
        let outcome = run_beside(&script, |has_ended| {
            struck = strike(victim, signal, delay, has_ended);
            while (!has_ended() || leftover().is_some()) && struck.is_some_and(|(_, time)| time.elapsed() < PATIENCE) {
                sleep(Duration::from_millis(2));
            }
            delays.extend(struck.map(|(_, time)| (time.elapsed(), format!("{signal:?} to {victim:?}"))));
            left = things();
        });
        let Some((pid, _)) = struck else {
            assert_eq!(outcome.status, 0, "{outcome:?}");
            lifetime = lifetime.mul_f64(0.9);
            continue;
        };
        // About every tenth moment then lies past the job's end, however the machine's load changes.
        lifetime = lifetime.mul_f64(1.01);
        let what = format!("{signal:?} to {victim:?} (pid {pid}) after {delay:?} of {lifetime:?}");
        assert!(victim.explains(pid, signal, &outcome), "{what}: {outcome:#?}");
        assert_eq!(left, before, "{what}");
        late += usize::from(outcome.stdout.contains("done"));
    }
    delays.sort_unstable();
    let (count, (median, _), longest) = (delays.len(), &delays[delays.len() / 2], delays.last().unwrap());
    println!("{count} kills, {late} with a rank finalized; all gone after {median:?} (median), at most {longest:?}");
}

#[test]
#[ignore = "needs the cluster"]
fn a_job_on_one_host_may_be_killed_at_any_moment() {
    kill_at_random("kills-local", "localhost:4", &["head"]);
}

#[test]
#[ignore = "needs the cluster"]
fn a_job_on_three_hosts_may_be_killed_at_any_moment() {
    kill_at_random("kills-spread", "localhost,n1:2,n2", &["head", "n1", "n2"]);
}
