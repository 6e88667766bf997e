//! A few seconds of random programs on each network.

use std::process::Command;

fn passes(network: &str, first: u64, programs: u64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_volley-random"));
    command.args([network, &format!("{first}..{}", first + programs)]);
    if network != "sim" {
        command.env("VOLLEY_TEST_PREFIX", volley_tests::prefix());
    }
    assert_eq!(volley_tests::succeed(&mut command), format!("{network}: {programs} programs passed\n"));
}

#[test]
fn random_programs_pass_on_simulated_ranks() {
    passes("sim", 0, 3000);
}

#[test]
fn random_programs_pass_on_shared_memory() {
    passes("shm", 0, 200);
}

#[test]
fn random_programs_pass_on_every_network() {
    for (network, job) in ["tcp", "ofi-tcp", "ofi-shm", "ucx-tcp", "ucx-shm"].into_iter().zip(5..) {
        passes(network, 40 * job, 40);
    }
}
