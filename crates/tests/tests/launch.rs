//! How real MPI programs start and stop. `mpirun`'s options are tested in its own crate, with shell commands.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use volley_tests::{compile, finish, prefix, scratch};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(prefix(), "fixtures/launched.c", &scratch("launched")));

/// Runs a shell script in which `$P` is the program. Gives its status, output and errors.
fn run(script: &str) -> (i32, String, String) {
    let path = format!("{}/bin:{}", prefix().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).env("PATH", path).env("P", &*PROGRAM).env_remove("LD_LIBRARY_PATH");
    let output = finish(shell.env("MPIEXEC_TIMEOUT", "120"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap_or(-1), text(output.stdout), text(output.stderr))
}

#[track_caller]
fn prints(script: &str, expected: &str) {
    assert_eq!(run(script), (0, expected.into(), String::new()));
}

/// Checks for that status and for one message with all of `words`, and gives the output.
#[track_caller]
fn fails(script: &str, expected: i32, words: &[&str]) -> String {
    let (status, output, errors) = run(script);
    let is_one_message = errors.matches("volley: ").count() == 1 && words.iter().all(|word| errors.contains(word));
    assert!(status == expected && is_one_message, "{script}: status {status}\n{errors}");
    output
}

fn machine_can(probe: &str) -> bool {
    let can = run(probe).0 == 0;
    if !can {
        eprintln!("skipped: `{probe}` fails on this machine");
    }
    can
}

#[test]
fn a_program_runs_alone_or_on_256_ranks() {
    prints(r#""$P""#, "ring of 1\n");
    prints(r#"ulimit -Sn 1024; mpirun -n 256 "$P""#, "ring of 256\n");
    prints(r#"mpirun -n 1 "$P" : -n 2 "$P" other"#, "ring of 3\n");
}

#[test]
fn a_bare_container_is_enough() {
    let container = "unshare --map-root-user --mount --uts --net sh -ec 'mount -t tmpfs -o ro,size=4k none /dev/shm
        hostname nowhere.invalid";
    if machine_can(&format!("{container}'")) {
        prints(&format!(r#"{container}; mpirun -n 3 --host nowhere.invalid "$P"'"#), "ring of 3\n");
        let no_shm = "touch /mnt/null; mount --bind /dev/null /mnt/null; mount --rbind /mnt /dev";
        prints(&format!(r#"{container}; mount -t tmpfs none /mnt; {no_shm}; mpirun -n 3 "$P"'"#), "ring of 3\n");
    }
}

#[test]
fn a_foreign_launcher_is_named_once() {
    let script =
        r#"for rank in 0 1 2; do PMI_SIZE=3 PMI_RANK=$rank "$P" & done; wait $!; status=$?; wait; exit $status"#;
    assert_eq!(fails(script, 1, &["Hydra", "Volley's mpirun"]), "");
}

#[test]
fn a_failing_rank_ends_the_job_and_no_output_is_lost() {
    for (how, status, words) in [
        ("crash", 139, "SIGSEGV"),
        ("abort 42", 42, "MPI_Abort"),
        ("abort 256", 1, "MPI_Abort"),
        ("exit 5", 5, "status 5 without calling MPI_Finalize"),
        ("exit 0", 1, "status 0 without calling MPI_Finalize"),
    ] {
        let words = [&format!("rank 2 of 3 ({}, ", run("uname -n").1.trim()), words];
        assert_eq!(fails(&format!(r#"mpirun -n 3 "$P" {how}"#), status, &words), "before\n".repeat(3));
    }
    fails(r#"mpirun -n 8 "$P" all-abort 7"#, 7, &["MPI_Abort"]);
    assert_eq!(fails(r#""$P" abort 42"#, 42, &["MPI_Abort"]), "before\n");
}

#[test]
fn a_rank_that_never_starts_mpi_does_not_hang_the_others() {
    fails(r#"mpirun -n 2 "$P" : -n 1 true"#, 1, &["rank 2 of 3", "without calling MPI_Init"]);
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    assert_eq!(fails(r#"mpirun -n 3 "$P" late-failure"#, 3, &["rank 1 of 3"]), "finished\n");
}

#[test]
fn a_script_may_run_programs_in_turn_but_cannot_hide_a_failure() {
    prints(r#"mpirun -n 3 sh -c '"$P" && "$P"'"#, "ring of 3\nring of 3\n");
    for afterwards in ["true", "sleep 600", r#""$P""#] {
        fails(&format!(r#"mpirun -n 2 sh -c '"$P" exit 0; {afterwards}'"#), 1, &["rank 1 of 2", "MPI_Finalize"]);
    }
}

#[test]
fn a_rank_may_fork_and_run_other_mpi_programs() {
    prints(r#"mpirun -n 2 "$P" children"#, "ring of 1\nring of 1\n");
}

#[test]
fn no_rank_outlives_mpirun() {
    for signal in ["INT", "KILL"] {
        // The pipe ends when the last of mpirun's processes does.
        let script = format!(
            r#"(echo $BASHPID; exec mpirun -n 2 "$P" hang) | {{
                read mpirun; read a; read b; kill -{signal} $mpirun; cat; test -n "$b" -a ! -e /proc/$a -a ! -e /proc/$b
            }}"#
        );
        prints(&script, "");
    }
}

#[test]
fn input_and_output_of_any_size_arrive_whole() {
    prints(
        r#"head -c 100000000 /dev/zero | mpirun -n 2 "$P" count-input | sort"#,
        "rank 0 read 100000000\nrank 1 read 0\n",
    );
    let tally = r#"sort | uniq -c | awk '{ print $1, length($2) }'"#;
    prints(&format!(r#"mpirun -n 4 "$P" chatter 200 | {tally}"#), &"200 10000\n".repeat(4));
    prints(r#"mpirun -n 2 "$P" chatter -1 | head -1 | wc -c; echo ${PIPESTATUS[0]}"#, "10001\n141\n");
}

#[test]
fn a_local_job_opens_no_port_shows_no_secret_and_leaves_no_file() {
    // In these namespaces, whatever there is to see is the job's.
    let alone = "unshare --map-root-user --mount-proc --pid --fork --net bash -ec";
    if machine_can(&format!("{alone} 'mount -t tmpfs none /dev/shm'")) {
        let script = r#"mount -t tmpfs none /dev/shm; export TMPDIR=/dev/shm HOME=/dev/shm; cd
            (echo $BASHPID; exec mpirun -n 2 "$P" hang) | {
                read mpirun; read a; read b
                secret=$(grep -zoP "VOLLEY_JOB_TICKET=.*:\K\w{64}" /proc/$a/environ | tr -d "\0")
                lines=$(cat /proc/[0-9]*/cmdline 2>&1 | tr -d "\0")
                [[ $secret && $lines = *hang* && $lines != *$secret* ]] && echo hidden
                grep -hs : /proc/net/{tcp,udp}{,6} || echo closed
                kill -KILL $mpirun; cat; ls -A
            }"#;
        prints(&format!("{alone} '{script}'"), "hidden\nclosed\n");
    }
}
