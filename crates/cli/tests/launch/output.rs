//! Standard input, output and error.

use std::io::Write;

use super::*;

#[test]
fn one_rank_reads_all_of_the_input() {
    let count = "sh -c 'echo $PMI_RANK $(wc -c)'";
    assert_eq!(sorted_lines(&format!("head -c 50000000 /dev/zero | mpirun -n 2 {count}")), ["0 50000000", "1 0"]);
    assert_eq!(sorted_lines(&format!("echo hi | mpirun -n 2 --stdin 1 {count}")), ["0 0", "1 3"]);
    assert_eq!(output(&format!("echo hi | (mpirun -n 1 --stdin none {count}; cat)")), "0 0\nhi\n");
}

#[test]
fn binary_output_is_unchanged() {
    output("head -c 20000000 /dev/urandom > f; mpirun -n 3 cat < f | cmp - f");
    output("head -c 20000000 /dev/zero > f; mpirun -n 3 cat < f | cmp - f");
}

#[test]
fn lines_written_in_pieces_do_not_mix() {
    let pieces =
        "for line in 1 2 3 4 5; do for piece in 1 2 3; do printf %050000d 0 | tr 0 $PMI_RANK; done; echo; done";
    let expected: Vec<_> = (0..20).map(|line| (line / 5).to_string().repeat(150_000)).collect();
    assert!(sorted_lines(&format!("mpirun -n 4 sh -c '{pieces}'")) == expected);
    assert_eq!(output("mpirun -n 3 printf a"), "a\na\na");
}

#[test]
fn output_and_errors_keep_their_order_in_one_file() {
    assert_eq!(output("mpirun -n 1 sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1"), "1\n2\n3\n");
    assert_eq!(output("mpirun -n 1 --merge-stderr-to-stdout sh -c 'echo 1 >&2; echo 2'"), "1\n2\n");
}

#[test]
fn output_that_comes_after_a_ranks_exit_is_kept() {
    assert_eq!(output("mpirun -n 1 sh -c '(sleep 0.2; echo late) &'"), "late\n");
}

#[test]
fn a_prompt_is_shown_before_its_answer() {
    let shell = Shell::new();
    let mut command = shell.command("mpirun -n 1 sh -c 'printf name:; read name; echo $name'");
    let mut job = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(job.stdout.as_mut().unwrap(), &mut [0; 5]).unwrap();
    job.stdin.take().unwrap().write_all(b"Ada\n").unwrap();
    assert_eq!(Outcome::of(job).quiet_success(), "Ada\n");
}

#[test]
fn on_a_terminal_the_ranks_have_one() {
    use rustix::pty::{self, OpenptFlags};
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = pty::openpt(flags).unwrap();
    pty::unlockpt(&terminal).unwrap();
    let screen = pty::ioctl_tiocgptpeer(&terminal, flags).unwrap();
    assert!(
        Shell::new().command("mpirun -n 2 sh -c 'test -t 1 && echo yes'").stdout(screen).status().unwrap().success()
    );
    let mut shown = [0; 10];
    std::io::Read::read_exact(&mut std::fs::File::from(terminal), &mut shown).unwrap();
    assert_eq!(&shown, b"yes\r\nyes\r\n");
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    assert_eq!(output("mpirun -n 2 yes : -n 1 sleep 600 | head -1; echo ${PIPESTATUS[0]}"), "y\n141\n");
}

#[test]
fn a_full_disk_fails_the_job() {
    run("mpirun -n 2 echo lost > /dev/full").fails(1, &["standard output", "No space left"]);
}

#[test]
fn lines_can_be_labelled() {
    let job = "-n 1 true : -n 1 sh -c 'echo a; echo b >&2' 2>&1";
    assert_eq!(sorted_lines(&format!("mpirun --tag-output {job}")), ["[1,1]<stderr>: b", "[1,1]<stdout>: a"]);
    assert_eq!(sorted_lines(&format!("mpirun --output rank {job}")), ["[1]<stderr>: b", "[1]<stdout>: a"]);
    assert_eq!(output(&format!("mpirun -l {job}")), "[1] a\n[1] b\n");
    assert!(output("mpirun --timestamp-output -n 1 echo a").ends_with("Z] a\n"));
}

#[test]
fn output_can_go_to_files() {
    let job = "-n 2 sh -c 'echo out$PMI_RANK; echo err$PMI_RANK >&2'";
    assert_eq!(
        output(&format!("mpirun --output-filename p {job} 2>&1 | wc -l; cat p.*.1.out p.*.0.err")),
        "4\nout1\nerr0\n"
    );
    assert_eq!(output(&format!("mpirun --output dir=d:nocopy {job}; cat d/*/rank.1/stderr")), "err1\n");
    let patterns = "-outfile-pattern o.%r -errfile-pattern all";
    assert_eq!(output(&format!("mpirun {patterns} {job}; cat o.1; sort all")), "out1\nerr0\nerr1\n");
}
