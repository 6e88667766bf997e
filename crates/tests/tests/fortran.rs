//! Fortran programs, built with Volley's `mpifort` or with a peer's.

use std::fs;
use std::path::Path;
use std::process::Command;

use volley_tests::{mpirun, prefix, scratch, succeed};

const MPIF_H: &[&str] = &["untyped.F", "-fallow-argument-mismatch"];
const USE_MPI: &[&str] = &["untyped.F", "-DUSE_MODULE"];

fn build(compiler: &Path, arguments: &[&str], program: &Path) -> Command {
    let mut command = Command::new(compiler);
    command.current_dir("fixtures/fortran").args(["-O1", "-w"]).args(arguments).arg("-o").arg(program);
    command
}

fn check_with(compiler: &Path, arguments: &[&str]) {
    let name = compiler.file_name().expect("a program").display();
    let program = scratch(&format!("{name}-{}", arguments.concat())).join("program");
    succeed(&mut build(compiler, arguments, &program));
    let mut job = mpirun(prefix(), "2", &program);
    assert_eq!(succeed(job.env("LD_LIBRARY_PATH", prefix().join("lib"))), "");
}

fn check(arguments: &[&str]) {
    check_with(&prefix().join("bin/mpifort"), arguments);
}

#[test]
fn the_include_file_and_the_module_mpi_work() {
    [MPIF_H, USE_MPI].into_iter().for_each(check);
}

#[test]
fn the_module_mpi_f08_works() {
    check(&["typed.f90"]);
}

#[test]
fn array_sections_are_buffers() {
    check(&["sections.f90"]);
}

#[test]
fn c_and_fortran_share_objects() {
    check(&["mixed.f90", "mixed.c"]);
}

#[test]
fn programs_built_for_mpich_run() {
    [MPIF_H, USE_MPI, &["typed.f90"], &["sections.f90"]]
        .into_iter()
        .for_each(|arguments| check_with(Path::new("mpifort.mpich"), arguments));
}

#[test]
fn programs_built_for_open_mpi_run() {
    [MPIF_H, USE_MPI, &["typed.f90"]]
        .into_iter()
        .for_each(|arguments| check_with(Path::new("mpifort.openmpi"), arguments));
}

#[test]
fn a_parallel_build_makes_the_modules_once_outside_a_prefix_that_cannot_be_written() {
    let folder = scratch("modules");
    let (copy, cache) = (folder.join("a prefix"), folder.join("cache"));
    succeed(Command::new("cp").arg("-a").arg(prefix().join(".")).arg(&copy));
    // Permissions would not stop root, but a file in the folder's place does.
    _ = fs::remove_dir_all(copy.join("lib/volley"));
    fs::write(copy.join("lib/volley"), "").unwrap();
    std::thread::scope(|scope| {
        for object in ["a.o", "b.o", "c.o"] {
            let mut command = build(&copy.join("bin/mpif90"), &["-c", "typed.f90"], &folder.join(object));
            command.env("XDG_CACHE_HOME", &cache);
            scope.spawn(move || succeed(&mut command));
        }
    });
    let made = fs::read_dir(cache.join("volley")).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(made.count(), 1);
}
