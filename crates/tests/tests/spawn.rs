//! How a run ends when it has spawned jobs, whether `mpirun` started it or it started alone.

use std::process::Command;

use volley_tests::{compile, finish, on_private_network, prefix, printed, scratch};

#[test]
fn spawned_jobs_share_their_parents_fate() {
    let program = compile(prefix(), "fixtures/spawner.c", &scratch("spawn"));
    for launcher in ["", r#""$V"/bin/mpirun -n 1"#] {
        for (arguments, status, words) in [
            ("./spawner 'a  $b'", 0, "a  $b\na  $b\n"),
            ("./absent", 0, "refused\n"),
            ("./spawner child-dies", 137, "volley: spawned rank"),
            ("./spawner parent-dies", 137, ""),
            ("true", 1, "without calling MPI_Init"),
        ] {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("timeout 120 {launcher} ./spawner {arguments}; exit $?")]);
            shell.env("V", prefix()).current_dir(program.parent().unwrap());
            // This returns only when every process has let go of the output.
            let output = finish(&mut on_private_network(&shell));
            let text = printed(&output);
            let says = text.contains(words) && text.matches("volley: ").count() <= 1;
            assert!(output.status.code() == Some(status) && says, "{launcher} {arguments}: {}\n{text}", output.status);
        }
    }
}
