//! Holds the procedure table and `mpi.h` against the MPI Forum's data, and against the compilers.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use volley_codegen::{Direction, Procedure, procedures};
use volley_tests::{prefix, scratch, succeed, target};

fn forum(what: &str) -> String {
    let packages = target().join("python");
    assert!(packages.join("pympistandard").exists(), "run `cargo xtask test`, which installs pympistandard");
    succeed(Command::new("python3").args(["fixtures/forum.py", what]).env("PYTHONPATH", packages))
}

/// A procedure as `forum.py rows` prints it.
fn row(procedure: &Procedure) -> String {
    let mut row = format!("MPI_{}", procedure.name);
    for parameter in &procedure.parameters {
        let direction = match parameter.direction {
            // The Forum's data has these as `inout`, as in MPI_Init, though C passes them by value.
            Direction::In if procedure.name == "Info_create_env" => "inout",
            Direction::In | Direction::ByAddress => "in",
            Direction::Out => "out",
            Direction::InOut => "inout",
        };
        let length = parameter.length.filter(|length| !length.starts_with("MPI_")).unwrap_or_default();
        row += &format!(" {}/{direction}/{length}/{}/{}", parameter.name, parameter.root_only, parameter.large_only);
    }
    row
}

#[test]
fn the_table_has_the_procedures_and_parameters_of_the_standard() {
    let ours: BTreeSet<_> = procedures().iter().filter(|procedure| !procedure.removed).map(row).collect();
    let theirs: BTreeSet<_> = forum("rows").lines().map(str::to_owned).collect();
    assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(ours.len(), 531);
}

/// C rejects a second declaration whose types differ from the first.
#[test]
fn the_header_declares_the_prototypes_of_the_standard() {
    let current = procedures().into_iter().filter(|procedure| !procedure.removed);
    let names: BTreeSet<_> = current.flat_map(|procedure| procedure.forms()).map(|(name, _)| name).collect();
    let mut source = String::from("#include <mpi.h>\nvoid declared(void) {\n");
    names.iter().for_each(|name| source += &format!("(void)MPI_{name}, (void)PMPI_{name};\n"));
    source += "}\n";
    let mut compared = 0;
    for prototype in forum("prototypes").lines() {
        let name = prototype.split(['(', ' ']).nth(1).expect("a return type and a name");
        if names.contains(&name["MPI_".len()..]) {
            source += &format!("{prototype}\n");
            compared += 1;
        }
    }
    assert_eq!((names.len(), compared), (690, 690));
    let file = scratch("prototypes").join("prototypes.c");
    fs::write(&file, source).unwrap();
    succeed(Command::new(prefix().join("bin/mpicc")).args(["-fsyntax-only", "-w"]).arg(file));
}

#[test]
fn the_header_is_clean_in_every_dialect() {
    let header = fs::read_to_string(prefix().join("include/mpi.h")).unwrap();
    let macros = header.lines().filter_map(|line| line.strip_prefix("#define MPI_")?.split_once(' '));
    let uses: String = macros.map(|(name, _)| format!("(void)MPI_{name};\n")).collect();
    let file = scratch("dialects").join("uses.c");
    fs::write(&file, format!("#include <mpi.h>\n#include <mpi.h>\nint main(void) {{\n{uses}return 0;\n}}\n")).unwrap();
    for dialect in ["c99", "c11", "c17", "c2x", "c++98", "c++11", "c++17", "c++20"] {
        let (compiler, language) = if dialect.contains('+') { ("bin/mpicxx", "-xc++") } else { ("bin/mpicc", "-xc") };
        let flags = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", language, &format!("-std={dialect}")];
        succeed(Command::new(prefix().join(compiler)).args(flags).arg(&file));
    }
}
