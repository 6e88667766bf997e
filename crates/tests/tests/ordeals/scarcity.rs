//! Under a low limit, a job works or says which limit to raise. It never hangs, and never gives a wrong result.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use volley_tests::{build, compile, finish, on_private_network, prefix, printed, scratch, short_or_long};

const TRANSPORTS: [&str; 2] = ["sm", "tcp"];

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = scratch("scarcity");
    _ = ["brief", "flood"].map(|name| compile(prefix(), &format!("fixtures/soak/{name}.c"), &folder));
    build("cc", &["fixtures/soak/refuse.c"], folder.join("refuse"));
    folder
});

/// Runs a script in an empty folder and a network of its own, with Volley and the programs in `PATH`. Gives what it
/// printed, as an error if it failed.
fn run(transport: &str, script: &str) -> Result<String, String> {
    let path = format!("{}/bin:{}:{}", prefix().display(), PROGRAMS.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-ec", script]).env("PATH", path).env("MPIEXEC_TIMEOUT", "120").env_remove("LD_LIBRARY_PATH");
    shell.env("VOLLEY_TRANSPORTS", format!("{transport},self")).env("PREFIX", prefix()).env("PROGRAMS", &*PROGRAMS);
    let output = finish(&mut on_private_network(shell.current_dir(scratch(std::thread::current().name().unwrap()))));
    let text = format!("{transport}: {script}\n{}", printed(&output));
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[track_caller]
fn works(transport: &str, script: &str) {
    run(transport, script).unwrap_or_else(|text| panic!("{text}"));
}

/// Whether the job worked. If not, its one message must have `cure`.
#[track_caller]
fn works_or_says(transport: &str, script: &str, cure: &[&str]) -> bool {
    let Err(text) = run(transport, script) else { return true };
    let messages: Vec<_> = text.split("volley: ").skip(1).collect();
    assert!(matches!(messages[..], [only] if cure.iter().any(|words| only.contains(words))), "{text}");
    false
}

/// Tries `script` with each of the rising `limits` in `$L`. The first must be too low, and the last enough.
#[track_caller]
fn sweep(transport: &str, script: &str, limits: impl IntoIterator<Item = u32>, cure: &[&str]) {
    let tried = |limit| (limit, works_or_says(transport, &format!("L={limit}; {script}"), cure));
    let outcomes: Vec<_> = limits.into_iter().map(tried).collect();
    assert!(matches!(outcomes[..], [(_, false), .., (_, true)]), "{script}: {outcomes:?}");
    let enough = outcomes.iter().rev().take_while(|(_, has_worked)| *has_worked).last().unwrap().0;
    println!("{transport}: {} limits, works from L={enough}: {}", outcomes.len(), script.lines().last().unwrap());
}

fn is_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        eprintln!("skipped: it needs root");
    }
    is_root
}

#[test]
fn few_descriptors_for_the_ranks() {
    for transport in TRANSPORTS {
        let job = "VOLLEY_TCP_TIMEOUT=4 mpirun -n 3 prlimit --nofile=$L brief 3";
        let limits = short_or_long(vec![4, 6, 8, 10, 12, 24], (4..=24).collect());
        sweep(transport, job, limits, &["ulimit -n"]);
    }
}

#[test]
fn few_descriptors_for_mpirun() {
    let limits = (4..=80).step_by(short_or_long(4, 1));
    sweep("sm", "ulimit -n $L; mpirun -n 3 brief 1", limits, &["ulimit -n", "ulimit -Hn"]);
}

#[test]
fn little_address_space() {
    for transport in TRANSPORTS {
        let limits = (30_000..=130_000).step_by(short_or_long(10_000, 250)).chain([500_000]);
        sweep(transport, "ulimit -v $L; mpirun -n 3 brief 3", limits, &["ulimit -v"]);
    }
}

#[test]
fn a_limit_on_the_size_of_files() {
    sweep("sm", "ulimit -f $L; mpirun -n 3 brief 3", [1, 10_000, 100_000], &["ulimit -f"]);
}

