//! One program under many names: `mpirun` and `mpiexec`, the compiler wrappers, and `volley`.

mod bench;
mod failure;
mod info;
mod locate;
mod matrix;
mod modules;
mod plan;
mod redirect;
mod report;
mod run;
mod wrapper;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;

use volley_bootstrap::protocol::VERSION;

use failure::{Context, Failure, Result};
use plan::{Options, Plan, Query};

const HELP: &str = "\
Usage: volley COMMAND [ARGUMENTS]

  info      List the settings, the transports found and the protocol for each message size
  matrix    Turn the .prof files of monitoring into matrices
  bench     Measure latency, bandwidth and the cost of monitoring
  status    Show what the ranks of your running jobs wait for
  mpirun    Start a job (also installed as mpirun, mpiexec and oshrun)
  mpicc     Compile and link a C program (also installed as mpicc)
  mpicxx    Compile and link a C++ program (also installed as mpicxx and mpic++)
  mpifort   Compile and link a Fortran program (also installed as mpifort, mpif90 and mpif77)
  oshcc     Compile and link a C program that uses OpenSHMEM (also installed as oshcc)
  oshc++    Compile and link a C++ program that uses OpenSHMEM (also installed as oshc++)
";

/// Runs the tool that the process's arguments name, and gives its exit status. No other thread may have started.
pub fn main() -> u8 {
    let mut words = std::env::args_os();
    let called = words.next().unwrap_or_default();
    let name = Path::new(&called).file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> = words.collect();
    let outcome = run::role(&words).or_else(|| tool(&name, &words)).unwrap_or_else(|| volley(&words));
    outcome.map_or_else(Failure::report, |()| 0)
}

/// Runs the tool of that name, if there is one. Distributions add suffixes, as in `mpirun.volley`.
fn tool(name: &str, words: &[OsString]) -> Option<Result<()>> {
    match name.split('.').next()? {
        "mpirun" | "mpiexec" | "oshrun" => Some(mpirun(name, words)),
        stem => wrapper::Language::of_wrapper(stem).map(|language| wrapper::main(name, language, words)),
    }
}

fn volley(words: &[OsString]) -> Result<()> {
    let Some((command, rest)) = words.split_first() else { return print(HELP) };
    match &*command.to_string_lossy() {
        "info" => info::main(rest),
        "status" => run::status(rest),
        "bench" => bench::main(rest),
        "matrix" => matrix::main(rest),
        "help" | "--help" | "-h" => print(HELP),
        "--version" | "-V" => print(format!("volley {VERSION}\n")),
        name => {
            tool(name, rest).unwrap_or_else(|| Err(Failure::usage(format!("there is no command '{name}'\n{HELP}"))))
        }
    }
}

fn mpirun(name: &str, words: &[OsString]) -> Result<()> {
    let options = Options::parse(words)?;
    match options.query {
        Some(Query::Help) => print(include_str!("mpirun-help.txt")),
        Some(Query::Version) => print(format!("{name} (Volley) {VERSION}\n")),
        None => run::job(Plan::new(options)?),
    }
}

/// Writes to standard output. A reader that has seen enough is no error.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
