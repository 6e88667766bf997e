//! Deadlocks explain themselves, and jobs that only look stuck are left alone.
//!
//! The jobs sleep for seconds and use no CPU, so all of a test's jobs run at once.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use volley_tests::{compile, finish, mpirun, on_private_network, prefix, printed, scratch, succeed};

const DEADLOCKED: i32 = 242;

static STUCK: LazyLock<PathBuf> = LazyLock::new(|| compile(prefix(), "fixtures/stuck.c", &scratch("hangs-stuck")));

/// "stuck.c:N" for the line that ends in this comment.
fn line(comment: &str) -> String {
    let mut lines = include_str!("../fixtures/stuck.c").lines();
    format!("stuck.c:{}", 1 + lines.position(|line| line.ends_with(&format!("// {comment}"))).expect("such a line"))
}

fn stuck(ranks: &str, case: &str) -> Command {
    let mut command = mpirun(prefix(), ranks, &STUCK);
    command.arg(case);
    command
}

fn start(mut command: Command) -> (String, Child) {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    (format!("{command:?}"), child.expect("the command starts"))
}

/// In a pattern, `*` stands for any text within the line.
#[track_caller]
fn assert_has(text: &str, patterns: &str) {
    for pattern in patterns.lines().map(str::trim) {
        let fits =
            |line| pattern.split('*').try_fold(line, |rest: &str, part| Some(rest.split_once(part)?.1)).is_some();
        assert!(text.lines().any(fits), "no line has `{pattern}` in:\n{text}");
    }
}

/// Gives what the job printed.
fn check((command, child): (String, Child), status: i32, patterns: &str) -> String {
    let output = child.wait_with_output().expect("a child");
    let text = printed(&output);
    assert_eq!(output.status.code(), Some(status), "{command}\n{text}");
    assert_has(&text, patterns);
    text
}

/// The ranks, the case, and the lines that it must print.
fn deadlocks() -> Vec<(&'static str, &'static str, String)> {
    let (receive, send, allreduce) = (line("receive"), line("send"), line("allreduce"));
    let cases = [
        ("1", "ring", "rank 0 (*, pid *): MPI_Recv\n cycle: rank 0 waits for itself"),
        (
            "9",
            "ring",
            &format!(
                "ranks 0-8 (each as r): MPI_Recv at *{receive} waits for a message from rank r+1 with tag 7 on MPI_COMM_WORLD
                cycle: 0 -> 1 -> 2 -> ... -> 8 -> 0"
            ),
        ),
        ("2", "send", &format!("rank 0 *MPI_Send at *{send} waits for a receive by rank 1 with tag 3\n cure: *MPI_Sendrecv")),
        ("3", "probe", r"ranks 0-2: MPI_Probe *from any rank with any tag on the communicator 'evil\u{1b}[2J'"),
        (
            "2",
            "tag",
            "near miss: at rank 1, a message from rank 0 has arrived, which has tag 8, not 9
            rank 0 *MPI_Finalize *for rank 1, which has not arrived\n cycle: 0 -> 1 -> 0",
        ),
        (
            "2",
            "comm",
            "rank 0 *MPI_Ssend *rank 1 with tag 5 on the communicator 'halo'
            near miss: at rank 1, *right tag, but is on the communicator 'halo'",
        ),
        (
            "3",
            "waits",
            "rank 0 *MPI_Waitany *message from rank 1 with tag 1 *, or for a receive by rank 1 with tag 2
            rank 1 *MPI_Waitall *message from rank 2 with tag 1\n rank 2 *MPI_Wait at *receive by rank 0 with tag 2",
        ),
        (
            "5",
            "absent",
            &format!(
                "ranks 0-1, 3-4: MPI_Allreduce at *{allreduce} *on MPI_COMM_WORLD for rank 2, which has not arrived
                cycle: 0 -> 2 -> 0"
            ),
        ),
        ("3", "mismatch", "mismatch: *MPI_COMM_WORLD is MPI_Gatherv on rank 0, but MPI_Scatterv on ranks 1-2"),
        (
            "2",
            "crossed",
            "rank 0 *MPI_Barrier *'rows' for rank 1\n rank 1 *MPI_Wait *collective on MPI_COMM_WORLD for rank 0
            cure: *same order",
        ),
        ("3", "split", "ranks 1-2: MPI_Comm_split *for rank 0, which has not arrived"),
        ("2", "locks", "rank 0 *MPI_Win_lock *lock of rank 1 on the window 'grid', held by rank 1\n cycle: 0 -> 1 -> 0"),
        (
            "3",
            "epochs",
            "rank 0 *MPI_Win_start *MPI_Win_post on rank 1 on the window 'grid'\n rank 1 *MPI_Win_fence *ranks 0, 2
            rank 2 *MPI_Win_wait *MPI_Win_complete on rank 0",
        ),
        ("2", "file", "rank 0 *MPI_File_set_size *the file 'stuck.data' for rank 1\n cure: *MPI_Finalize"),
        ("2", "extra", "rank 1 *: exited\n cause: rank 0 waits for rank 1, which has exited\n cure: *only some ranks"),
        ("2", "session", "rank 1 *: exited\n near miss: *has tag 2, not 1"),
        ("2", "profiled", "cycle: 0 -> 1 -> 0"),
        ("2", "threads", "ranks 0-1 (each as r): MPI_Recv *rank r+1 with tags from 1 to 2"),
        ("2", "idle", "cycle: 0 -> 1 -> 0"),
    ];
    cases.map(|(ranks, case, patterns)| (ranks, case, format!("volley: deadlock:\n{patterns}"))).into()
}

