//! The project's chores: `cargo xtask COMMAND`.

mod aarch64;
mod cluster;
mod debian;
mod fortran;
mod install;
mod openshmem;
mod package;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use install::install;

const USAGE: &str = "usage:
  cargo xtask install --prefix DIR [--profile dev]   build Volley and install it in DIR
  cargo xtask package [--profile dev]                write a wheel, a .deb and a tarball to dist/
  cargo xtask demo                                   solve the heat equation on 4 ranks
  cargo xtask cluster N [COMMAND...]                 run a command, or a shell, on a test cluster of N hosts
  cargo xtask gpu [PREFIX]                           check and time Volley on this machine's GPUs
  cargo xtask soak                                   run the long forms of the tests of soaks, kills and scarcity
  cargo xtask soft-roce                              run the tests over verbs, in a virtual machine
  cargo xtask aarch64 [ARGUMENT...]                  run the tests for AArch64, under qemu-user
  cargo xtask test                                   run every test, installing what they need";

/// The MPI Forum's table of procedures, against which a test holds ours.
const FORUM_DATA: &str = "pympistandard==0.2.0";
/// As many as the largest test needs.
const CLUSTER_HOSTS: u32 = 64;

/// Programs that the tests run, each with its Debian package.
const TEST_TOOLS: [(&str, &str); 10] = [
    ("chromium", "chromium"),
    ("ip", "iproute2"),
    ("mpicc.mpich", "mpich libmpich-dev"),
    ("mpicc.openmpi", "openmpi-bin libopenmpi-dev"),
    ("gfortran", "gfortran"),
    ("valgrind", "valgrind"),
    ("cmake", "cmake"),
    ("meson", "meson"),
    ("fi_info", "libfabric-bin libfabric-dev"),
    ("ucx_info", "ucx-utils libucx-dev"),
];

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["install", "--prefix", prefix] => install(Path::new(prefix), "release"),
        ["install", "--prefix", prefix, "--profile", profile]
        | ["install", "--profile", profile, "--prefix", prefix] => install(Path::new(prefix), profile),
        ["package"] => package::package("release"),
        ["package", "--profile", profile] => package::package(profile),
        ["cluster", hosts, ref command @ ..] => {
            let hosts = hosts.parse().ok().filter(|hosts| (1..=cluster::MAX_HOSTS).contains(hosts));
            let hosts = hosts.with_context(|| format!("a cluster has 1 to {} hosts", cluster::MAX_HOSTS))?;
            Err(cluster::command(hosts)?.args(if command.is_empty() { &["bash"] } else { command }).exec().into())
        }
        ["gpu"] => install(&target().join("gpu"), "release").and_then(|()| gpu(&target().join("gpu"))),
        ["gpu", prefix] => gpu(Path::new(prefix)),
        ["soak"] => soak(),
        ["soft-roce"] => soft_roce(),
        ["aarch64", ref arguments @ ..] => aarch64::test(arguments),
        ["demo"] => demo(),
        ["test"] => test(),
        _ => bail!(USAGE),
    }
}

fn demo() -> Result<()> {
    let prefix = target().join("demo");
    install(&prefix, "release")?;
    let program = prefix.join("heat");
    run(Command::new(prefix.join("bin/mpicc"))
        .arg(root().join("examples/heat.c"))
        .args(["-O2", "-lm", "-o"])
        .arg(&program))?;
    run(Command::new(prefix.join("bin/mpirun")).args(["-n", "4"]).arg(&program).env_remove("LD_LIBRARY_PATH"))
}

fn gpu(prefix: &Path) -> Result<()> {
    run(Command::new(root().join("crates/tests/gpu/run")).arg(prefix))
}

