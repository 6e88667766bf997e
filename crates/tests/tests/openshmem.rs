//! OpenSHMEM beside MPI, profilers and monitoring, and under each way to compile it. `programs/shmem` has the rest.

use std::path::{Path, PathBuf};
use std::process::Command;

use volley_tests::{compile, finish, mpirun, prefix, printed, scratch, succeed};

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
    let output =
        finish(oshrun(&fixed).args(["MS+sm", ":", "-n", "1"]).arg(compile(prefix(), source, &folder)).arg("MS+sm"));
    assert!(!output.status.success() && printed(&output).contains("PE 0 runs another executable"), "{output:?}");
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
