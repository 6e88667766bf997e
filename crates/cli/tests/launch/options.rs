//! What the command line makes of a job, and the mistakes that are found before it starts.

use super::*;

#[test]
fn ranks_know_their_places() {
    let show = "sh -c 'echo $0 $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID $OMPI_NUM_APP_CTX'";
    let lines = sorted_lines(&format!("mpiexec --oversubscribe --allow-run-as-root -np 2 {show} a : -n 1 {show} b"));
    assert_eq!(lines, ["a 0/3 0/3 0 2", "a 1/3 1/3 1 2", "b 2/3 2/3 2 2"]);
}

#[test]
fn ranks_get_no_stray_descriptors_signals_or_library_path() {
    let show = "sh -c 'echo $LD_LIBRARY_PATH; ls /proc/self/fd'; ";
    let signals = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    assert_eq!(
        output(&format!("mpirun -n 1 {show} mpirun -n 1 {signals}")),
        output(&format!("{show} {signals}; true"))
    );
}

#[test]
fn variables_reach_the_job_or_one_program() {
    let show = "sh -c 'echo $PMI_RANK $A $B $C'";
    assert_eq!(sorted_lines(&format!("C=c mpirun -x A=1 -n 1 {show} : -x B=2 -n 1 {show}")), ["0 1 c", "1 1 2 c"]);
    assert_eq!(sorted_lines(&format!("mpirun -env A 1 -n 1 {show} : -genv B 2 -n 1 {show}")), ["0 1 2", "1 2"]);
    assert_eq!(output(&format!("A=a B=b C=c mpirun -genvlist A -x C -n 1 {show}")), "0 a c\n");
    assert_eq!(output(&format!("mpirun --mca mca_base_env_list 'A=1;B=2' -n 1 {show}")), "0 1 2\n");
}

#[test]
fn the_command_line_beats_the_environment_inside_a_rank() {
    let info = output(
        "VOLLEY_EAGER_LIMIT=1 mpirun --mca btl_sm_eager_limit 8192 --mca coll_tuned_priority 9 -n 1 volley info",
    );
    assert!(info.contains("eager_limit = 8K") && info.contains("coll_tuned_priority = 9"), "{info}");
}

#[test]
fn programs_are_found_from_either_folder() {
    let setup = "mkdir w; printf '#!/bin/sh\\nbasename $PWD' | tee here > w/there; chmod +x here w/there;";
    let jobs = "mpirun -n 1 --wdir w ./here; mpirun -n 1 -wdir w there; mpirun -n 1 --path w -wd . there | wc -l";
    assert_eq!(output(&format!("{setup} {jobs}")), "w\nw\n1\n");
}

#[test]
fn programs_can_come_from_a_file() {
    let file = r#"printf '\xef\xbb\xbf# two\r\n-n 2 echo "a  #b"\r\n\r\n-np 1\techo c # note' > apps"#;
    assert_eq!(sorted_lines(&format!("{file}; mpirun --app apps")), ["a  #b", "a  #b", "c"]);
}

#[test]
fn without_n_the_slots_decide() {
    let first_cpu = "taskset -c $(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)";
    for (launcher, ranks) in [
        (&*format!("{first_cpu} mpirun"), 1),
        ("mpirun -H localhost:3,$HOSTNAME", 4),
        ("mpirun -ppn 5", 5),
        ("mpirun -N 3", 3),
        ("SLURM_JOB_NODELIST=$HOSTNAME SLURM_TASKS_PER_NODE=7 mpirun", 7),
        ("printf 'localhost\\n%.0s' 1 2 3 > f; PBS_NODEFILE=f mpirun", 3),
        (r"printf '\xef\xbb\xbflocalhost\tslots=2 # a\r\n\r\n127.0.0.1:3' > f; mpirun --hostfile f", 5),
        (r"printf 'other slots=9\nlocalhost slots=3' > f; mpirun --hostfile f --host localhost", 3),
    ] {
        assert_eq!(output(&format!("{launcher} echo")).len(), ranks, "{launcher}");
    }
}

