//! Jobs over libfabric and UCX, with all ranks kept apart, on the providers that need no hardware.
//!
//! They run on the system's libraries, and on those of the conda prefix `$VOLLEY_TEST_FABRICS` if that is set.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use volley_tests::{compile, finish, mpirun, on_private_network, prefix, printed, scratch, succeed};
use volley_transport::fabric::Library;

/// Each with its ranks and settings.
const PROGRAMS: &[(&str, &str, &str)] = &[
    ("network/traffic", "3", ""),
    ("network/traffic", "2", "VOLLEY_SPIN_MICROS=0 VOLLEY_UNEXPECTED_LIMIT=100K"),
    ("network/background", "2", ""),
    ("network/sessions", "3", ""),
    ("network/constant", "2", "VOLLEY_RDMA_WINDOWS=true"),
    ("network/remapped", "2", "VOLLEY_RDMA_WINDOWS=true"),
    ("rma/windows", "2", "VOLLEY_RDMA_WINDOWS=true"),
    ("rma/random", "3", "VOLLEY_RDMA_WINDOWS=true"),
    ("p2p/modes", "2", ""),
    ("dynamic/ports", "2", ""),
    ("shmem/access", "2", ""),
    ("shmem/waits", "2", ""),
];

fn newer_prefix() -> Option<PathBuf> {
    env::var_os("VOLLEY_TEST_FABRICS").map(PathBuf::from)
}

fn job(program: &Path, ranks: &str, variables: &str) -> Command {
    let variables = variables.split_whitespace().map(|pair| pair.split_once('=').expect("NAME=value"));
    on_private_network(mpirun(prefix(), ranks, program).envs(variables))
}

fn passes_over(name: &str, network: &str) {
    let folder = scratch(&format!("fabric-{name}"));
    for &(source, ranks, settings) in PROGRAMS {
        let program = compile(prefix(), &format!("programs/{source}.c"), &folder);
        let job = || job(&program, ranks, &format!("{network} {settings}"));
        assert_eq!(succeed(&mut job()), "", "{source}");
        if let Some(newer) = newer_prefix() {
            assert_eq!(succeed(job().env("LD_LIBRARY_PATH", newer.join("lib"))), "", "{source}");
        }
    }
}

#[test]
fn programs_pass_over_libfabrics_tcp() {
    passes_over("ofi-tcp", "OMPI_MCA_btl=ofi,self FI_PROVIDER=tcp");
}

#[test]
fn programs_pass_over_libfabrics_shared_memory() {
    passes_over("ofi-shm", "OMPI_MCA_btl=ofi,self OMPI_MCA_btl_ofi_provider_include=shm");
}

#[test]
fn programs_pass_over_ucxs_tcp() {
    passes_over("ucx-tcp", "OMPI_MCA_btl=ucx,self UCX_TLS=tcp");
}

#[test]
fn programs_pass_over_ucxs_shared_memory() {
    passes_over("ucx-shm", "OMPI_MCA_btl=ucx,self UCX_TLS=sm");
}

#[test]
#[ignore = "takes minutes; `cargo xtask soft-roce` runs it"]
fn programs_pass_over_verbs_on_soft_roce() {
    let (folder, mut script) = (scratch("fabric-verbs"), String::new());
    let libraries = [PathBuf::new()].into_iter().chain(newer_prefix().map(|newer| newer.join("lib")));
    let chosen = ["network/constant", "network/remapped", "rma/windows", "p2p/modes"];
    for (index, (source, ranks, settings)) in PROGRAMS.iter().filter(|it| chosen.contains(&it.0)).enumerate() {
        let program = compile(prefix(), &format!("programs/{source}.c"), &folder);
        // The newer libraries run the first program only, since emulation is slow.
        for libraries in libraries.clone().take(if index == 0 { 2 } else { 1 }) {
            for network in ["OMPI_MCA_btl=ofi,self FI_PROVIDER=verbs", "OMPI_MCA_btl=ucx,self UCX_TLS=rc_v,ud_v"] {
                let [libraries, prefix, program] = [&libraries, prefix(), &program].map(Path::display);
                let job = format!("{network} {settings} LD_LIBRARY_PATH='{libraries}' '{prefix}/bin/mpirun'");
                script += &format!("echo {source} {network} {libraries}; {job} --timeout 300 -n {ranks} '{program}'\n");
            }
        }
    }
    fs::write(folder.join("script"), script).unwrap();
    let packages = env::var_os("VOLLEY_TEST_GUEST").expect("run `cargo xtask soft-roce`");
    assert!(Command::new("bash").arg("guest.sh").arg(packages).arg(folder).status().unwrap().success());
}

