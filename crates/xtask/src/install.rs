//! Builds Volley and lays out a tree that works wherever it is moved.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cargo, output, read, root, run};

/// Each ABI's name in `libvolley.so`, and the names of its C library, the soname first.
const C_LIBRARIES: [(&str, &[&str]); 3] = [
    ("standard", &["libmpi_abi.so.1", "libmpi_abi.so"]),
    ("mpich", &["libmpi.so.12", "libmpich.so.12"]),
    ("openmpi", &["libmpi.so.40"]),
];

/// The libraries that need no other, each with its source.
const FREESTANDING_LIBRARIES: [(&str, &[&str]); 4] = [
    ("redirect", &["libvolley_redirect.so"]),
    ("monitoring_prof", &["libvolley_monitoring_prof.so", "ompi_monitoring_prof.so"]),
    ("cxx", &["libmpicxx.so.12", "libmpichcxx.so.12"]),
    ("cxx", &["libmpi_cxx.so.40"]),
];

/// What CMake, Meson and rsmpi ask pkg-config for.
const PACKAGE_NAMES: [&str; 7] = ["mpi", "mpi-c", "mpi-cxx", "ompi", "ompi-c", "ompi-cxx", "mpich"];

/// What cargo made.
pub struct Built {
    program: PathBuf,
    pub library: PathBuf,
    /// The folder of the generated `mpi.h` and `jumps.S`.
    pub generated: PathBuf,
    /// The folder of the generated `shmem.h` and `oshmem.c`.
    pub openshmem: PathBuf,
}

pub fn install(prefix: &Path, profile: &str) -> Result<()> {
    let built = build(profile)?;
    put(&prefix.join("bin/volley"), &read(&built.program)?, 0o755)?;
    for name in ["mpirun", "mpiexec", "mpicc", "mpicxx", "mpic++", "oshcc", "oshc++", "oshrun"] {
        link(&prefix.join("bin").join(name), "volley")?;
    }
    put(&prefix.join("include/mpi.h"), &read(&built.generated.join("mpi.h"))?, 0o644)?;
    put(&prefix.join("include/mpi-ext.h"), &read(&root().join("crates/libvolley/c/mpi-ext.h"))?, 0o644)?;

    let lib = prefix.join("lib");
    put(&lib.join("libvolley.so"), &read(&built.library)?, 0o755)?;
    let written = |name: &str| root().join("crates/libvolley/c").join(name).with_extension("c");
    let source = |abi| if abi == "openmpi" { built.generated.join("openmpi.c") } else { written(abi) };
    for (source, names) in FREESTANDING_LIBRARIES {
        shared_library(&built, &lib, names, |cc| cc.arg("-ffreestanding").arg(written(source)))?;
    }
    for (abi, names) in C_LIBRARIES {
        let sources = [built.generated.join("jumps.S"), source(abi), written("extensions"), built.library.clone()];
        shared_library(&built, &lib, names, |cc| cc.arg(format!("-DENTRIES=volley_{abi}_entries")).args(sources))?;
    }
    put(&prefix.join("share/volley/valgrind.supp"), &read(&root().join("crates/libvolley/valgrind.supp"))?, 0o644)?;
    benchmark(&built, prefix, &written("bench"))?;
    crate::fortran::install(&built, prefix)?;
    crate::openshmem::install(&built, prefix)?;
    put(&lib.join("pkgconfig/volley.pc"), pkg_config().as_bytes(), 0o644)?;
    PACKAGE_NAMES.iter().try_for_each(|name| link(&lib.join(format!("pkgconfig/{name}.pc")), "volley.pc"))
}

fn build(profile: &str) -> Result<Built> {
    let packages = ["--package", "libvolley", "--package", "volley-cli", "--lib", "--bin", "volley"];
    let log = output(
        cargo().args(["build", "--message-format=json-render-diagnostics", "--profile", profile]).args(packages),
    )?;
    let messages = serde_json::Deserializer::from_slice(&log).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let find = |pointer: &str, wanted: &dyn Fn(&str) -> bool| {
        let mut paths = messages.iter().filter_map(|message| message.pointer(pointer)?.as_str());
        paths.find(|path| wanted(path)).map(PathBuf::from).with_context(|| format!("cargo reported no {pointer}"))
    };
    Ok(Built {
        program: find("/executable", &|path| path.ends_with("/volley"))?,
        library: find("/filenames/0", &|path| path.ends_with("/liblibvolley.so"))?,
        generated: find("/out_dir", &|path| path.contains("/build/volley-binding-"))?,
        openshmem: find("/out_dir", &|path| path.contains("/build/volley-shmem-"))?,
    })
}

/// Compiles a small library into `lib`, where it finds those that it needs. Its soname is the first of its names.
pub fn shared_library(
    built: &Built,
    lib: &Path,
    names: &[&str],
    inputs: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<()> {
    let (soname, aliases) = names.split_first().expect("a library has a name");
    // Not beside cargo's own output, since cargo puts that folder on the library path of all that it runs.
    let library = built.generated.join(soname).with_added_extension(std::process::id().to_string());
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-O1", "-fno-stack-protector", "-nostdlib", "-o"]).arg(&library);
    cc.arg(format!("-Wl,-soname,{soname},-rpath,$ORIGIN,--enable-new-dtags,-z,defs,-z,noseparate-code,-O1"));
    run(inputs(&mut cc))?;
    put(&lib.join(soname), &read(&library)?, 0o755)?;
    fs::remove_file(&library)?;
    aliases.iter().try_for_each(|alias| link(&lib.join(alias), soname))
}

/// Compiles the ranks' program of `volley bench`, so that using it takes no compiler.
fn benchmark(built: &Built, prefix: &Path, source: &Path) -> Result<()> {
    let program = built.generated.join("bench").with_added_extension(std::process::id().to_string());
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-Wl,-rpath,$ORIGIN/../lib,--allow-shlib-undefined", "-I"]).arg(prefix.join("include"));
    run(cc.arg(source).arg(prefix.join("lib/libmpi_abi.so.1")).arg("-o").arg(&program))?;
    put(&prefix.join("libexec/volley-bench"), &read(&program)?, 0o755)?;
    Ok(fs::remove_file(&program)?)
}

fn pkg_config() -> String {
    format!(
        "prefix=${{pcfiledir}}/../..
includedir=${{prefix}}/include
libdir=${{prefix}}/lib

Name: Volley
Description: MPI 5.0, standard ABI
Version: {}
Cflags: -I${{includedir}}
Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -lmpi_abi
",
        env!("CARGO_PKG_VERSION")
    )
}

/// Leaves an unchanged file alone, so that builds that depend on it stay fresh. A changed one is replaced in one
/// step, so that running programs keep the old one.
pub fn put(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    replace(path, |new| fs::write(new, contents).and_then(|()| fs::set_permissions(new, Permissions::from_mode(mode))))
}

pub fn link(path: &Path, target: &str) -> Result<()> {
    replace(path, |new| symlink(target, new))
}

fn replace(path: &Path, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let new = path.with_added_extension(std::process::id().to_string());
    fs::create_dir_all(path.parent().expect("a path inside the prefix"))
        .and_then(|()| create(&new))
        .and_then(|()| fs::rename(&new, path))
        .with_context(|| format!("cannot install {}", path.display()))
}