fn soak() -> Result<()> {
    install_tools(&TEST_TOOLS)?;
    let prefix = target().join("soak");
    install(&prefix, "release")?;
    let variables = [("VOLLEY_TEST_PREFIX", prefix.as_path()), ("VOLLEY_TEST_LONG", Path::new("1"))];
    let test = ["test", "--package", "volley-tests", "--test"];
    run(cargo().args(test).args(["ordeals", "--", "--show-output"]).envs(variables))?;
    run(cluster::command(2)?
        .arg(env!("CARGO"))
        .args(test)
        .args(["cluster", "--offline", "kills", "--", "--ignored", "--show-output"])
        .current_dir(root())
        .envs(variables))
}

fn soft_roce() -> Result<()> {
    install_tools(&TEST_TOOLS)?;
    let prefix = target().join("soft-roce");
    install(&prefix, "release")?;
    let guest = debian::unpacked("guest", "linux-image-amd64 qemu-system-x86 busybox-static")?;
    run(cargo()
        .args(["test", "--package", "volley-tests", "--test", "fabric", "--", "--ignored", "--nocapture"])
        .envs([("VOLLEY_TEST_GUEST", guest), ("VOLLEY_TEST_PREFIX", prefix)])
        .envs(newer_fabrics()?))
}

fn test() -> Result<()> {
    let (prefix, python) = (target().join("prefix"), target().join("python"));
    if !python.join("pympistandard").exists() {
        let quietly = ["--quiet", "--disable-pip-version-check"];
        run(Command::new("python3").args(["-m", "pip", "install", FORUM_DATA, "--target"]).arg(&python).args(quietly))?;
    }
    install_tools(&TEST_TOOLS)?;
    install(&prefix, "dev")?;
    let packages = target().join("test-packages");
    _ = fs::remove_dir_all(&packages);
    package::pack(&prefix, &packages.join("debian"), &packages)?;
    let variables = [("VOLLEY_TEST_PREFIX", &prefix), ("VOLLEY_TEST_PACKAGES", &packages)];
    run(cargo().args(["test", "--workspace", "--no-fail-fast"]).envs(variables).envs(newer_fabrics()?))?;
    run(cluster::command(CLUSTER_HOSTS)?
        .args([env!("CARGO"), "test", "--offline", "--workspace", "--test", "cluster", "--", "--ignored"])
        .current_dir(root())
        .env("VOLLEY_TEST_PREFIX", &prefix))?;
    run(cargo()
        .args(["test", "--package", "volley-transport", "--lib", "model", "--target-dir"])
        .arg(target().join("loom"))
        .env("RUSTFLAGS", "--cfg loom"))
}

fn install_tools(tools: &[(&str, &str)]) -> Result<()> {
    let is_missing = |program| Command::new(program).arg("--version").output().is_err();
    let packages: Vec<_> = tools.iter().filter(|tool| is_missing(tool.0)).map(|tool| tool.1).collect();
    if packages.is_empty() {
        return Ok(());
    }
    let script = "[ $(id -u) = 0 ] || sudo=sudo
        $sudo apt-get update && $sudo apt-get install --yes --no-install-recommends $0";
    run(Command::new("sh").args(["-c", script, &packages.join(" ")]).env("DEBIAN_FRONTEND", "noninteractive"))
}

/// Where `micromamba` is installed, the tests run on conda-forge's libfabric and UCX too, which are newer.
fn newer_fabrics() -> Result<Option<(&'static str, PathBuf)>> {
    let prefix = conda(&target().join("fabrics"), "lib/libucp.so.0", &["libfabric", "ucx"])?;
    Ok(prefix.map(|prefix| ("VOLLEY_TEST_FABRICS", prefix)))
}

/// Installs packages of conda-forge's in `prefix`, unless that has `file`. `None` for want of `micromamba`.
fn conda(prefix: &Path, file: &str, packages: &[&str]) -> Result<Option<PathBuf>> {
    if !prefix.join(file).exists() {
        if Command::new("micromamba").arg("--version").output().is_err() {
            return Ok(None);
        }
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
        run(Command::new("micromamba").args(create).arg(prefix).args(packages))?;
    }
    Ok(Some(prefix.into()))
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate lies in crates/")
}

fn target() -> PathBuf {
    root().join("target")
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(output.stdout)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
