//! Runs a planned job.
//!
//! `mpirun` is two processes, so that one can clean up when the other is killed. The *front* is the one that the user
//! started; it only waits and passes signals on. Its child, the *supervisor*, does the work. The *agent* on each other
//! host is the same two. Every supervisor runs a [`site`]: its own [`host`]'s ranks and the [`tree`] of hosts below it.
//! Reports go up to `mpirun`'s supervisor, the [`head`], and orders come down.

mod agent;
mod family;
mod hangs;
mod head;
mod host;
mod messages;
mod signals;
mod site;
mod stand_in;
mod tree;

use std::ffi::OsString;

use rustix::process::{self, Pid, Signal};
use volley_bootstrap::protocol::{STAND_IN_ROLE, VERSION};

use crate::failure::{Context, Failure, Result};
use crate::plan::Plan;
use crate::plan::login::{AGENT_ROLE, CALLING_AGENT_ROLE};
use family::Exit;
pub use hangs::status;
use head::input::READER_ROLE;
use signals::Signals;

pub fn job(plan: Plan) -> Result<()> {
    supervised(|signals, front| head::run(plan, signals, front))
}

/// Plays the part that the first argument names, if it is one that Volley starts itself for.
pub fn role(words: &[OsString]) -> Option<Result<()>> {
    Some(match (words.first()?.to_str()?, words.get(1)) {
        (AGENT_ROLE | CALLING_AGENT_ROLE, Some(version)) if version != VERSION => {
            Err(Failure::new(format!("this host has Volley {VERSION}, and mpirun is of {}", version.display())))
        }
        (role @ (AGENT_ROLE | CALLING_AGENT_ROLE), Some(_)) => {
            supervised(|signals, front| agent::run(role == CALLING_AGENT_ROLE, signals, front))
        }
        (READER_ROLE, None) => head::input::copy_input(),
        (STAND_IN_ROLE, None) => stand_in::run(),
        _ => return None,
    })
}

/// Forks, and returns in both the supervisor, which runs `work`, and the front.
fn supervised(work: impl FnOnce(&Signals, Pid) -> Result<()>) -> Result<()> {
    let signals = Signals::block().context("cannot catch signals")?;
    let front = process::getpid();
    family::adopt_orphans()?;
    // SAFETY: there is no other thread yet, so the child can go on running ordinary code.
    match unsafe { libc::fork() } {
        -1 => return Err(std::io::Error::last_os_error()).context("cannot start a process"),
        0 => {}
        child => return wait_in_front(Pid::from_raw(child).expect("fork gives a positive pid"), &signals),
    }
    family::adopt_orphans()?;
    // A SIGCHLD makes the supervisor look at both its children and its parent.
    process::set_parent_process_death_signal(Some(Signal::CHILD)).context("cannot watch mpirun")?;
    // Under a name of its own, it survives a `killall -9 mpirun` to clean up. It works under any.
    let _ = rustix::thread::set_name(c"volley-job");
    signals::allow_background_writes();
    let outcome = work(&signals, front);
    if outcome.is_err() {
        family::kill_descendants(&[]);
    }
    // Printing the message may block, and must then be possible to interrupt.
    signals::unblock();
    signals::allow_background_writes();
    outcome
}

fn wait_in_front(supervisor: Pid, signals: &Signals) -> Result<()> {
    let mut passed_on = None;
    loop {
        let signal = signals.next().context("cannot wait for signals")?;
        if signal != Signal::CHILD {
            passed_on = Some(signal.as_raw());
            family::signal(supervisor, signal);
            continue;
        }
        match std::iter::from_fn(family::reap).find(|&(pid, _)| pid == supervisor) {
            None => {}
            Some((_, Exit::Status(0))) => return Ok(()),
            Some((_, Exit::Status(status))) => return Err(Failure { status, message: String::new() }),
            Some((_, exit @ Exit::Signal(signal))) => {
                family::kill_descendants(&[]);
                return Err(match passed_on == Some(signal) {
                    true => Failure::by_signal(signal),
                    false => {
                        Failure::with_status(exit.status(), format!("mpirun's supervisor (pid {supervisor}) {exit}"))
                    }
                });
            }
        }
    }
}
