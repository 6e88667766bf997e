//! The loop that `mpirun` and each agent run: it serves this host's ranks and the hosts below it.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{self, Pid, Signal};

use super::family;
use super::host::Host;
use super::messages::{Order, Report};
use super::signals::{self, Signals};
use super::tree::Tree;
use crate::failure::{Context, Failure, Result};
use crate::plan::Environment;
use crate::plan::hosts::HostId;
use crate::plan::login::Login;

pub struct Site<'a> {
    signals: &'a Signals,
    front: Pid,
    pub host: Host,
    pub tree: Tree,
}

/// What happened in one turn, besides reports.
pub struct Turn {
    /// A signal that asks for the job's end.
    pub stop: Option<Signal>,
    /// Whether the links' pulse has beaten.
    pub beat: bool,
    /// For each file of the caller's.
    pub ready: [bool; 3],
}

pub type Watch<'a> = Option<(BorrowedFd<'a>, PollFlags)>;

impl<'a> Site<'a> {
    pub fn new(signals: &'a Signals, front: Pid, id: HostId, login: Login, environment: Environment) -> Result<Self> {
        let host = Host::new(id, environment.clone())?;
        let tree = Tree::new(id, login, environment, host.spawner).context("cannot watch other hosts")?;
        let site = Self { signals, front, host, tree };
        site.check_front().map(|()| site)
    }

    /// Gives an order to one host, or to all.
    pub fn order(&mut self, to: Option<HostId>, order: Order) {
        if to != Some(self.host.id) {
            self.tree.pass_on(to, &order);
        }
        if to.is_none_or(|to| to == self.host.id) {
            // The other hosts should not wait while this one starts its ranks.
            self.tree.flush();
            self.host.obey(order, &self.tree.login_pids());
        }
    }

    pub fn next_report(&mut self) -> Option<(HostId, Report)> {
        self.host.reports.pop_front().map(|report| (self.host.id, report)).or_else(|| self.tree.reports.pop_front())
    }

    /// Sleeps until there is work, one of `files` is ready, or it is `until`; and does the work.
    pub fn turn(&mut self, until: Option<Instant>, files: [Watch<'_>; 3]) -> Result<Turn> {
        self.tree.flush();
        let has_reports = !self.host.reports.is_empty() || !self.tree.reports.is_empty();
        let wake = [until, self.host.next_due(), self.tree.next_due(), has_reports.then(Instant::now)];
        let [asked, wrote, fed] = self.host.files();
        let readable = |file| Some((file, PollFlags::IN));
        let (signals, tree) = (readable(self.signals.as_fd()), readable(self.tree.as_fd()));
        let all = [signals, tree, asked, wrote, fed, files[0], files[1], files[2]];
        let [signalled, heard, asked, wrote, fed, ready @ ..] =
            sleep(all, wake.into_iter().flatten().min()).context("cannot wait for the job")?;

        let stop = if signalled { self.handle_signal()? } else { None };
        self.host.serve([asked, wrote, fed]).context("cannot serve the ranks")?;
        let beat = self.tree.serve(heard).context("cannot serve the other hosts")?;
        Ok(Turn { stop, beat, ready })
    }

    fn handle_signal(&mut self) -> Result<Option<Signal>> {
        match self.signals.next().context("cannot read a signal")? {
            Signal::CHILD => {
                self.check_front()?;
                while let Some((pid, exit)) = family::reap() {
                    self.host.reaped(pid, exit);
                    self.tree.reaped(pid, exit);
                }
            }
            signal if signals::STOPPING.contains(&signal) => return Ok(Some(signal)),
            signal => self.order(None, Order::Signal(signal.as_raw())),
        }
        Ok(None)
    }

    /// An error from here skips every grace period, since nobody is left to wait for the result.
    fn check_front(&self) -> Result<()> {
        if process::getppid() == Some(self.front) { Ok(()) } else { Err(Failure::by_signal(libc::SIGKILL)) }
    }
}

/// Gives which of the files are ready.
pub fn sleep<const N: usize>(files: [Watch<'_>; N], until: Option<Instant>) -> rustix::io::Result<[bool; N]> {
    let mut watched: Vec<_> =
        files.iter().flatten().map(|&(file, flags)| PollFd::from_borrowed_fd(file, flags)).collect();
    let limit = until.and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, limit.as_ref()))?;
    let mut results = watched.iter().map(|file| !file.revents().is_empty());
    Ok(files.map(|file| file.is_some() && results.next() == Some(true)))
}
