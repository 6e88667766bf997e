//! MPI_T under the peers' ABIs, `.prof` files and matrices against Open MPI's own, `volley info` and `volley bench`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use volley_tests::{compile, failure, finish, mpirun, on_private_network, prefix, scratch, succeed};

fn build(compiler: impl AsRef<Path>, source: &str, folder: &Path) -> PathBuf {
    volley_tests::build(compiler, &["-pthread", source], folder.join("program"))
}

fn volley(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(prefix().join("bin/volley"));
    command.args(words.split(' ')).current_dir(folder);
    command
}

fn monitored<'a>(job: &'a mut Command, mode: &str, output: &str, name: &str) -> &'a mut Command {
    let settings = [("enable", mode), ("enable_output", output), ("filename", name)];
    job.envs(settings.map(|(name, value)| (format!("OMPI_MCA_pml_monitoring_{name}"), value)))
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn joined(folder: &Path, name: &str) -> String {
    (0..3).map(|rank| read(folder, &format!("{name}.{rank}.prof"))).collect()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn the_tool_interface_works_under_the_peers_abis() {
    for (peer, name, ranks) in [
        ("mpich", "controls", "2"),
        ("mpich", "counters", "3"),
        ("mpich", "events", "2"),
        // Its header has no events.
        ("openmpi", "controls", "2"),
        ("openmpi", "counters", "3"),
    ] {
        let folder = scratch(&format!("tool-{peer}-{name}"));
        let program = build(format!("mpicc.{peer}"), &format!("programs/tool/{name}.c"), &folder);
        assert_eq!(succeed(&mut mpirun(prefix(), ranks, &program)), "");
    }
}

#[test]
fn the_lines_and_matrices_are_open_mpis() {
    let folder = scratch("like-open-mpi");
    let program = build("mpicc.openmpi", "fixtures/known_traffic.c", &folder);
    // Open MPI overlooks persistent sends, and takes the messages of its windows for the program's.
    for (argument, starts, count) in [(None, "E#", 3 * 6), (Some("all"), "SR", 3 * 2)] {
        let mut theirs = Command::new("mpirun.openmpi");
        theirs.args("--allow-run-as-root --oversubscribe --timeout 120 --mca btl vader,self -n 3".split(' '));
        theirs.args("--mca pml ob1,monitoring --mca osc pt2pt,monitoring".split(' ')).arg(&program).args(argument);
        succeed(&mut on_private_network(monitored(theirs.current_dir(&folder), "2", "3", "theirs")));
        succeed(monitored(mpirun(prefix(), "3", &program).args(argument), "2", "3", "ours"));
        let [ours, theirs] = ["ours", "theirs"].map(|name| {
            let is_compared = |line: &&str| line.starts_with(|first| starts.contains(first));
            joined(&folder, name).lines().filter(is_compared).map(String::from).collect::<Vec<_>>()
        });
        assert_eq!((ours.len(), ours), (count, theirs));
    }

    fs::write(folder.join("script.prof"), joined(&folder, "theirs")).unwrap();
    succeed(Command::new("profile2mat").arg("script.prof").current_dir(&folder));
    let made = succeed(&mut volley(&folder, "matrix theirs"));
    assert_eq!(made.lines().count(), 15);
    for name in made.lines() {
        assert_eq!(read(&folder, name), read(&folder, &name.replace("theirs", "script")), "{name}");
    }
}

#[test]
fn the_counts_go_where_they_are_told() {
    let folder = scratch("prof-output");
    let program = compile(prefix(), "fixtures/known_traffic.c", &folder);
    let job = || mpirun(prefix(), "3", &program);
    assert_eq!(succeed(monitored(&mut job(), "2", "3", "run")), "");
    let files = joined(&folder, "run");
    let to_itself = format!("E\t2\t2\t12 bytes\t1 msgs sent\t0,0,0,0,1{}\n", ",0".repeat(61));
    assert!(
        files.contains(&to_itself) && files.contains("D\tMPI_COMM_WORLD\tprocs: 0,1,2\nO2A\t2\t0 bytes"),
        "{files}"
    );
    let [out, err] = ["1", "2"].map(|output| finish(monitored(&mut job(), "2", output, "")));
    assert_eq!(sorted(&String::from_utf8_lossy(&out.stdout)), sorted(&files));
    assert_eq!(sorted(&String::from_utf8_lossy(&err.stderr)), sorted(&files));
    assert_eq!(succeed(monitored(&mut job(), "0", "1", "")), "");

    let cause = "cannot write 'missing/run.0.prof': No such file or directory";
    let mut never = mpirun(prefix(), "3", Path::new("/bin/echo"));
    let message = failure(monitored(never.arg("started").current_dir(&folder), "1", "3", "missing/run"));
    assert!(message.contains(cause) && message.lines().count() == 1, "{message}");
    assert!(failure(monitored(&mut Command::new(&program), "1", "3", "missing/run")).contains(cause));

    std::os::unix::fs::symlink("missing/file", folder.join("link.0.prof")).unwrap();
    assert!(failure(monitored(&mut job(), "1", "3", "link")).contains("cannot write 'link.0.prof'"));

    std::os::unix::fs::symlink("/dev/full", folder.join("full.1.prof")).unwrap();
    let message = succeed(monitored(&mut job(), "2", "3", "full"));
    assert!(message.contains("No space left") && message.ends_with(&read(&folder, "run.1.prof")), "{message}");
}

#[test]
fn sessions_and_spawned_jobs_write_their_counts_too() {
    for (source, files) in [("programs/comm/sessions.c", 1), ("fixtures/spawner.c", 3)] {
        let folder = scratch(&format!("prof-{files}"));
        let program = compile(prefix(), source, &folder);
        succeed(&mut on_private_network(monitored(mpirun(prefix(), "1", &program).arg(&program), "2", "3", "run")));
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.filter(|name| name.to_string_lossy().ends_with(".prof")).count(), files, "{source}");
    }
}

