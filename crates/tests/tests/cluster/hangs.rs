//! Deadlocks across hosts.

use super::*;

#[test]
#[ignore = "needs the cluster"]
fn a_deadlock_is_explained_across_hosts() {
    let program = compile(prefix(), "fixtures/stuck.c", &scratch("cluster-stuck"));
    let job = format!("mpirun --mca login_fanout 1 -H n1:2,n2:2,n3:2 {} absent", program.display());
    let words = ["ranks 0-1, 3-5: MPI_Allreduce at ", "stuck.c:", "rank 2 (n2, pid ", "cycle: 0 -> 2 -> 0"];
    fails(&job, 242, &words);
}

#[test]
#[ignore = "needs the cluster"]
fn a_message_that_the_network_holds_back_is_no_deadlock() {
    let program = compile(prefix(), "fixtures/patient.c", &scratch("cluster-patient"));
    // Rank 0 runs `cut` on n1, which then loses all that it sends to n2 for some seconds.
    let rules = "table inet f { chain c { type filter hook output priority 0; ip daddr 10.77.0.2 drop; }; }";
    let cut = format!("PATH=$PATH; nft '{rules}' || exit; (sleep \\$1; nft flush ruleset) &");
    let job = format!("mpirun --mca btl_tcp_if_include 10.77.0.0/24 -H n1,n2 {} cut", program.display());
    assert_eq!(lines(&format!("echo \"{cut}\" > cut; chmod +x cut; {job}")), "");
}
