//! Volley inside other tools and programs: Valgrind, AddressSanitizer, and a host that loads it as a plug-in.

use std::path::{Path, PathBuf};
use std::process::Command;

use volley_tests::{build, compile, failure, mpirun, on_private_network, prefix, scratch, succeed};

const SOURCE: &str = "fixtures/checked.c";

/// Holds that a job of two ranks says nothing, on shared memory and over TCP.
fn is_quiet(job: impl Fn() -> Command) {
    assert_eq!(succeed(&mut job()), "");
    assert_eq!(succeed(&mut on_private_network(job().env("VOLLEY_TRANSPORTS", "tcp,self"))), "");
}

fn under_valgrind(program: &Path) -> Command {
    let mut job = mpirun(prefix(), "2", Path::new("/usr/bin/env"));
    job.args(["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9"]).arg(program);
    job.current_dir(program.parent().unwrap());
    job
}

#[test]
fn valgrind_reports_only_the_programs_faults() {
    let program = compile(prefix(), SOURCE, &scratch("valgrind"));
    is_quiet(|| under_valgrind(&program));
    let report = failure(under_valgrind(&program).arg("overrun"));
    assert!(report.contains("Invalid write") && report.contains("status 9"), "{report}");
}

#[test]
fn the_address_sanitizer_reports_only_the_programs_faults() {
    let arguments = ["-g", "-fsanitize=address", SOURCE];
    let program = build(prefix().join("bin/mpicc"), &arguments, scratch("asan").join("checked"));
    is_quiet(|| mpirun(prefix(), "2", &program));
    // The program leaks as well. Volley's own copies are not instrumented.
    assert!(failure(mpirun(prefix(), "2", &program).arg("overrun")).contains("in numbers"));
}

#[test]
fn a_plug_in_may_be_loaded_locally_and_unloaded() {
    let folder = scratch("plug-in");
    let host = build("cc", &["fixtures/host.c"], folder.join("host"));
    for wrapper in [prefix().join("bin/mpicc"), PathBuf::from("mpicc.mpich"), PathBuf::from("mpicc.openmpi")] {
        let plug_in = build(wrapper, &["-shared", "-fPIC", SOURCE], folder.join("checked.so"));
        is_quiet(|| {
            let mut job = mpirun(prefix(), "2", &host);
            job.arg(&plug_in);
            job
        });
    }
}