#[test]
fn the_profiler_library_serves_every_abi_and_language() {
    let preloaded = |program: &Path, ranks| {
        let library = prefix().join("lib/ompi_monitoring_prof.so");
        succeed(mpirun(prefix(), ranks, program).arg("all").env("LD_PRELOAD", library))
    };
    for (index, compiler) in
        [prefix().join("bin/mpicc"), "mpicc.mpich".into(), "mpicc.openmpi".into()].iter().enumerate()
    {
        let folder = scratch(&format!("profiler-{index}"));
        let said = preloaded(&build(compiler, "fixtures/known_traffic.c", &folder), "3");
        assert!(said.starts_with("writing 3x3 matrix to monitoring_pml_msg.mat\n") && said.lines().count() == 12);
        assert_eq!(read(&folder, "monitoring_pml_msg.mat"), "1 6 6 \n6 1 6 \n6 6 1 \n");
        assert_eq!(read(&folder, "monitoring_coll_size.mat"), "0 50 50 \n50 0 0 \n50 0 0 \n");
        assert_eq!(read(&folder, "monitoring_osc_avg.mat"), "0 10 10 \n10 0 10 \n10 10 0 \n");
    }
    let folder = scratch("profiler-fortran");
    preloaded(&build(prefix().join("bin/mpifort"), "fixtures/fortran/exchange.f90", &folder), "2");
    assert_eq!(read(&folder, "monitoring_all_size.mat"), "0 12 \n12 0 \n");
}

#[test]
fn matrix_keeps_phases_apart_and_names_damage() {
    let folder = scratch("matrix");
    let line = |rank, bytes| format!("E\t{rank}\t{}\t{bytes} bytes\t2 msgs sent\n", 1 - rank);
    for (name, text) in [
        ("run_1.0.prof", line(0, 10)),
        ("run_1.1.prof", format!("\u{feff}{}", line(1, 30).replace('\n', "\r\n"))),
        ("run_10.0.prof", line(0, 100)),
        ("running.0.prof", line(0, 8) + "\nE\t0\t1\t8 byt"),
        ("run_1.prof", line(0, 10) + &line(1, 30)),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    succeed(&mut volley(&folder, "matrix run"));
    assert_eq!(read(&folder, "run_1_size_external.mat"), "0 20 \n20 0 \n");
    assert_eq!(read(&folder, "run_10_avg_all.mat"), "0 50 \n50 0 \n");
    succeed(&mut volley(&folder, "matrix --output sum run_1.prof run_10.0.prof ./run_10"));
    assert_eq!(read(&folder, "sum_msg_all.mat"), "0 3 \n3 0 \n");
    for (words, message) in [
        ("matrix running", "running.0.prof, line 3: it has 'byt' where 'bytes' should be"),
        ("matrix run_1.prof run_1", "would then count twice"),
        ("matrix walk", "there is no file walk.RANK.prof"),
    ] {
        assert!(failure(&mut volley(&folder, words)).contains(message), "{words}");
    }
}

#[test]
fn info_shows_what_the_engine_makes_of_the_settings() {
    assert!(succeed(&mut volley(Path::new("."), "info --help")).starts_with("Usage: volley info"));
    assert!(failure(&mut volley(Path::new("."), "info eager")).contains("only options, not 'eager'"));
    let info = |words| {
        succeed(&mut on_private_network(&volley(prefix(), words))).split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let (plain, changed) = (info("info"), info("info --mca btl_sm_eager_limit 100 --mca btl ^tcp"));
    for expected in ["tcp lo 127.0.0.1/8", "16385 to 65536 eager", "from 1048577 rendezvous: 262144 bytes"] {
        assert!(plain.contains(expected), "{expected}: {plain}");
    }
    for expected in ["eager_limit = 100 (from --mca)", "tcp not available", "ring or inbox from 101 rendezvous"] {
        assert!(changed.contains(expected), "{expected}: {changed}");
    }
}

#[test]
fn bench_measures_the_network_and_draws_it() {
    let folder = scratch("bench");
    let text = succeed(&mut on_private_network(&volley(&folder, "bench -n 2 --plot speed.svg --mca btl tcp,self")));
    let figures = |start: &str| -> Vec<f64> {
        let line = text.lines().find_map(|line| line.trim().strip_prefix(start)).unwrap_or_else(|| panic!("{text}"));
        line.split([' ', '%']).filter_map(|word| word.parse().ok()).collect()
    };
    assert!(
        text.contains("Two ranks, by network") && matches!(figures("8M ")[..], [a, b] if a > 0.0 && b > 0.0),
        "{text}"
    );
    assert_eq!(figures("get and flush").len(), 5);
    assert!(read(&folder, "speed.svg").contains("Bandwidth (MB/s)"));
    for (words, message) in [
        ("bench --plot missing/speed.svg", "cannot write missing/speed.svg"),
        ("bench -n 1", "needs two ranks"),
        ("bench ./program", "a program of its own"),
    ] {
        assert!(failure(&mut volley(&folder, words)).contains(message), "{words}");
    }
}