/// Starts a command as a user who has no name, no home, no other process and nowhere to write but its own folder.
fn as_stranger(user: u32, command: &str) -> String {
    format!(
        r#"chmod 777 .; exec unshare --mount bash -ec 'exec 3< "$PREFIX" 4< "$PROGRAMS" 5< .
        mount -t tmpfs -o mode=755 none /mnt
        for i in 3 4 5; do mkdir /mnt/$i; mount --no-canonicalize --bind /proc/self/fd/$i /mnt/$i; done
        exec 3<&- 4<&- 5<&-; cd /mnt/5
        for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o ro none $folder; done
        export PATH=/mnt/3/bin:/mnt/4:/usr/bin LD_LIBRARY_PATH=/mnt/3/lib HOME=/nowhere
        setpriv --reuid {user} --regid {user} --clear-groups --inh-caps -all {command}'"#
    )
}

#[test]
fn an_unprivileged_user_with_a_read_only_tmp() {
    if is_root() {
        TRANSPORTS.into_iter().for_each(|transport| works(transport, &as_stranger(54321, "mpirun -n 3 brief 10")));
    }
}

#[test]
fn few_processes() {
    if is_root() {
        let job = as_stranger(54322, "prlimit --nproc='$L' mpirun -n 3 brief 1");
        sweep("sm", &job, 1..=10, &["ulimit -u"]);
    }
}

/// A new memory cgroup below this process's own, and the file of its limit. Version 2 must have delegated it.
fn memory_cgroup() -> Option<(PathBuf, &'static str)> {
    let own = fs::read_to_string("/proc/self/cgroup").ok()?;
    let place = |start| own.lines().find_map(|line| line.split_once(':')?.1.strip_prefix(start));
    let (root, place, limit) = match place("memory:/") {
        Some(place) => ("/sys/fs/cgroup/memory", place, "memory.limit_in_bytes"),
        None => ("/sys/fs/cgroup", place(":/")?, "memory.max"),
    };
    let group = Path::new(root).join(place).join(format!("volley-test-{}", std::process::id()));
    fs::create_dir(&group).ok()?;
    if !group.join(limit).exists() {
        return fs::remove_dir(group).ok().and(None);
    }
    Some((group, limit))
}

#[test]
fn little_memory_in_the_cgroup() {
    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|text| text.lines().count() > 1);
    let Some((group, limit)) = (!has_swap).then(memory_cgroup).flatten() else {
        return eprintln!("skipped: it needs a memory cgroup, and no swap");
    };
    let job = format!(
        "cd '{}'; echo ${{L}}M > {limit}; echo $$ > cgroup.procs; cd - > /dev/null
        exec mpirun -n 3 brief 10",
        group.display()
    );
    let limits = (8..=48).step_by(short_or_long(10, 1)).chain([128]);
    let outcome = std::panic::catch_unwind(|| sweep("sm", &job, limits, &["memory.max"]));
    fs::remove_dir(group).unwrap();
    outcome.unwrap();
}

#[test]
fn refused_system_calls() {
    for calls in ["process_vm_readv", "process_vm_writev", "membarrier,mbind"] {
        works("sm", &format!("refuse {calls} mpirun -n 3 brief 10"));
        works("sm", &format!("mpirun -n 2 brief 10 : -n 1 refuse {calls} brief 10"));
    }
    // Only a node's first rank must make shared memory.
    works("sm", "mpirun -n 2 brief 10 : -n 1 refuse memfd_create brief 10");
    assert!(!works_or_says("sm", "refuse memfd_create mpirun -n 3 brief 1", &["allow memfd_create"]));
}

#[test]
fn ranks_in_separate_pid_namespaces() {
    // Without address randomization, a rank's pid and its addresses are those of its peers.
    let apart = "unshare --map-current-user --pid --fork setarch -R";
    TRANSPORTS.into_iter().for_each(|transport| works(transport, &format!("mpirun -n 3 {apart} brief 10")));
}

#[test]
fn a_flooded_receiver_stays_within_its_bound() {
    // What a connection holds is part of the bound, so it must not depend on the machine.
    let buffers = "for name in rmem wmem; do echo 4096 65536 262144 > /proc/sys/net/ipv4/tcp_$name; done";
    for transport in TRANSPORTS {
        for (mebibytes, bytes) in [(2, 16), (16, 1000), (32, 60_000), (32, 200_000), (64, 4_000_000)] {
            let job = format!("{buffers}; VOLLEY_UNEXPECTED_LIMIT=8M mpirun -n 3 flood {mebibytes} {bytes}");
            let text = run(transport, &job).unwrap_or_else(|text| panic!("{text}"));
            println!("{transport}, {bytes} bytes: {}", text.lines().find(|line| line.starts_with("rank 0")).unwrap());
        }
    }
}