#[test]
fn a_deadlock_is_explained_and_ended_on_every_transport() {
    let mut jobs = Vec::new();
    for (ranks, case, patterns) in deadlocks() {
        let networks = if matches!(case, "send" | "absent") { &["tcp", "ofi", "ucx"][..] } else { &["tcp"] };
        for network in networks {
            let settings =
                [("VOLLEY_TRANSPORTS", &*format!("{network},self")), ("FI_PROVIDER", "tcp"), ("UCX_TLS", "tcp")];
            jobs.push((start(on_private_network(stuck(ranks, case).envs(settings))), patterns.clone()));
        }
        jobs.push((start(stuck(ranks, case)), patterns));
    }
    let program = scratch("hangs-fortran").join("stuck");
    succeed(Command::new(prefix().join("bin/mpifort")).args(["-g", "fixtures/fortran/stuck.f90", "-o"]).arg(&program));
    let patterns = "rank 0 *MPI_Recv at *stuck.f90:7 *rank 1 with tag 9\n rank 1 *MPI_Barrier at *stuck.f90:8";
    jobs.push((start(mpirun(prefix(), "2", &program)), patterns.into()));
    for (job, patterns) in jobs {
        let text = check(job, DEADLOCKED, &patterns);
        assert!(text.lines().count() < 10 && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn a_job_that_can_go_on_is_left_alone() {
    let program = compile(prefix(), "fixtures/patient.c", &scratch("hangs-patient"));
    let cases = ["sleep", "poll", "stopped", "turns", "thread", "session-thread", "generalized", "spawn"];
    let scripts = cases.map(|case| format!("$RUN -n 2 ./patient {case}")).into_iter().chain([
        "OMPI_MPI_THREAD_LEVEL=3 $RUN -n 2 ./patient thread plain".into(),
        "MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE $RUN -n 2 ./patient thread plain".into(),
        "(sleep 5; echo) | $RUN -n 2 ./patient input".into(),
        "$RUN -n 2 ./patient server | $RUN -n 1 ./patient client".into(),
        "$RUN -n 2 --mca btl tcp,self ./patient stopped".into(),
        "FI_PROVIDER=tcp $RUN -n 2 --mca btl ofi,self ./patient stopped".into(),
        "UCX_TLS=tcp $RUN -n 2 --mca btl ucx,self ./patient turns".into(),
    ]);
    let job = |script: String| {
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", &script]).current_dir(program.parent().expect("a folder"));
        shell.env("RUN", prefix().join("bin/mpirun")).env("MPIEXEC_TIMEOUT", "120").env_remove("LD_LIBRARY_PATH");
        (script, start(on_private_network(&shell)))
    };
    for (script, job) in scripts.map(job).collect::<Vec<_>>() {
        let text = check(job, 0, "");
        // On a slow machine the thread may be late enough for a suspicion.
        assert!(text.is_empty() || script.contains("thread") && text.starts_with("volley: suspected"), "{text}");
    }
}

/// Reads a job's messages up to the one that says why it goes on, and then ends it.
fn warning((command, mut job): (String, Child)) -> String {
    let mut text = String::new();
    for line in BufReader::new(job.stderr.take().expect("a pipe")).lines().map_while(Result::ok) {
        text += &format!("{line}\n");
        if line.starts_with("  The job ") {
            break;
        }
    }
    assert_has(&status(Some(job.id())), "MPI_Recv");
    assert!(job.try_wait().expect("a child").is_none(), "{command}\n{text}");
    job.kill().and_then(|()| job.wait()).expect("a child");
    text
}

fn status(pid: Option<u32>) -> String {
    succeed(Command::new(prefix().join("bin/volley")).arg("status").args(pid.map(|pid| pid.to_string())))
}

#[test]
fn without_proof_or_leave_the_job_goes_on() {
    let folder = scratch("hangs-python");
    let script = "import ctypes as c, sys\nmpi, world = c.CDLL(sys.argv[1]), c.c_void_p(0x101)\n\
        mpi.MPI_Init_thread(None, None, 4096, c.byref(c.c_int()))\n\
        mpi.MPI_Recv(None, 0, c.c_void_p(0x247), 0, 6, world, None)\n";
    std::fs::write(folder.join("stuck.py"), script).expect("a writable folder");
    let mut python = mpirun(prefix(), "1", Path::new("/usr/bin/env"));
    python.args(["python3", "stuck.py"]).arg(prefix().join("lib/libmpi_abi.so.1")).current_dir(folder);
    let mut traced = mpirun(prefix(), "1", Path::new("/usr/bin/env"));
    traced.args(["strace", "-o", "/dev/null"]).arg(&*STUCK).arg("ring");
    let mut warned = stuck("2", "ring");
    warned.env("VOLLEY_DEADLOCK", "warn");
    let jobs = [
        (start(stuck("2", "idle threads")), "suspected deadlock\n cycle: 0 -> 1 -> 0\n another thread of ranks 0-1"),
        (start(python), "suspected deadlock\n MPI_Recv at *stuck.py:4 *tag 6"),
        (start(traced), "suspected deadlock\n a debugger is attached to rank 0"),
        (start(warned), "volley: deadlock:\n The job is kept"),
    ];
    for (job, patterns) in jobs {
        assert_has(&warning(job), patterns);
    }
}

#[test]
fn status_and_timeout_show_a_job_that_is_only_partly_stuck() {
    let lines = "rank 0 *MPI_Recv *from rank 1 with tag 4\n rank 2 *stopped by a signal
        ranks 3-5: running: not blocked in MPI\n cycle: 0 -> 1 -> 0";
    let mut limited = Command::new(prefix().join("bin/mpirun"));
    limited.args(["--timeout", "8", "-n", "6"]).arg(&*STUCK).arg("status").env_remove("LD_LIBRARY_PATH");
    let (limited, (_, mut job)) = (start(limited), start(stuck("6", "status")));
    assert_eq!(BufReader::new(job.stdout.as_mut().expect("a pipe")).lines().take(6).count(), 6);
    let is_settled = |text: &String| text.contains("cycle") && text.contains("stopped");
    let text = std::iter::repeat_with(|| status(Some(job.id()))).take(1000).find(is_settled).expect("a settled job");
    assert_has(&text, &format!("mpirun (pid {}): job '*stuck' of size 6:\n{lines}", job.id()));
    assert_has(&status(None), &format!("mpirun (pid {})", job.id()));

    if succeed(Command::new("id").arg("-u")) == "0\n" {
        let ask = "import re, socket, sys, os\n\
            name = re.search('@(volley-status-0-%s-.*)' % sys.argv[1], open('/proc/net/unix').read())[1]\n\
            os.setuid(65534); s = socket.socket(socket.AF_UNIX); s.connect('\\0' + name); print(s.recv(100))";
        assert_eq!(succeed(Command::new("python3").args(["-c", ask, &job.id().to_string()])), "b''\n");
    }
    assert!(job.try_wait().expect("a child").is_none());
    job.kill().and_then(|()| job.wait()).expect("a child");
    for (word, words) in [("1", "no mpirun with pid 1 of yours"), ("x", "takes one process id")] {
        let output = finish(Command::new(prefix().join("bin/volley")).args(["status", word]));
        assert!(!output.status.success() && printed(&output).contains(words), "{output:?}");
    }
    check(limited, 241, &format!("time limit of 8 s\n{lines}"));
}

#[test]
fn status_shows_the_waits_of_openshmem() {
    let program = compile(prefix(), "fixtures/shmem/stuck.c", &scratch("hangs-shmem"));
    let (_, mut job) = start(mpirun(prefix(), "2", &program));
    assert_eq!(BufReader::new(job.stdout.as_mut().expect("a pipe")).lines().take(2).count(), 2);
    let is_settled = |text: &String| !text.contains("running");
    let text = std::iter::repeat_with(|| status(Some(job.id()))).take(1000).find(is_settled).expect("a settled job");
    job.kill().and_then(|()| job.wait()).expect("a child");
    assert_has(&text, "rank 0 *stuck.c:10 waits for a store\n rank 1 *stuck.c:11 waits in a collective *for rank 0");
}
