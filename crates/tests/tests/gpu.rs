//! The programs in `gpu/`, against a stand-in for the CUDA driver. `cargo xtask gpu` runs them on a real one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use volley_tests::{compile, finish, mpirun, on_private_network, prefix, printed, scratch, succeed};

static STAND_IN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = scratch("stand-in");
    let flags = ["-O2", "-g", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic"];
    let sources = ["gpu/stand-in/driver.c", "gpu/stand-in/interpreter.c"];
    succeed(Command::new("cc").args(flags).args(sources).arg("-o").arg(folder.join("libcuda.so.1")));
    folder
});

macro_rules! parts {
    ($($part:ident),*) => {$(
        #[test]
        fn $part() {
            succeed(Command::new("gpu/run").arg(prefix()).arg(stringify!($part)).env("VOLLEY_STAND_IN", &*STAND_IN));
        }
    )*};
}

parts!(memory, reductions, datatypes, messages, collectives, windows, files);

/// A job of a program that is compiled for `test` alone.
fn job(test: &str, part: &str, ranks: &str) -> Command {
    let program = compile(prefix(), &format!("gpu/{part}.c"), &scratch(&format!("gpu-{test}-{part}")));
    let mut command = mpirun(prefix(), ranks, &program);
    command.env("LD_LIBRARY_PATH", &*STAND_IN);
    command
}

#[test]
fn over_tcp() {
    for (part, ranks) in [("messages", "2"), ("windows", "2"), ("collectives", "5")] {
        succeed(&mut on_private_network(job("tcp", part, ranks).env("VOLLEY_TRANSPORTS", "tcp,self")));
    }
}

#[test]
fn when_the_driver_refuses_to_map_or_has_no_memory() {
    for part in ["messages", "windows", "collectives"] {
        succeed(job("refused", part, "2").env("STAND_IN_NO_PEERS", "1").env("STAND_IN_FULL", "1"));
    }
}

#[test]
fn a_machine_without_a_gpu_says_so() {
    if !Path::new("/proc/driver/nvidia").exists() {
        succeed(job("absent", "memory", "1").arg("absent"));
    }
}

#[test]
fn a_tool_decides_before_mpi_starts_whether_cuda_is_supported() {
    succeed(job("written", "memory", "1").arg("written"));
}

#[test]
fn a_failure_of_the_driver_ends_the_job_with_its_cause() {
    let output = finish(job("overrun", "memory", "1").arg("overrun"));
    let message = printed(&output);
    assert!(!output.status.success() && message.contains("cause: cuMemcpyAsync gave CUDA error 1"), "{message}");
}

#[test]
fn waiting_for_a_gpu_is_no_deadlock() {
    assert_eq!(succeed(job("slow", "memory", "2").arg("slow").env("STAND_IN_SLOW", "1")), "");
}
