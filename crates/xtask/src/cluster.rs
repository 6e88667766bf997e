//! A cluster of test hosts on this machine. `cluster.sh` builds it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{output, root, run, target};

pub const MAX_HOSTS: u32 = 250;

/// Debian's names. They are unpacked and not installed, so no service starts and no other `mpirun` enters `PATH`.
const PACKAGES: &str =
    "openssh-server openssh-client slurmctld slurmd slurm-client munge libpmix-dev mpich openmpi-bin nftables iproute2";

/// The command that brings up a cluster, runs its arguments on the head, and takes the cluster down. It needs root.
pub fn command(hosts: u32) -> Result<Command> {
    let mut command = Command::new("bash");
    command.arg(root().join("crates/xtask/cluster.sh")).arg(packages()?).arg(hosts.to_string());
    Ok(command)
}

/// A folder with the files of those packages, and of those that they need, which the machine lacks.
fn packages() -> Result<PathBuf> {
    let folder = target().join("cluster");
    let (archives, files, stamp) = (folder.join("archives"), folder.join("files"), folder.join("packages"));
    if fs::read_to_string(&stamp).is_ok_and(|unpacked| unpacked == PACKAGES) {
        return Ok(files);
    }
    for folder in [archives.join("partial"), files.join("etc"), files.join("usr")] {
        fs::create_dir_all(folder)?;
    }
    output(Command::new("apt-get").args(["update", "-qq"]))?;
    output(
        Command::new("apt-get")
            .args(["install", "-qq", "--download-only", "--no-install-recommends", "-o", "APT::Sandbox::User=root"])
            .arg(format!("-oDir::Cache::archives={}", archives.display()))
            .args(PACKAGES.split(' ')),
    )?;
    for archive in fs::read_dir(&archives)? {
        let archive = archive?.path();
        if archive.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&files))?;
        }
    }
    // Debian links /lib to /usr/lib.
    if files.join("lib").exists() {
        run(Command::new("cp").args(["-a", "lib", "usr"]).current_dir(&files))?;
    }
    fs::remove_dir_all(archives)?;
    fs::write(stamp, PACKAGES)?;
    Ok(files)
}
