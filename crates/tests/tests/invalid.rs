//! Calls every procedure of the table with each kind of invalid argument. `fixtures/invalid/main.c` says how.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use volley_codegen::{Direction, Parameter, Procedure, procedures};
use volley_tests::{build, mpirun, on_private_network, prefix, scratch, succeed};

/// A `Parameter` of `call.h`.
fn describe(procedure: &Procedure, parameter: &Parameter, large: bool) -> String {
    let Parameter { name, kind, direction, length, root_only, .. } = parameter;
    let passing = match direction {
        Direction::In if length.is_none() => "VALUE",
        Direction::In | Direction::ByAddress => "IN",
        Direction::Out => "OUT",
        Direction::InOut => "INOUT",
    };
    let is_length = procedure.parameters.iter().any(|other| other.length == Some(name));
    format!("{{{name:?}, {:?}, {passing}, {}, {is_length}, {root_only}}},", kind.name, kind.is_wide(large))
}

/// Builds the program for the procedures that the wrapper's `mpi.h` declares.
fn program(wrapper: impl AsRef<Path>, name: &str) -> PathBuf {
    let folder = scratch(&format!("invalid-{name}"));
    let header = succeed(Command::new(wrapper.as_ref()).args(["-E", "programs/check.h"]));
    let declared: HashSet<_> = header.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let mut rows = String::new();
    for procedure in procedures() {
        for (form, large) in procedure.forms() {
            if declared.contains(format!("MPI_{form}").as_str()) {
                let present = procedure.parameters.iter().filter(|parameter| large || !parameter.large_only);
                let parameters: String = present.map(|parameter| describe(&procedure, parameter, large)).collect();
                let gives_code = procedure.returns.is_none();
                _ = writeln!(rows, "{{\"MPI_{form}\", {:?}, {gives_code}, {{{parameters}}}}},", procedure.name);
            }
        }
    }
    fs::write(folder.join("procedures.inc"), rows).unwrap();
    build(wrapper, &["-g", "-I", folder.to_str().unwrap(), "fixtures/invalid/main.c"], folder.join("invalid"))
}

/// Gives how many procedures were tried.
fn run(program: &Path, ranks: &str) -> usize {
    let printed = succeed(&mut on_private_network(&mpirun(prefix(), ranks, program)));
    print!("{printed}");
    printed.split(' ').next().and_then(|count| count.parse().ok()).expect(&printed)
}

#[test]
fn every_procedure_refuses_invalid_arguments() {
    let forms = procedures().iter().flat_map(Procedure::forms).count();
    // MPI_Init, MPI_Init_thread, MPI_Finalize and MPI_Abort cannot be called again and again.
    assert_eq!(run(&program(prefix().join("bin/mpicc"), "standard"), "2"), forms - 4);
}

#[test]
fn so_it_does_for_programs_of_mpich() {
    assert!(run(&program("mpicc.mpich", "mpich"), "2") > 600);
}

#[test]
fn so_it_does_for_programs_of_open_mpi() {
    assert!(run(&program("mpicc.openmpi", "openmpi"), "2") > 400);
}
