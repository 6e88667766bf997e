//! Programs that Debian's MPICH and Open MPI compiled and linked, run by Volley's `mpirun`.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use volley_codegen::Peer;
use volley_tests::{build, failure, mpirun, prefix, scratch, succeed};

const PEERS: [(Peer, &str); 2] = [(Peer::Mpich, "mpich"), (Peer::OpenMpi, "openmpi")];

/// C statements that hold each constant that the peer's header has against our table.
fn constant_checks(peer: Peer, name: &str, folder: &Path) -> String {
    let empty = folder.join("empty.c");
    fs::write(&empty, "#include <mpi.h>\n").unwrap();
    let header = succeed(Command::new(format!("mpicc.{name}")).args(["-E", "-dD"]).arg(empty));
    let words: Vec<_> = header.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let (mut checks, all) = (String::new(), peer.constants());
    let is_declared = |name| words.contains(&format!("MPI_{name}").as_str());
    // Open MPI's header names LB and UB only to reject them.
    let known: Vec<_> = all.iter().filter(|it| is_declared(it.name) && !["LB", "UB"].contains(&it.name)).collect();
    assert!(known.len() * 10 > all.len() * 9, "{name}'s header has only {} of {} constants", known.len(), all.len());
    for constant in known {
        let (name, value) = (constant.name, constant.value);
        let family = match constant.kind {
            "datatype" => "Type".to_owned(),
            kind => kind.chars().take(1).flat_map(char::to_uppercase).chain(kind.chars().skip(1)).collect(),
        };
        _ = match (constant.sort, constant.symbol) {
            ("handle", Some(symbol)) => {
                writeln!(
                    checks,
                    "CHECK((void *)MPI_{name} == &{symbol}); CHECK_EQ(MPI_{family}_c2f(MPI_{name}), {value});"
                )
            }
            // MPICH gives the null handle for a datatype that its compiler lacked.
            ("handle", None) => {
                writeln!(
                    checks,
                    "if ((long)MPI_{name} != MPI_DATATYPE_NULL) CHECK_EQ((unsigned)(long)MPI_{name}, {value});"
                )
            }
            _ => writeln!(checks, "CHECK_EQ(MPI_{name}, {value});"),
        };
    }
    checks
}

/// Open MPI's integers for handles are in its Fortran header.
#[test]
fn fortran_handles_are_open_mpis() {
    let folders = succeed(Command::new("mpicc.openmpi").arg("--showme:incdirs"));
    let text =
        folders.split_whitespace().find_map(|folder| fs::read_to_string(format!("{folder}/mpif-handles.h")).ok());
    let text = text.expect("Open MPI has mpif-handles.h");
    let pairs = text.lines().filter_map(|line| line.trim().strip_prefix("parameter (MPI_")?.split_once('='));
    let constants = Peer::OpenMpi.constants();
    let matched = pairs.filter_map(|(name, value)| Some((constants.iter().find(|it| it.name == name)?, value)));
    let count =
        matched.inspect(|(ours, value)| assert_eq!(format!("{})", ours.value), *value, "{}", ours.name)).count();
    assert!(count > 80, "only {count} handles were compared");
}

/// The loader prints a warning if an object that the program copies has another size here.
#[test]
fn every_constant_and_layout_is_the_peers() {
    for (peer, name) in PEERS {
        let folder = scratch(&format!("constants-{name}"));
        fs::write(folder.join("constants.inc"), constant_checks(peer, name, &folder)).unwrap();
        let arguments = ["-no-pie", "-fno-pie", "-I", folder.to_str().unwrap(), "fixtures/peer.c"];
        let program = build(format!("mpicc.{name}"), &arguments, folder.join("peer"));
        assert_eq!(succeed(&mut mpirun(prefix(), "2", &program)), "");
    }
}

#[test]
fn a_run_path_and_a_wrapper_script_do_not_keep_the_old_mpi() {
    for (_, name) in PEERS {
        let folder = scratch(&format!("run-path-{name}"));
        let rpath = format!("-Wl,--disable-new-dtags,-rpath,/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        build(format!("mpicc.{name}"), &["fixtures/vendor.c", &rpath], folder.join("vendor"));
        let mut job = mpirun(prefix(), "2", Path::new("/bin/sh"));
        assert_eq!(succeed(job.args(["-c", "./vendor; true"]).current_dir(folder)), "Volley, 2 ranks\n");
    }
}

#[test]
fn the_cpp_bindings_may_be_linked_but_not_used() {
    for (_, name) in PEERS {
        let (folder, wrapper) = (scratch(&format!("cpp-{name}")), format!("mpicxx.{name}"));
        let linked = build(&wrapper, &["-Wl,--no-as-needed", "fixtures/vendor.c"], folder.join("linked"));
        assert_eq!(succeed(&mut mpirun(prefix(), "2", &linked)), "Volley, 2 ranks\n");
        let used = build(&wrapper, &["fixtures/bindings.cpp"], folder.join("used"));
        assert!(failure(&mut mpirun(prefix(), "1", &used)).contains("uses MPI's C++ bindings"));
    }
}

#[test]
fn two_mpis_in_one_program_give_one_error() {
    let arguments = ["-Wl,--no-as-needed", "fixtures/vendor.c", "-l:libmpi.so.40"];
    let program = build("mpicc.mpich", &arguments, scratch("two-mpis").join("both"));
    let message = failure(&mut mpirun(prefix(), "3", &program));
    assert_eq!(message.matches("loaded two MPI libraries").count(), 1, "{message}");
}
