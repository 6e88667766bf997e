//! Jobs on several hosts, under a real sshd and a real Slurm. These run inside `cargo xtask cluster 64`, as
//! `cargo xtask test` arranges, and one at a time, so that whatever is left running is the last job's.

mod faults;
mod hangs;
mod kills;
mod network;
mod openshmem;
mod others;
mod ssh;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use volley_tests::{compile, finish, prefix, scratch};

/// Only ends a wait that would never end.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs a script on the cluster's head, in an empty folder, with Volley in `PATH` and the test program as `$P`.
/// Returns when nothing of it is left on any host.
fn run(script: &str) -> Outcome {
    run_beside(script, |_| ())
}

/// The same, and calls `meddle` meanwhile with a test of whether the script has ended.
fn run_beside(script: &str, meddle: impl FnOnce(&dyn Fn() -> bool)) -> Outcome {
    static TURN: Mutex<()> = Mutex::new(());
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| compile(prefix(), "fixtures/spread.c", &scratch("cluster-program")));
    assert!(Path::new("/run/cluster").exists(), "run this test inside `cargo xtask cluster 64`");
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut shell = Command::new("timeout");
    shell.args(["-k", "1", &PATIENCE.as_secs().to_string(), "bash", "-c", script]).stdin(Stdio::null()).env_clear();
    shell.env("PATH", format!("{}/bin:/usr/sbin:/usr/bin", prefix().display())).env("P", &*PROGRAM);
    let output = std::thread::scope(|scope| {
        let script = scope.spawn(|| finish(shell.current_dir(scratch("cluster"))));
        meddle(&|| script.is_finished());
        script.join().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
    let outcome = Outcome {
        status: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    };
    let start = Instant::now();
    while let Some(name) = leftover() {
        assert!(start.elapsed() < PATIENCE, "{name} is left of: {script}\n{outcome:?}");
        std::thread::sleep(Duration::from_millis(10));
    }
    outcome
}

struct Process {
    pid: i32,
    name: String,
    parent: i32,
}

/// Those of all hosts, which share one table of processes. None is from outside the cluster.
fn live_processes() -> impl Iterator<Item = Process> {
    std::fs::read_dir("/proc").unwrap().filter_map(|entry| {
        let stat = std::fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
        let (pid, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let parent = rest.split(' ').nth(1).filter(|_| !rest.starts_with('Z'))?;
        Some(Process { pid: pid.parse().ok()?, name: name.into(), parent: parent.parse().ok()? })
    })
}

/// The name of a live process that belongs to a job.
fn leftover() -> Option<String> {
    let names = "mpirun oshrun volley volley-job ssh srun spread stuck patient traffic brief sleep yes";
    live_processes().map(|process| process.name).find(|name| names.split(' ').any(|known| known == name))
}

/// The sorted lines of a script that must succeed without a word on standard error, joined by commas.
#[track_caller]
fn lines(script: &str) -> String {
    let outcome = run(script);
    assert!(outcome.status == 0 && outcome.stderr.is_empty(), "{script}\n{outcome:?}");
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines.join(",")
}

/// Checks for that status and for one message with all of `words`. Gives the standard output.
#[track_caller]
fn fails(script: &str, status: i32, words: &[&str]) -> String {
    let outcome = run(script);
    let says = outcome.stderr.lines().filter(|line| line.starts_with("volley: ")).count() == 1
        && words.iter().all(|word| outcome.stderr.contains(word));
    assert!(outcome.status == status && says, "{script}\n{outcome:?}");
    outcome.stdout
}
