//! Writes to a small tmpfs, in a mount namespace of the job's own.

use std::process::Command;

use volley_tests::{compile, mpirun, prefix, scratch, succeed};

#[test]
fn a_full_disk_is_an_error_on_every_rank_and_leaves_no_other_file() {
    let folder = scratch("full-disk");
    let program = compile(prefix(), "fixtures/full_disk.c", &folder);
    let script = r#"mkdir -p small && mount -t tmpfs -o size=1m small small && "$@" && ls -A small"#;
    for ranks in ["1", "3"] {
        let job = mpirun(prefix(), ranks, &program);
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(job.get_program());
        assert_eq!(succeed(command.args(job.get_args()).current_dir(&folder).env_remove("LD_LIBRARY_PATH")), "");
    }
}
