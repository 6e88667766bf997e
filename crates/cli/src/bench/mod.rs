//! `volley bench`: starts the installed `volley-bench` under `mpirun`, and shows what it measures.

mod plot;
mod results;
mod tables;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::{Context, Failure, Result};
use crate::plan::Options;
use crate::{locate, print};
use results::Results;

const HELP: &str = "\
Usage: volley bench [--plot FILE.svg] [MPIRUN'S OPTIONS]

Measures latency and bandwidth from rank 0 to a rank of its own host and of each other host, and what monitoring
costs messages, collectives and windows. Options such as -n, --host, --hostfile and --mca work as for mpirun.

  --plot FILE.svg   Also draw the results in this file
";

const PROGRAM: &str = "volley-bench";

pub fn main(words: &[OsString]) -> Result<()> {
    let mut words = words.to_vec();
    let picture = take_plot_option(&mut words)?;
    let options = Options::parse(&words)?;
    if options.query.is_some() {
        return print(HELP);
    } else if let Some(word) = options.programs.iter().find_map(|program| program.command.first()) {
        return Err(Failure::usage(format!("bench runs a program of its own, not '{}'\n{HELP}", word.display())));
    }
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    if let Some(path) = &picture {
        volley_prof::try_writing(path).context(cannot_write(path))?;
    }
    let results = measure(&words, options.remote_prefix.as_deref())?;
    print(tables::text(&results))?;
    let Some(path) = picture else { return Ok(()) };
    fs::write(&path, plot::svg(&results).context("cannot draw the plot")?).context(cannot_write(&path))
}

fn take_plot_option(words: &mut Vec<OsString>) -> Result<Option<PathBuf>> {
    let Some(at) = words.iter().position(|word| word == "--plot" || word.as_bytes().starts_with(b"--plot=")) else {
        return Ok(None);
    };
    let attached = words.remove(at).as_bytes().strip_prefix(b"--plot=").map(|path| OsStr::from_bytes(path).to_owned());
    let path = attached.or_else(|| (at < words.len()).then(|| words.remove(at))).map(PathBuf::from);
    let path = path.filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")));
    path.map(Some).ok_or_else(|| Failure::usage("--plot takes the name of a file that ends in .svg"))
}

fn measure(words: &[OsString], remote_prefix: Option<&Path>) -> Result<Results> {
    let own = locate::prefix()?.join("libexec");
    if !own.join(PROGRAM).is_file() {
        let cause = format!("there is no {}", own.join(PROGRAM).display());
        return Err(Failure::new(format!("{cause}; bench comes with a whole installation, such as a package")));
    }
    let mut mpirun = Command::new(locate::this_program()?);
    mpirun.arg0("mpirun").args(words).stdin(Stdio::null()).stdout(Stdio::piped());
    match remote_prefix {
        Some(prefix) => {
            let folders = [own.into_os_string(), prefix.join("libexec").into()].join(":".as_ref());
            mpirun.arg("--path").arg(folders).arg(PROGRAM)
        }
        None => mpirun.arg(own.join(PROGRAM)),
    };
    let mut job = mpirun.spawn().context("cannot start mpirun")?;

    // It draws only on a terminal.
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}").expect("the template is well formed");
    let (bar, mut results) = (ProgressBar::no_length().with_style(style), Results::default());
    for line in BufReader::new(job.stdout.take().expect("it is piped")).split(b'\n').map_while(|line| line.ok()) {
        let line = String::from_utf8_lossy(&line);
        match results.take(&line) {
            Some(subject) => bar.set_message(subject.to_owned()),
            None => bar.suspend(|| eprintln!("{line}")),
        }
        bar.set_length(results.steps as u64);
        bar.set_position(results.steps_done() as u64);
    }
    bar.finish_and_clear();
    match job.wait().context("cannot wait for mpirun")?.code().unwrap_or(1) {
        0 if results.steps > 0 && results.steps == results.steps_done() => Ok(results),
        0 => Err(Failure::new("the results did not arrive; leave out the options that redirect the ranks' output")),
        status => Err(Failure { status: status as u8, message: String::new() }),
    }
}