#[test]
fn ranks_run_where_the_report_says() {
    let show = "grep -oP 'Cpus_allowed_list:\\s*\\K.*' /proc/self/status";
    let outcome = run(&format!("mpirun -n 1 --bind-to hwthread --report-bindings {show}"));
    outcome.stdout.trim().parse::<u32>().expect("one CPU");
    assert!(outcome.stderr.ends_with(&format!("Rank 0 bound to CPUs {}", outcome.stdout)), "{outcome:?}");

    let own = output(show);
    assert_eq!(output(&format!("mpirun -n 1 --bind-to none {show}")), own);
    assert_eq!(output(&format!("mpirun -n $(($(nproc) + 1)) {show} | uniq")), own);
    let by_file = output(&format!("echo 'rank 0=localhost slot=0:0' > f; mpirun --rankfile f {show}"));
    assert_eq!(by_file, output(&format!("mpirun --cpu-set 0 -n 1 {show}")));
}

#[test]
fn a_second_job_keeps_off_the_first_ones_core() {
    // A network namespace hides the claims of other tests.
    let jobs = r#"show="grep Cpus_allowed_list /proc/self/status"; all=$(taskset -pc $$ | sed "s/.* //")
        mpirun -n 1 --bind-to hwthread sh -c "$show; taskset -c $all mpirun -n 1 --bind-to hwthread $show""#;
    if run("unshare --map-root-user --net test $(nproc) -gt 1").status != 0 {
        return eprintln!("skipped: this needs two CPUs and a network namespace");
    }
    let lines = sorted_lines(&format!("unshare --map-root-user --net bash -c '{jobs}'"));
    assert!(lines.len() == 2 && lines[0] != lines[1], "{lines:?}");
}

#[test]
fn a_mistake_gets_one_message_before_any_rank_starts() {
    for (line, status, words) in [
        ("mpirun", 213, "no program was named"),
        ("mpirun echo :", 213, "no program was named"),
        ("mpirun echo : ./missing", 183, "'./missing': there is no such file"),
        ("touch f; mpirun echo : f", 183, "chmod +x"),
        ("printf '#!/bin/sh\\r\\n' > f; chmod +x f; mpirun -n 2 ./f", 183, "CRLF"),
        ("mpirun --bindto core echo", 213, "did you mean --bind-to?"),
        ("mpirun -n", 213, "-n lacks a value"),
        ("mpirun -n 0 echo", 213, "'0' is not a whole number"),
        ("mpirun -n echo", 213, "'echo' is not a whole number"),
        ("mpirun --bind-to cores echo", 213, "there is no 'cores'"),
        ("mpirun -n 2 --stdin 2 echo", 213, "last rank is 1"),
        ("mpirun --wdir nowhere echo", 1, "'nowhere'"),
        ("mpirun --mca eager_limt 1 echo", 1, "did you mean 'eager_limit'?"),
        ("mpirun --mca btl portals4,self echo", 1, "btl cannot be 'portals4,self'"),
        ("mpirun -x OMPI_MCA_pml=yalla echo", 1, "OMPI_MCA_pml"),
        (
            "mpirun --mca plm_rsh_agent missing --host localhost,elsewhere echo",
            1,
            "host 'elsewhere': cannot run 'missing'",
        ),
        ("SLURM_JOB_NODELIST='n[2-' mpirun echo", 1, "Slurm's list of nodes"),
        ("mpirun --hostfile f echo", 1, "cannot read the hostfile f"),
        ("mpirun --hostfile /dev/zero echo", 1, "16 MiB"),
        ("printf 'localhost\\n\\nlocalhost slot=2' > f; mpirun -f f echo", 1, "f, line 3: cannot understand 'slot=2'"),
        ("echo localhost max_slots=2 > f; mpirun -hostfile f -n 3 echo", 1, "max_slots allows 2"),
        ("mpirun -N 2 -n 3 echo", 1, "allows 2"),
        ("echo rank 1=localhost slot=0 > f; mpirun -rf f echo", 1, "no line for rank 0"),
        ("echo --app f > f; mpirun --app f", 213, "f, line 1"),
        ("mpirun -outfile-pattern /dev/null/x echo", 1, "cannot create the output file"),
    ] {
        assert_eq!(run(line).fails(status, &[words]), "", "{line}");
    }
}

#[test]
fn the_help_fits_a_screen() {
    let help = output("mpirun --help");
    assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    assert!(output("mpiexec --version").starts_with("mpiexec (Volley) "));
}
