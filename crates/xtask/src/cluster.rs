//! A cluster of test hosts on this machine. `cluster.sh` builds it.

use std::process::Command;

use anyhow::Result;

use crate::{debian, root};

pub const MAX_HOSTS: u32 = 250;

/// Debian's names. They are unpacked and not installed, so no service starts and no other `mpirun` enters `PATH`.
const PACKAGES: &str =
    "openssh-server openssh-client slurmctld slurmd slurm-client munge libpmix-dev mpich openmpi-bin nftables iproute2";

/// The command that brings up a cluster, runs its arguments on the head, and takes the cluster down. It needs root.
pub fn command(hosts: u32) -> Result<Command> {
    let mut command = Command::new("bash");
    command
        .arg(root().join("crates/xtask/cluster.sh"))
        .arg(debian::unpacked("cluster", PACKAGES)?)
        .arg(hosts.to_string());
    Ok(command)
}
