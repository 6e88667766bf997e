//! The installed tree: what its library exports, and that it works wherever it is put.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use volley_tests::{compile, mpirun, prefix, scratch, succeed};

/// The symbols that a library defines, each with `nm`'s letter for its kind.
fn exports(library: &str) -> BTreeSet<(String, String)> {
    let listing =
        succeed(Command::new("nm").args(["-D", "--defined-only", "-P"]).arg(prefix().join("lib").join(library)));
    let symbol = |line: &str| line.split_once(' ').map(|(name, rest)| (name.to_owned(), rest[..1].to_owned()));
    listing.lines().filter_map(symbol).collect()
}

#[test]
fn the_library_exports_only_procedures_each_as_a_weak_and_a_profiling_name() {
    let mut exported = exports("libmpi_abi.so.1");
    exported.retain(|(name, _)| !name.starts_with("MPIX_"));
    let forms = volley_codegen::procedures().into_iter().flat_map(|procedure| procedure.forms());
    let names = |(name, _)| [(format!("MPI_{name}"), "W".to_owned()), (format!("PMPI_{name}"), "T".to_owned())];
    let expected: BTreeSet<_> = forms.flat_map(names).collect();
    assert_eq!(exported, expected);
    assert!(exports("libvolley.so").iter().all(|(name, _)| name.starts_with("volley_")));
}

#[test]
fn each_abi_exports_every_procedure() {
    for library in ["libmpi_abi.so.1", "libmpi.so.12", "libmpi.so.40"] {
        let exported: BTreeSet<_> = exports(library).into_iter().map(|(name, _)| name).collect();
        let forms = volley_codegen::procedures().into_iter().flat_map(|procedure| procedure.forms());
        let names = forms.flat_map(|(name, _)| [format!("MPI_{name}"), format!("PMPI_{name}")]);
        assert_eq!(names.filter(|name| !exported.contains(name)).collect::<Vec<_>>(), [""; 0], "{library}");
    }
}

#[test]
fn a_moved_tree_builds_and_runs_the_example() {
    let folder = scratch("moved");
    let moved = folder.join("a new place");
    succeed(Command::new("cp").arg("-a").arg(prefix().join(".")).arg(&moved));
    let program = compile(&moved, "../../examples/heat.c", &folder);
    let libraries = succeed(Command::new("ldd").arg(&program).env_remove("LD_LIBRARY_PATH"));
    assert_eq!(libraries.matches("a new place/lib/").count(), 2, "{libraries}");
    assert!(succeed(&mut mpirun(&moved, "3", &program)).ends_with(": correct\n"));
}

#[test]
fn pkg_config_gives_flags_that_build_a_program() {
    let program = scratch("pkg-config").join("counted");
    let flags = succeed(
        Command::new("pkg-config")
            .args(["--cflags", "--libs", "mpi"])
            .env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")),
    );
    succeed(
        Command::new("sh")
            .arg("-c")
            .arg(format!("cc fixtures/counted.c {flags} -o \"$0\"", flags = flags.trim()))
            .arg(&program),
    );
    assert_eq!(succeed(&mut mpirun(prefix(), "2", &program)), "");
}

#[test]
fn a_profiler_overrides_a_procedure_whether_linked_or_preloaded() {
    let folder = scratch("profiler");
    let (linked, library) = (folder.join("linked"), folder.join("profiler.so"));
    let mpicc = || Command::new(prefix().join("bin/mpicc"));
    succeed(mpicc().args(["fixtures/counted.c", "fixtures/profiler.c", "-o"]).arg(&linked));
    succeed(mpicc().args(["-shared", "-fPIC", "fixtures/profiler.c", "-o"]).arg(&library));
    let plain = compile(prefix(), "fixtures/counted.c", &folder);
    assert_eq!(succeed(&mut mpirun(prefix(), "1", &linked)), "3 sends\n");
    assert_eq!(succeed(Command::new(plain).env("LD_PRELOAD", &library).env_remove("LD_LIBRARY_PATH")), "3 sends\n");
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn an_error_handler_in_cpp_may_throw() {
    let program = scratch("throwing").join("throwing");
    succeed(Command::new(prefix().join("bin/mpicxx")).args(["fixtures/throwing.cpp", "-o"]).arg(&program));
    succeed(&mut mpirun(prefix(), "1", &program));
}
