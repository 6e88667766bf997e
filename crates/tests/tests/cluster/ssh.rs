//! `mpirun` over ssh.

use super::*;

const PLACE: &str = "sh -c 'echo $PMI_RANK $(hostname) $MPI_LOCALRANKID/$MPI_LOCALNRANKS'";

#[test]
#[ignore = "needs the cluster"]
fn hosts_come_from_lists_files_and_pbs() {
    assert_eq!(
        lines(&format!("mpirun -H n1:2,localhost,root@fd77::2 {PLACE}")),
        "0 n1 0/2,1 n1 1/2,2 head 0/1,3 n2 0/1"
    );
    let file = r"printf 'n1 slots=2 # a\r\nn2:2\nn3 port=22' > f";
    assert_eq!(
        lines(&format!("{file}; mpirun --hostfile f --map-by node -n 4 {PLACE}")),
        "0 n1 0/2,1 n2 0/1,2 n3 0/1,3 n1 1/2"
    );
    assert_eq!(lines("printf 'n1\nn2\nn1\n' > f; PBS_NODEFILE=f mpirun hostname"), "n1,n1,n2");
    assert_eq!(lines("printf 'rank 1=n1 slot=0\nrank 0=n2 slot=0' > f; mpirun -rf f -l hostname"), "[0] n2,[1] n1");
    assert_eq!(lines("mpirun -H n1 echo a : -H n2:2 hostname"), "a,n2,n2");
    // Each host says how many cores and packages it has.
    assert_eq!(
        lines("printf 'n1\nn2' > f; test $(mpirun --hostfile f echo | wc -l) = $((2 * $(mpirun echo | wc -l)))"),
        ""
    );
    assert_eq!(lines("mpirun -H n1,n2 --map-by ppr:1:package hostname | sort -u"), "n1,n2");
}

#[test]
#[ignore = "needs the cluster"]
fn arguments_variables_and_the_folder_arrive_unchanged() {
    let script = r#"mkdir 'a $b'; cd 'a $b'; A="x 'y" HOSTNAME=head mpirun -H n1 -x 'B=$z' sh -c \
        'printf "%s|" "$@" "$A" "$B" "${PWD##*/}" "$(basename "$(pwd -P)")" "${HOSTNAME-n1}"' - 'p  q' '"' "'" '$HOME' '' '*'"#;
    assert_eq!(lines(script), r#"p  q|"|'|$HOME||*|x 'y|$z|a $b|a $b|n1|"#);
    let moved = r#"mkdir -p 'a b/bin'; cp "$(which volley)" 'a b/bin'"#;
    assert_eq!(
        lines(&format!(
            r#"{moved}; mpirun --prefix "$PWD/a b" -H n1 sh -c 'readlink /proc/$PPID/exe' | grep -o 'a b'"#
        )),
        "a b"
    );
}

#[test]
#[ignore = "needs the cluster"]
fn no_command_line_on_any_host_holds_the_secret() {
    let look = r#"case $(cat /proc/[0-9]*/cmdline 2>&1 | tr -d "\0") in
        *"${VOLLEY_JOB_TICKET##*:}"*) echo shown;; *BatchMode*) echo hidden;; esac"#;
    assert_eq!(lines(&format!("mpirun --mca login_fanout 1 -H n1,n2 sh -c '{look}'")), "hidden,hidden");
}

#[test]
#[ignore = "needs the cluster"]
fn input_and_output_of_any_size_pass_through_the_tree() {
    let tree = "mpirun --mca login_fanout 1 -H n1,n2,n3";
    assert_eq!(lines(&format!("seq 2000000 > f; {tree} --stdin 2 cat < f | cmp - f")), "");
    let counted =
        format!("{tree} sh -c 'yes $(hostname)-is-writing | head -n 300000' | (sleep 1; sort | uniq -c | xargs)");
    assert_eq!(lines(&counted), "300000 n1-is-writing 300000 n2-is-writing 300000 n3-is-writing");
    assert_eq!(lines(&format!("yes | {tree} head -n 1")), "y");
    assert_eq!(lines(&format!("{tree} yes | head -n 1; echo ${{PIPESTATUS[0]}}")), "141,y");
}

#[test]
#[ignore = "needs the cluster"]
fn a_chatty_login_program_does_no_harm_and_hosts_log_in_as_a_tree() {
    let login = r#"cat > login <<-END
	#!/bin/sh
	echo \$(hostname)-\$2 >> $PWD/log; echo Welcome; printf 'no end of line'; echo Beware >&2
	ssh "\$@"; echo Goodbye
	END
        chmod +x login; export OMPI_MCA_plm_rsh_agent='absent : ./login -q' VOLLEY_LOGIN_FANOUT=2"#;
    let job = |options| lines(&format!("{login}; mpirun {options} -H n1,n2,n3,n4,n5 true; cat log"));
    assert_eq!(job(""), "head-n1,head-n3,n1-n2,n3-n4,n3-n5");
    assert_eq!(job("--mca plm_rsh_no_tree_spawn 1"), "head-n1,head-n2,head-n3,head-n4,head-n5");
}

#[test]
#[ignore = "needs the cluster"]
fn signals_reach_every_host() {
    let job = |signal| {
        let rank = format!(r#"sh -c 'trap "kill -9 \$!; hostname; exit 0" {signal}; sleep 600 & echo > up; wait'"#);
        lines(&format!(
            "mkfifo up; exec 3<> up; mpirun -H n1,n2 {rank} & read <&3; read <&3; kill -{signal} $!; wait $!; echo $?"
        ))
    };
    assert_eq!(job("USR1"), "0,n1,n2");
    assert_eq!(job("TERM"), "143,n1,n2");
}

#[test]
#[ignore = "needs the cluster"]
fn sixty_four_hosts_finish_an_allreduce() {
    let job = "seq -f n%g:1 64 > f; mpirun --mca login_fanout 8 --hostfile f $P";
    assert_eq!(lines(job), "64 ranks on 64 nodes sum to 2016");
}

#[test]
#[ignore = "needs the cluster"]
fn spawned_ranks_take_free_slots_or_the_host_that_is_named() {
    assert_eq!(lines("mpirun -H n1,n2:2 -n 1 $P spawn"), "child on n2,child on n2");
    assert_eq!(lines("mpirun -n 1 $P spawn n3"), "child on n3,child on n3");
    assert_eq!(lines("$P spawn n1,n2"), "child on n1,child on n2");
}

#[test]
#[ignore = "needs the cluster"]
fn a_report_covers_all_hosts_even_after_a_crash() {
    for (mode, status) in [("sum", 0), ("crash", 137)] {
        let outcome =
            run(&format!(r#"mpirun -H n1:2,n2,n3 --mca routed_radix 1 --report r.json "$P" {mode} >&2; cat r.json"#));
        let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
        let hosts: Vec<_> = report["ranks"].as_array().unwrap().iter().map(|rank| rank["host"].clone()).collect();
        assert!(report["job"]["status"] == status && hosts == [0, 0, 1, 2], "{outcome:?}");
        assert_eq!(report["job"]["hosts"], serde_json::json!(["n1", "n2", "n3"]));
        assert_eq!(report["matrices"]["collectives"]["cells"].as_array().unwrap().len(), 12);
    }
}
