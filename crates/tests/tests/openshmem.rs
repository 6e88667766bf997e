//! OpenSHMEM beside MPI, profilers and monitoring, and under each way to compile it. `programs/shmem` has the rest.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use volley_tests::{compile, failure, mpirun, prefix, scratch, succeed};

const COUNTED: &str = "fixtures/shmem/counted.c";
const PROFILER: &str = "fixtures/shmem/profiler.c";

fn build(wrapper: &str, words: &[&str], output: PathBuf) -> PathBuf {
    let strict = ["-O2", "-Wall", "-Wextra", "-Werror", "-Iprograms", "-o"];
    succeed(Command::new(prefix().join("bin").join(wrapper)).args(words).args(strict).arg(&output));
    output
}

fn oshrun(program: &Path) -> Command {
    let mut command = Command::new(prefix().join("bin/oshrun"));
    command.args(mpirun(prefix(), "2", program).get_args()).env_remove("LD_LIBRARY_PATH");
    command
}

#[test]
fn mpi_and_openshmem_start_and_end_in_any_order() {
    let program = compile(prefix(), "fixtures/shmem/mixed.c", &scratch("shmem-mixed"));
    for steps in ["MBS+sBm", "MS+mbs", "SbM+sBm", "SM+mbs", "PM+m"] {
        assert_eq!(succeed(oshrun(&program).arg(steps)), "1\n1\n", "{steps}");
    }
    for steps in ["MmSbs", "SsMBm"] {
        assert_eq!(succeed(oshrun(&program).arg(steps)), "", "{steps}");
    }
    assert_eq!(succeed(oshrun(&program).arg("Sxb")).trim_end(), "unfinished line");
}

#[test]
fn global_variables_are_symmetric_at_fixed_addresses_but_not_between_programs() {
    let folder = scratch("shmem-images");
    let source = "fixtures/shmem/mixed.c";
    let fixed =
        build("oshcc", &["-no-pie", "-fno-pie", "-Wno-unused", "-Wno-unused-parameter", source], folder.join("fixed"));
    assert_eq!(succeed(oshrun(&fixed).arg("MS+sm")), "1\n1\n");
    let other = compile(prefix(), source, &folder);
    let both = |steps| [steps, ":", "-n", "1", other.to_str().unwrap(), steps];
    assert_eq!(succeed(oshrun(&fixed).args(both("Sas"))), "1\n1\n1\n");
    let text = failure(oshrun(&fixed).args(both("MS+sm")));
    assert!(text.contains("PE 0 runs another executable"), "{text}");
}

#[test]
fn a_profiler_sees_the_calls_that_are_inline() {
    let folder = scratch("shmem-profiler");
    for (wrapper, language) in [("oshcc", "-std=c99"), ("oshc++", "-std=c++11")] {
        let linked = build(wrapper, &[language, "-pedantic", COUNTED, PROFILER], folder.join(wrapper));
        assert_eq!(succeed(&mut oshrun(&linked)), "3 puts\n");
    }
    let plain = build("oshcc", &[COUNTED], folder.join("plain"));
    assert!(succeed(Command::new("nm").arg(&plain)).contains("shmemx_routes_"));
    let library = build("oshcc", &["-shared", "-fPIC", PROFILER], folder.join("profiler.so"));
    assert_eq!(succeed(oshrun(&plain).env("LD_PRELOAD", library)), "3 puts\n");
}

#[test]
fn the_variables_print_what_they_promise() {
    let program = compile(prefix(), COUNTED, &scratch("shmem-variables"));
    assert_eq!(succeed(oshrun(&program).env("SMA_VERSION", "")).matches("OpenSHMEM 1.5\n").count(), 1);
    let variables =
        [("SHMEM_INFO", "1"), ("SHMEM_DEBUG", "1"), ("SHMEM_SYMMETRIC_SIZE", ".5M"), ("SMA_SYMMETRIC_SIZE", "1")];
    let text = succeed(oshrun(&program).envs(variables));
    assert!(text.contains("It is 524288.") && text.contains("PE 1 has 524288 bytes"), "{text}");
}

#[test]
fn a_report_counts_the_calls_that_are_inline() {
    let folder = scratch("shmem-report");
    let (program, file) = (build("oshcc", &[COUNTED], folder.join("counted")), folder.join("job.json"));
    let options = ["--timeout", "120", "-n", "2", "--report"];
    succeed(Command::new(prefix().join("bin/oshrun")).args(options).args([&file, &program]));
    let report: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let puts = report["calls"].as_array().unwrap().iter().find(|call| call["name"] == "shmem_long_p");
    assert_eq!(puts.unwrap()["count"], 3);
    assert_eq!(report["matrices"]["one_sided"]["cells"], json!([[0, 1, 5, 32], [1, 0, 1, 8]]));
}

#[test]
fn pes_that_wait_for_each_other_in_collectives_are_deadlocked() {
    let program = compile(prefix(), "fixtures/shmem/mixed.c", &scratch("shmem-deadlock"));
    let mut job = Command::new(prefix().join("bin/oshrun"));
    job.args(["--timeout", "120", "-n", "1"]).arg(&program).args(["MSb", ":", "-n", "1"]).arg(&program).arg("MSB");
    let text = failure(&mut job);
    assert!(text.contains("deadlock") && text.contains("shmem_barrier_all") && text.contains("MPI_Barrier"), "{text}");
}

#[test]
fn counters_that_start_late_see_the_calls_that_were_inline() {
    let folder = scratch("shmem-phase");
    let program = build("oshcc", &["-Wno-unused-parameter", "fixtures/shmem/mixed.c"], folder.join("mixed"));
    succeed(oshrun(&program).arg("MScsm").current_dir(&folder));
    let counts = std::fs::read_to_string(folder.join("phase.0.prof")).unwrap();
    assert!(counts.contains("S\t0\t1\t8 bytes\t1 msgs sent"), "{counts}");
}

#[test]
fn pes_that_disagree_on_a_team_never_meet() {
    let program = compile(prefix(), "fixtures/shmem/mixed.c", &scratch("shmem-odds"));
    let text = failure(mpirun(prefix(), "3", &program).arg("Sts"));
    assert!(text.contains("deadlock") && !text.contains("heard another team"), "{text}");
}

#[test]
fn a_report_takes_a_global_exit_with_status_0_for_a_success() {
    let folder = scratch("shmem-exit");
    let (program, file) = (compile(prefix(), "fixtures/shmem/mixed.c", &folder), folder.join("job.json"));
    succeed(Command::new(prefix().join("bin/oshrun")).args(["-n", "2", "--report"]).args([&file, &program]).arg("Sxb"));
    let report: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!((&report["job"]["status"], &report["job"]["failure"]), (&json!(0), &Value::Null));
}
