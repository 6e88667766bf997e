//! `mpirun` and the wrappers, with shell commands as ranks. Tests with MPI programs are with the other MPI tests.

mod ending;
mod options;
mod output;
mod strangers;
mod wrappers;

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const VOLLEY: &str = env!("CARGO_BIN_EXE_volley");

/// A shell with a clean environment, in an empty folder that is also its home, with the tools in its `PATH`.
struct Shell(TempDir);

#[derive(Debug)]
struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Shell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("bin")).unwrap();
        for name in ["mpirun", "mpiexec", "mpicc", "mpicxx", "mpic++", "volley"] {
            std::os::unix::fs::symlink(VOLLEY, folder.path().join("bin").join(name)).unwrap();
        }
        Self(folder)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, script: &str) -> Command {
        let path = format!("{}/bin:{}", self.path().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.path()).env_clear().env("PATH", path).env("HOME", self.path());
        command.env("VOLLEY", VOLLEY).stdin(Stdio::null()).process_group(0);
        command
    }

    fn run(&self, script: &str) -> Outcome {
        Outcome::of(self.command(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Starts a job, and waits for its first lines of output.
    fn start(&self, script: &str, lines: usize) -> (Child, Vec<String>) {
        let mut child =
            self.command(&format!("exec {script}")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let reader = BufReader::with_capacity(1, child.stdout.as_mut().unwrap());
        let lines = reader.lines().take(lines).map(Result::unwrap).collect();
        (child, lines)
    }
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    fn quiet_success(self) -> String {
        assert!(self.status == 0 && self.stderr.is_empty(), "{self:?}");
        self.stdout
    }

    /// Checks for that status and for one message with all of `words`.
    #[track_caller]
    fn fails(self, status: i32, words: &[&str]) -> String {
        let one_message = self.stderr.matches("volley: ").count() == 1;
        assert!(
            self.status == status && one_message && words.iter().all(|word| self.stderr.contains(word)),
            "{self:?}"
        );
        self.stdout
    }
}

fn run(script: &str) -> Outcome {
    Shell::new().run(script)
}

/// The output of a script that must succeed without a word on standard error.
#[track_caller]
fn output(script: &str) -> String {
    run(script).quiet_success()
}

#[track_caller]
fn sorted_lines(script: &str) -> Vec<String> {
    let mut lines: Vec<_> = output(script).lines().map(String::from).collect();
    lines.sort();
    lines
}
