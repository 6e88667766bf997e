//! Each fault ends the job with one message that names the host. `run` checks that nothing is left.

use super::*;

/// Starts `launcher` in the background with ranks on n1, n2 and n3 that resist, and waits until they run. The pid of
/// each host's supervisor is in the file of the host's name.
fn started(launcher: &str) -> String {
    let rank = r#"sh -c 'trap "" TERM HUP; setsid sleep 600 & echo $PPID > $(hostname); echo > up; wait'"#;
    format!("mkfifo up; exec 3<> up; {launcher} {rank} & for i in 1 2 3; do read <&3; done")
}

const CHAIN: &str = "mpirun --mca login_fanout 1 -H n1,n2,n3";

/// Applies an nftables rule to all that reaches a host, until the script ends.
pub fn filter(host: &str, rule: &str) -> String {
    let table = format!("table inet f {{ chain c {{ type filter hook input priority 0; {rule}; }}; }}");
    format!("on {host} nft '{table}'; trap 'on {host} nft flush ruleset' EXIT")
}

#[test]
#[ignore = "needs the cluster"]
fn a_host_that_cannot_be_used_is_named_before_any_rank_starts() {
    let old = r#"printf '#!/bin/sh\nexec ssh $1 $2 $3 0.0.1' > old; chmod +x old"#;
    let hidden = "mkdir d; cp /bin/echo d; printf '#!/bin/sh\nexec ssh $1 unshare -m sh %s/hide $2 $3 $4' $PWD > login
        printf 'mount -t tmpfs none %s/d; exec \"$@\"' $PWD > hide; chmod +x login";
    for (script, status, words) in [
        (
            "mpirun -H localhost,n1,nobody@n2 echo".into(),
            1,
            &["host 'n2'", "Permission denied", "without a prompt"][..],
        ),
        ("mpirun -H n1,nowhere --mca login_fanout 1 echo".into(), 1, &["host 'nowhere' from 'n1'", "resolve"]),
        ("echo n2 port=1 > f; mpirun --hostfile f echo".into(), 1, &["host 'n2'", "Connection refused"]),
        (
            format!("{}; mpirun -H localhost,n2 --mca host_timeout 1 echo", filter("n2", "drop")),
            1,
            &["host 'n2'", "no answer in 1 s"],
        ),
        ("mpirun -H n2 --prefix /absent echo".into(), 1, &["host 'n2'", "/absent/bin/volley"]),
        (format!("{old}; mpirun -H n2 -launcher-exec ./old echo"), 1, &["host 'n2'", "mpirun is of 0.0.1"]),
        (
            format!("{hidden}; mpirun -H localhost,n2 -launcher-exec ./login d/echo"),
            183,
            &["host 'n2'", "no such file"],
        ),
    ] {
        assert_eq!(fails(&script, status, words), "");
    }
}

#[test]
#[ignore = "needs the cluster"]
fn a_rank_that_fails_on_another_host_is_named_after_its_output() {
    let job = "mpirun -H n1,localhost sleep 600 : -H n2 sh -c 'echo last words; kill -SEGV $$'";
    assert_eq!(fails(job, 139, &["rank 2 of 3 (n2, pid", "SIGSEGV"]), "last words\n");
    fails("mpirun -H n1:2,n2:2 $P abort", 42, &["rank 3 of 4"]);
    fails("mpirun -H n1:2,n2:2 $P crash", 137, &["rank 3 of 4 (n2", "SIGKILL"]);
}

#[test]
#[ignore = "needs the cluster"]
fn a_killed_agent_ends_the_job() {
    let front = "$(awk '{print $4}' /proc/$(cat n2)/stat)";
    for (victim, status) in
        [("-KILL $(cat n2)".into(), 1), (format!("-KILL {front}"), 1), (format!("-TERM {front}"), 143)]
    {
        fails(&format!("{}; kill {victim}; wait $!", started(CHAIN)), status, &["lost host 'n2'"]);
    }
    fails(
        &format!("{}; kill -KILL $(cat n2); wait $!", started("salloc -Q -w n[1-3] -n 3 mpirun")),
        1,
        &["lost host 'n2'"],
    );
}

#[test]
#[ignore = "needs the cluster"]
fn a_killed_mpirun_leaves_nothing() {
    assert_eq!(run(&format!("{}; kill -KILL $!; wait $!", started(CHAIN))).status, 137);
    let both = "kill -KILL $! $(cat /proc/$!/task/$!/children)";
    assert_eq!(run(&format!("{}; {both}; wait $!", started(CHAIN))).status, 137);
}

#[test]
#[ignore = "needs the cluster"]
fn a_cut_link_ends_the_job_on_both_sides() {
    let job = started("mpirun --mca host_timeout 4 --mca login_fanout 1 -H n1,n2,n3");
    // The link stays cut until the far side has ended by itself.
    let gone = "while [ -e /proc/$(cat n2) -o -e /proc/$(cat n3) ]; do sleep 0.1; done";
    let script =
        format!("{job}; {}; wait $!; status=$?; {gone}; exit $status", filter("n2", "ip saddr 10.77.0.1 drop"));
    fails(&script, 1, &["lost host 'n2'", "silent for 4 s"]);
}

#[test]
#[ignore = "needs the cluster"]
fn packet_loss_and_a_stalled_reader_only_slow_a_job() {
    let lossy = filter("n2", "numgen inc mod 10 == 3 drop");
    assert_eq!(lines(&format!("{lossy}; mpirun -H n1,n2 $P")), "2 ranks on 2 nodes sum to 1");
    assert_eq!(lines("mpirun --mca host_timeout 3 -H n1 seq 500000 | (sleep 4; wc -l)"), "500000");
}
