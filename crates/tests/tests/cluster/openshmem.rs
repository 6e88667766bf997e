//! OpenSHMEM where some PEs map each other's heaps and others send messages.

use super::*;

#[test]
#[ignore = "needs the cluster"]
fn neighbours_and_far_pes_work_on_the_same_memory() {
    // The hosts share their cores without knowing it, so PEs that poll would wait for a time slice each time.
    for (name, options) in [("atomics", ""), ("teams", ""), ("waits", "--mca yield_when_idle 1")] {
        let program = compile(prefix(), &format!("programs/shmem/{name}.c"), &scratch("cluster-openshmem"));
        assert_eq!(lines(&format!("oshrun {options} -H n1:2,n2:2 {}", program.display())), "");
    }
}
