//! Messages between hosts: which addresses they take, and what a bad network does to them.

use super::faults::filter;
use super::*;

/// Two ranks on each of two hosts, which all send to each other at once.
fn traffic(options: &str) -> String {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| compile(prefix(), "programs/network/traffic.c", &scratch("cluster-traffic")));
    format!("mpirun {options} -H n1:2,n2:2 {}", PROGRAM.display())
}

#[test]
#[ignore = "needs the cluster"]
fn ranks_find_the_address_that_leads_to_their_peer() {
    // Both hosts get a bridge of one address, and IPv4 between them vanishes. So only the last address, IPv6, works.
    let bridges = "for h in n1 n2; do on $h ip link add docker0 up type bridge
        on $h ip address add 172.17.0.1/16 dev docker0; done";
    let (cut, job) = (filter("n2", "ip saddr 10.77.0.1 drop"), traffic("--mca tcp_timeout 1000"));
    assert_eq!(
        lines(&format!("{bridges}; {cut}; {job}; echo $?; for h in n1 n2; do on $h ip link del docker0; done")),
        "0"
    );
}

#[test]
#[ignore = "needs the cluster"]
fn a_peer_out_of_reach_is_named_with_its_host() {
    let cut = filter("n2", "ip saddr 10.77.0.1 drop");
    let job = "mpirun --mca tcp_timeout 1 --mca btl_tcp_if_include 10.77.0.0/24 -H n1,n2 $P";
    fails(&format!("{cut}; {job}"), 58, &["cannot connect to rank", " on n", "10.77.0.", "no answer in 1s"]);
}

#[test]
#[ignore = "needs the cluster"]
fn lost_packets_lose_no_data() {
    assert_eq!(lines(&format!("{}; {}", filter("n2", "numgen inc mod 50 == 3 drop"), traffic(""))), "");
}

#[test]
#[ignore = "needs the cluster"]
fn the_benchmark_visits_each_host() {
    let Outcome { status, stdout, stderr } = run("volley bench -H n1:2,n2,n3");
    let expected = ["4 ranks on 3 hosts", "by shared memory", "by network", " n2 ", " n3 "];
    assert!(status == 0 && expected.iter().all(|text| stdout.contains(text)), "{stdout}{stderr}");
}

/// UCX would find the memory that the hosts of this cluster share.
const FABRICS: [&str; 2] = ["--mca pml cm --mca mtl ofi", "--mca pml ucx -x UCX_TLS=tcp"];

#[test]
#[ignore = "needs the cluster"]
fn libfabric_and_ucx_serve_between_hosts() {
    for fabric in FABRICS {
        // With Volley's own port shut, only the library can get through.
        let cut = filter("n2", "tcp dport 7000-7009 drop; tcp sport 7000-7009 drop");
        let job = traffic(&format!("{fabric} --mca tcp_port_min 7000 --mca tcp_port_range 10"));
        assert_eq!(lines(&format!("{cut}; {job}; echo $?")), "0");
    }
}

#[test]
#[ignore = "needs the cluster"]
fn a_peer_that_a_library_cannot_reach_is_named_with_its_host() {
    let cut = filter("n2", "ip saddr 10.77.0.1 drop");
    let job = format!("mpirun --mca tcp_timeout 1 {} -H n1,n2 $P", FABRICS[0]);
    fails(&format!("{cut}; {job}"), 58, &["cannot connect to rank", " on n", "libfabric tcp"]);
}