#[test]
fn programs_pass_over_a_provider_that_is_as_demanding_as_hardware() {
    let (folder, source) = (scratch("fabric-strict"), "fixtures/strict_fabric.c");
    let real = format!("-DREAL={:?}", succeed(Command::new("cc").arg("-print-file-name=libfabric.so.1")).trim());
    let flags = ["-Wall", "-Werror", "-shared", "-fPIC", "-Wl,-Bsymbolic", &real, source, "-o"];
    succeed(Command::new("cc").args(flags).arg(folder.join("libfabric.so.1")));
    for source in ["constant", "traffic"] {
        let program = compile(prefix(), &format!("programs/network/{source}.c"), &folder);
        for mode in ["VOLLEY_RDMA_WINDOWS=true", "STRICT_LOCAL=1"] {
            let mut job = job(&program, "2", &format!("OMPI_MCA_btl=ofi,self FI_PROVIDER=tcp {mode}"));
            assert_eq!(succeed(job.env("LD_LIBRARY_PATH", &folder)), "", "{source} with {mode}");
        }
    }
}

#[test]
fn a_library_is_loaded_only_when_needed_and_leaves_the_signals_alone() {
    let program = compile(prefix(), "fixtures/libraries.c", &scratch("fabric-libraries"));
    for (settings, loaded) in [
        ("OMPI_MCA_pml=ucx", ""),
        ("OMPI_MCA_pml=ucx OMPI_MCA_btl=^vader,tcp,openib", ""),
        ("OMPI_MCA_btl=tcp,self FI_PROVIDER=tcp", ""),
        ("OMPI_MCA_btl=ofi,self", "libfabric\n"),
        ("OMPI_MCA_btl=ucx,self", "libucp\n"),
    ] {
        assert_eq!(succeed(&mut job(&program, "2", settings)), loaded, "{settings}");
    }
}

#[test]
fn what_is_missing_is_named_once() {
    let folder = scratch("fabric-missing");
    let program = compile(prefix(), "fixtures/libraries.c", &folder);
    fs::write(folder.join("libucp.so.0"), "").unwrap();
    let spoilt = format!("OMPI_MCA_btl=ucx,self LD_LIBRARY_PATH={}", folder.display());
    for (settings, succeeds, words) in [
        (spoilt.as_str(), false, ["cannot use UCX: ", "install the library"]),
        ("OMPI_MCA_btl=usnic,self", false, ["no device for the provider usnic", "it offers "]),
        ("OMPI_MCA_btl=ofi,self FI_PROVIDER=absent", false, ["cannot use libfabric", "FI_PROVIDER=absent"]),
        ("OMPI_MCA_btl=ugni,tcp,self", true, ["uses TCP, not a fast network", "the provider gni"]),
    ] {
        let output = finish(&mut job(&program, "3", settings));
        let text = printed(&output);
        assert_eq!(output.status.success(), succeeds, "{settings}: {text}");
        assert!(words.iter().all(|word| text.matches(word).count() == 1), "{settings}: {text}");
    }
}

#[test]
fn volley_info_shows_what_a_job_would_open() {
    for (settings, line) in
        [("pml=ucx", "tcp/lo"), ("btl=ofi,self", " on lo (version "), ("btl=usnic,self", "no device")]
    {
        let (name, value) = settings.split_once('=').unwrap();
        let mut info = Command::new(prefix().join("bin/volley"));
        let text = succeed(&mut on_private_network(info.arg("info").env(format!("OMPI_MCA_{name}"), value)));
        assert!(text.contains(line), "{settings}: {text}");
        assert_eq!(text.contains("long message of the library's"), line != "no device", "{settings}: {text}");
    }
}

#[test]
fn ranks_that_have_opened_different_networks_meet_on_tcp() {
    let program = compile(prefix(), "programs/network/traffic.c", &scratch("fabric-mixed"));
    let mut command = mpirun(prefix(), "2", Path::new("/usr/bin/env"));
    command.arg("VOLLEY_TRANSPORTS=ucx,tcp,self").arg(&program);
    for others in ["VOLLEY_TRANSPORTS=ofi,tcp,self", "VOLLEY_TRANSPORTS=tcp,self"] {
        command.args([":", "-n", "1", "env", others]).arg(&program);
    }
    assert_eq!(succeed(&mut on_private_network(&command)), "");
}

#[test]
fn the_declarations_match_the_headers() {
    let ofi = ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_rma", "fi_tagged"].map(|it| format!("rdma/{it}.h"));
    let folder = scratch("fabric-headers");
    for (library, headers) in [(Library::Ofi, &ofi[..]), (Library::Ucx, &["ucp/api/ucp.h".into()])] {
        let includes = headers.iter().map(|header| format!("#include <{header}>\n"));
        let checks = library.assumptions().into_iter().map(|it| format!("_Static_assert({it}, \"{it}\");\n"));
        let source = folder.join(format!("{}.c", library.name()));
        fs::write(&source, includes.chain(checks).collect::<String>()).unwrap();
        for include in [PathBuf::from("/usr")].into_iter().chain(newer_prefix()).map(|it| it.join("include")) {
            succeed(Command::new("cc").args(["-fsyntax-only", "-w", "-I"]).arg(include).arg(&source));
        }
    }
}
