//! This process's children and their descendants.

use std::fmt;
use std::fs;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use crate::failure::{Context, Result};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

impl Exit {
    /// As a shell reports it.
    pub fn status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(f, "was killed by signal {signal} ({name})"),
                None => write!(f, "was killed by signal {signal}"),
            },
        }
    }
}

/// Makes descendants whose parents die this process's children, so that none can get away.
pub fn adopt_orphans() -> Result<()> {
    match process::set_child_subreaper(Some(process::getpid())) {
        // Every kernel has it, but qemu-user may not. Jobs then run, and only what their ranks leave behind gets away.
        Err(rustix::io::Errno::INVAL) => Ok(()),
        outcome => outcome.context("cannot watch over the job's processes"),
    }
}

/// Collects a child that has ended, if there is one.
pub fn reap() -> Option<(Pid, Exit)> {
    let (pid, status) = process::wait(WaitOptions::NOHANG).ok()??;
    let by_signal = status.terminating_signal().map(Exit::Signal);
    Some((pid, by_signal.unwrap_or_else(|| Exit::Status(status.exit_status().unwrap_or(1) as u8))))
}

/// Signals a child that has not been reaped, and whose pid therefore cannot be anybody else's.
pub fn signal(child: Pid, signal: Signal) {
    // It fails only for a program that has become another user's.
    let _ = process::kill_process(child, signal);
}

fn stat_field<T: std::str::FromStr>(pid: Pid, index: usize) -> Option<T> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The state and the parent follow the name, which is in parentheses and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(index)?.parse().ok()
}

/// The letter that `ps` shows.
pub fn state_of(pid: Pid) -> Option<char> {
    stat_field(pid, 0)
}

fn parent_of(pid: Pid) -> Option<Pid> {
    Pid::from_raw(stat_field(pid, 1)?)
}

pub fn descends_from(pid: Pid, ancestor: Pid) -> bool {
    std::iter::successors(parent_of(pid), |&pid| parent_of(pid)).any(|pid| pid == ancestor)
}

fn has_child(which: WaitId<'_>) -> bool {
    process::waitid(which, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

/// Kills and collects the children but for `spared`, then the children that they leave to this process, and so on.
pub fn kill_descendants(spared: &[Pid]) {
    while has_child(WaitId::All) {
        let all = fs::read_dir("/proc").into_iter().flatten();
        let all = all.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?));
        let children = all.filter(|&pid| !spared.contains(&pid) && has_child(WaitId::Pid(pid)));
        let killed: Vec<_> = children.filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            // Either way, it is gone.
            let _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}
