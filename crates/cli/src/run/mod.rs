//! Runs a planned job on this machine.
//!
//! `mpirun` is two processes, so that one can clean up when the other is killed. The *front* is the one that the user
//! started; it only waits and passes signals on. Its child, the *supervisor*, starts the ranks, answers them on a
//! socket and ends the job. The supervisor's second thread copies output, and is the only one that a slow reader blocks.

mod family;
mod forward;
mod ledger;
mod lines;
mod server;
mod signals;
mod spawn;
mod supervisor;

use rustix::process::{self, Pid, Signal};

use crate::failure::{Context, Failure, Result};
use crate::plan::Plan;
use family::Exit;
use signals::Signals;

pub fn job(plan: Plan) -> Result<()> {
    let signals = Signals::block().context("cannot catch signals")?;
    let front = process::getpid();
    family::adopt_orphans()?;
    // SAFETY: there is no other thread yet, so the child can go on running ordinary code.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error()).context("cannot start a process"),
        0 => supervisor::run(&plan, &signals, front),
        child => {
            drop(plan);
            wait_in_front(Pid::from_raw(child).expect("fork gives a positive pid"), &signals)
        }
    }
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
                family::kill_descendants();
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
