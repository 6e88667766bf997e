//! How jobs end, and that nothing is left of them.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::*;

/// Two ranks that ignore polite signals, each with a child in another session. Prints four pids.
const STUBBORN: &str =
    r#"mpirun -n 2 sh -c 'trap "" INT TERM; setsid sh -c "echo \$\$; exec sleep 600" & echo $$; wait'"#;

fn is_alive(pid: &String) -> bool {
    Path::new("/proc").join(pid).exists()
}

#[test]
fn a_failed_rank_ends_the_job_with_its_status() {
    let job = |failure| format!("mpirun -n 2 sleep 600 : -n 1 sh -c 'echo last words; {failure}'");
    assert_eq!(run(&job("exit 5")).fails(5, &["rank 2 of 3", "status 5"]), "last words\n");
    assert_eq!(run(&job("kill -SEGV $$")).fails(139, &["rank 2 of 3", "SIGSEGV"]), "last words\n");
    run(&job("kill -KILL $$")).fails(137, &["rank 2 of 3", "memory"]);
}

#[test]
fn many_failures_give_one_message_on_a_line_of_its_own() {
    let outcome = run("mpirun -n 8 sh -c 'printf oops >&2; exit 3'");
    assert!(outcome.stderr.contains("oops\nvolley: rank "), "{outcome:?}");
    outcome.fails(3, &["status 3"]);
}

#[test]
fn nothing_outlives_mpirun_whatever_signal_ends_it() {
    let send_to_one: fn(Pid, Signal) -> _ = kill_process;
    for (send, signal, status) in [
        (send_to_one, Signal::TERM, 143),
        (kill_process_group, Signal::INT, 130),
        (kill_process, Signal::KILL, -1),
        (kill_process_group, Signal::KILL, -1),
    ] {
        let shell = Shell::new();
        // The supervisor leaves the process group before it forwards the first line.
        let (job, pids) = shell.start(STUBBORN, 4);
        assert!(pids.len() == 4 && pids.iter().all(is_alive));
        send(Pid::from_child(&job), signal).unwrap();
        // The output ends when the supervisor does.
        let outcome = Outcome::of(job);
        assert_eq!((outcome.status, &*outcome.stderr), (status, ""), "{signal:?}");
        assert!(!pids.iter().any(is_alive), "{signal:?}");
    }
}

#[test]
fn ctrl_c_is_not_reported_as_a_crash() {
    let shell = Shell::new();
    let (job, _) = shell.start("mpirun -n 4 sh -c 'echo up; exec sleep 600'", 4);
    kill_process_group(Pid::from_child(&job), Signal::INT).unwrap();
    let outcome = Outcome::of(job);
    assert_eq!((outcome.status, &*outcome.stderr), (130, ""));
}

#[test]
fn nothing_outlives_a_killed_supervisor() {
    let shell = Shell::new();
    let (job, pids) = shell.start("mpirun -n 1 sh -c 'setsid sleep 600 & echo $PPID; echo $!; echo $$; wait'", 3);
    kill_process(Pid::from_raw(pids[0].parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    Outcome::of(job).fails(137, &["supervisor", "SIGKILL"]);
    assert!(!pids.iter().any(is_alive));
}

#[test]
fn a_reader_that_has_stalled_does_not_keep_a_stopped_job() {
    let shell = Shell::new();
    let (mut job, pids) = shell.start("mpirun -n 1 sh -c 'echo $$; exec yes'", 1);
    kill_process(Pid::from_child(&job), Signal::TERM).unwrap();
    assert_eq!(job.wait().unwrap().code(), Some(143));
    assert!(!is_alive(&pids[0]));
}

#[test]
fn user_signals_reach_the_ranks_and_nohup_holds() {
    let shell = Shell::new();
    let (job, _) = shell
        .start(r#"nohup mpirun -n 2 sh -c 'trap "kill -9 \$!; echo got; exit 0" USR1; sleep 600 & echo up; wait'"#, 2);
    kill_process(Pid::from_child(&job), Signal::HUP).unwrap();
    kill_process(Pid::from_child(&job), Signal::USR1).unwrap();
    assert_eq!(Outcome::of(job).quiet_success(), "got\ngot\n");
}

#[test]
fn the_time_limit_ends_a_job() {
    run("mpirun -n 2 --timeout 0.1 sleep 600").fails(241, &["time limit of 0.1 s"]);
    run("MPIEXEC_TIMEOUT=0.1 mpiexec -n 2 sleep 600").fails(241, &["time limit"]);
}

#[test]
fn statuses_survive_a_caller_that_ignores_sigchld() {
    run("trap '' CHLD; exec mpirun -n 1 sh -c 'exit 7'").fails(7, &["status 7"]);
}

#[test]
fn the_descriptor_limit_is_raised_for_mpirun_alone() {
    assert_eq!(output("ulimit -Sn 100; mpirun -n 256 sh -c 'ulimit -Sn'"), "100\n".repeat(256));
    assert_eq!(run("ulimit -n 100; mpirun -n 256 echo started").fails(1, &["ulimit -Hn"]), "");
}
