//! Slurm allocations, and ranks that other launchers start.

use super::*;

/// Each starts two ranks on n1 and two on n2.
const LAUNCHERS: [&str; 4] = [
    "srun -Q -K --mpi=pmi2 -w n[1-2] --ntasks-per-node 2",
    "srun -Q -K --mpi=pmix -w n[1-2] --ntasks-per-node 2 -m cyclic",
    "mpiexec.hydra -hosts n1:2,n2:2",
    "HOME=$PWD mpirun.openmpi --allow-run-as-root --bind-to none --mca orte_tmpdir_base $PWD -H n1:2,n2:2",
];

#[test]
#[ignore = "needs the cluster"]
fn an_allocation_gives_the_hosts_and_srun_starts_the_agents() {
    let allocation = "salloc -Q -w n[1-3] --ntasks-per-node 2";
    let step = "sh -c 'echo $SLURMD_NODENAME $SLURM_STEP_ID $SLURM_NTASKS ${SSH_CONNECTION-no ssh}' | sort -u";
    assert_eq!(lines(&format!("{allocation} mpirun {step}")), "n1 0 6 no ssh,n2 0 6 no ssh,n3 0 6 no ssh");
    assert_eq!(lines(&format!("seq 3 | {allocation} mpirun -n 1 cat")), "1,2,3");
    assert_eq!(
        lines(&format!("{allocation} mpirun -launcher ssh -H n2 sh -c 'echo ${{SSH_CONNECTION##* }}'")),
        "22,22"
    );
    fails(&format!("{allocation} mpirun --prefix /absent echo"), 1, &["host 'n", "/absent/bin/volley"]);
}

#[test]
#[ignore = "needs the cluster"]
fn a_batch_script_runs_a_job_on_all_its_nodes() {
    let batch = r#"mkfifo done; sbatch -Q -N 4 -n 8 -c 2 -o out --wrap "mpirun $P; echo > done" >/dev/null; read < done; cat out"#;
    assert_eq!(lines(batch), "8 ranks on 4 nodes sum to 28");
}

#[test]
#[ignore = "needs the cluster"]
fn other_launchers_start_one_job() {
    for launcher in LAUNCHERS {
        assert_eq!(lines(&format!("{launcher} $P")), "4 ranks on 2 nodes sum to 6", "{launcher}");
    }
    assert_eq!(lines(&format!("{} $P names", LAUNCHERS[2])), "found");
    assert_eq!(lines(&format!("{} $P names", LAUNCHERS[3])), "found");
    assert_eq!(lines("srun -Q --mpi=pmi2 -w n2 $P spawn"), "child on n2,child on n2");
}

#[test]
#[ignore = "needs the cluster"]
fn a_failure_ends_another_launchers_job() {
    for launcher in LAUNCHERS {
        for (how, words) in [("abort", "rank 3 of 4"), ("leave", "without calling MPI_Finalize")] {
            let outcome = run(&format!("{launcher} $P {how}"));
            assert!(
                ![0, 124].contains(&outcome.status) && outcome.stderr.contains(words),
                "{launcher} {how}: {outcome:?}"
            );
        }
    }
    assert!(run("srun -Q --mpi=none -n 2 $P").stderr.contains("--mpi=pmi2"));
}
