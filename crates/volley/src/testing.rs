//! What `#[volley::test]` runs. The test program starts itself as `mpirun`, which starts it again as each rank.

use std::env;
use std::error::Error;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};

use crate::Comm;

/// The launcher reads its part from the name's start.
const LAUNCHER: &str = "mpirun.volley-test";
/// In a rank, the name of its test.
const TEST_VARIABLE: &str = "RUST_TEST_OF_VOLLEY_RANK";
/// Shows that the ranks have found the test, since a harness that finds none succeeds.
const PASSED: &str = "volley: the test has passed\n";
/// What the harness prints in each rank.
const NOISE: &str = "\nrunning 1 test\n";

/// What a test may return.
pub trait Outcome {
    fn into_result(self) -> Result<(), Box<dyn Error>>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), Box<dyn Error>> {
        Ok(())
    }
}

impl<E: Into<Box<dyn Error>>> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), Box<dyn Error>> {
        self.map_err(Into::into)
    }
}

/// Runs before `main`, because the launcher forks and takes signals, and so must have no other thread.
pub extern "C" fn launch_if_asked() {
    if env::args_os().next().is_some_and(|name| name == LAUNCHER) {
        process::exit(volley_cli::main().into());
    }
}

/// `path` starts with the name of the crate.
#[track_caller]
pub fn run_test<O: Outcome>(path: &str, sizes: &[usize], test: fn(&mut Comm) -> O) {
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    if env::var_os(TEST_VARIABLE).is_some_and(|wanted| wanted == name) {
        let rank = crate::run(|world| {
            // The harness's main thread only waits for this one, so it cannot end a deadlock.
            if std::thread::current().name() != Some("main") {
                crate::runtime::engine().note_bystander();
            }
            test(world).into_result().map(|()| world.rank())
        });
        if rank == 0 {
            print!("{PASSED}");
        }
        process::exit(0);
    }
    for &ranks in sizes {
        let (status, output) = launch(name, ranks).expect("the test program can start itself");
        let shown = output.replace(PASSED, "").replace(NOISE, "").replace(&NOISE[1..], "");
        let shown = shown.trim_start_matches('\n');
        assert!(status.success() && output.contains(PASSED), "the job of {ranks} ranks failed ({status}):\n{shown}");
        print!("{shown}");
    }
}

fn launch(name: &str, ranks: usize) -> std::io::Result<(process::ExitStatus, String)> {
    let (program, (mut reader, writer)) = (env::current_exe()?, std::io::pipe()?);
    let mut launcher = Command::new(&program)
        .arg0(LAUNCHER)
        // Tests run side by side, on this machine even inside a scheduler's allocation.
        .args([
            "-n",
            &ranks.to_string(),
            "--host",
            &format!("localhost:{ranks}"),
            "--bind-to",
            "none",
            "--stdin",
            "none",
        ])
        .arg(&program)
        .args([name, "--exact", "--include-ignored", "--nocapture", "--format=terse"])
        .env(TEST_VARIABLE, name)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut output = Vec::new();
    reader.read_to_end(&mut output)?;
    Ok((launcher.wait()?, String::from_utf8_lossy(&output).into_owned()))
}
