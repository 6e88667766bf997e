//! `mpirun`'s own supervisor, which decides all: where ranks run, what their questions are answered, and how it ends.

pub mod input;
mod inquest;
mod jobs;
mod ledger;
mod lines;
mod printer;
mod reporting;
mod sinks;

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::messages::{Order, Report};
use super::signals::{self, Signals};
use super::site::Site;
use crate::failure::{Failure, Result, TIMED_OUT};
use crate::plan::hosts::{HEAD, HostId};
use crate::plan::{Capacity, Job, Plan, Room};
use input::Relay;
use inquest::Inquest;
use jobs::Jobs;
use printer::Printer;

/// After a rank fails, the others may end by themselves: often rank 0 is about to say what went wrong.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// From `SIGTERM` to `SIGKILL` after a failure, so that the job is gone within a second.
const FAILURE_GRACE: Duration = Duration::from_millis(400);
/// The same when the job is stopped from outside, and ranks may want to save their state.
const STOP_GRACE: Duration = Duration::from_secs(1);

pub fn run(plan: Plan, signals: &Signals, front: Pid) -> Result<()> {
    let site = Site::new(signals, front, HEAD, plan.login, std::env::vars_os().collect())?;
    let jobs = Jobs::new(site, plan.hosts, Printer::new(plan.output)?, plan.report_bindings);
    let inquest = Inquest::new(&plan.deadlock, front)?;
    let mut head =
        Head { jobs, inquest, capacities: HashMap::new(), failure: None, stopped: false, reports: plan.reports };
    let served = head.run(plan.job, plan.timeout).and_then(|()| head.finish());
    head.write_reports(served)?;
    let Some(failure) = head.failure.or(head.jobs.late_failure) else { return Ok(()) };
    if head.jobs.printer.is_mid_line && !failure.message.is_empty() {
        // If this fails there is nobody left to tell.
        let _ = std::io::stderr().write_all(b"\n");
    }
    Err(failure)
}

struct Head<'a> {
    jobs: Jobs<'a>,
    inquest: Inquest,
    capacities: HashMap<HostId, Capacity>,
    /// The first thing that went wrong.
    failure: Option<Failure>,
    /// Whether a signal has told `mpirun` to stop.
    stopped: bool,
    reports: Vec<PathBuf>,
}

impl Head<'_> {
    /// Returns when all ranks have ended, or something has failed.
    fn run(&mut self, job: Job, timeout: Option<Duration>) -> Result<()> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let unknown = job.hosts_to_measure(&self.jobs.hosts);
        let contacted = self.jobs.contact(&unknown);
        self.note(contacted);
        unknown.iter().for_each(|&host| self.jobs.site.order(Some(host), Order::Measure(job.policy.clone())));
        let mut in_time =
            self.wait(deadline, |this| this.failure.is_some() || this.capacities.len() == unknown.len())?;
        if in_time && self.failure.is_none() {
            let launched = self.launch(job);
            self.note(launched);
            in_time = self.wait(deadline, |this| this.failure.is_some() || this.jobs.are_over())?;
        }
        if !in_time {
            let seconds = timeout.unwrap_or_default().as_secs_f64();
            self.inquest.want_last_look();
            let patience = after(inquest::LONGEST_LAST_LOOK);
            self.wait(patience, |this| this.failure.is_some() || this.inquest.last_look.is_some())?;
            let look = self.inquest.last_look.take().unwrap_or_default();
            let message =
                format!("the job reached its time limit of {seconds} s (--timeout or MPIEXEC_TIMEOUT)\n{look}");
            self.note(Err(Failure::with_status(TIMED_OUT, message)));
        } else if let Some(failure) = &self.failure {
            // A signal to the whole process group may be on its way here through the front, or may have killed that.
            let mut stopping = signals::STOPPING.iter().chain([&rustix::process::Signal::KILL]);
            let may_be_stop = stopping.any(|signal| i32::from(failure.status) == 128 + signal.as_raw());
            self.wait(after(LAST_WORDS), |this| this.stopped || !(this.jobs.have_ranks() || may_be_stop))?;
        }
        Ok(())
    }

    fn launch(&mut self, job: Job) -> Result<()> {
        let mut rooms = job.rooms(&self.jobs.hosts);
        for (&host, capacity) in &self.capacities {
            let slots = *self.jobs.hosts.all[host as usize].slots.get_or_insert(capacity.slots);
            rooms[host as usize] = Room { slots, pattern: capacity.pattern, used: 0 };
        }
        let mapped = job.map(&self.jobs.hosts, rooms)?;
        self.expect_accounts(&mapped);
        self.jobs.launch(mapped, None)
    }

    fn finish(&mut self) -> Result<()> {
        let kill = self.failure.is_some();
        if kill {
            self.jobs.site.order(None, Order::Signal(Signal::TERM.as_raw()));
            self.wait(after(if self.stopped { STOP_GRACE } else { FAILURE_GRACE }), |this| !this.jobs.have_ranks())?;
        }
        self.jobs.site.order(None, Order::Finish { kill });
        self.handle_reports();
        self.wait_unless_stopped(|this| this.jobs.site.tree.has_finished())?;
        self.jobs.printer.close();
        self.wait_unless_stopped(|this| this.jobs.printer.has_ended())
    }

    /// The last output waits for slow hosts and slow readers, unless the user does not.
    fn wait_unless_stopped(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        self.wait(None, |this| is_done(this) || this.stopped)?;
        self.wait(after(FAILURE_GRACE), is_done).map(drop)
    }

    /// Serves the job until `is_done`, or until `deadline`. Gives which it was.
    fn wait(&mut self, deadline: Option<Instant>, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        while !is_done(self) {
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Ok(false);
            }
            let Jobs { site, printer, input, is_ending, .. } = &mut self.jobs;
            let (due, door) = if *is_ending { (None, None) } else { (self.inquest.next_due(), self.inquest.file()) };
            let files = [printer.file(), input.as_ref().and_then(Relay::file), door];
            let turn = site.turn(deadline.into_iter().chain(due).min(), files)?;
            let [printed, typed, visited] = turn.ready;
            if let Some(relay) = input.as_mut().filter(|_| typed) {
                site.order(Some(relay.host), Order::Input(relay.read()));
            }
            match printed.then(|| printer.serve()) {
                Some(Ok(Some((host, amount)))) => site.order(Some(host), Order::Printed(amount)),
                Some(Err(failure)) => self.note(Err(failure)),
                _ => {}
            }
            if let Some(signal) = turn.stop {
                self.stopped = true;
                // Ctrl-C goes to the ranks too, and what it does to them can be noticed first. That is no news.
                let stop = Failure::by_signal(signal.as_raw());
                self.failure.take_if(|failure| failure.status == stop.status);
                self.note(Err(stop));
            }
            self.handle_reports();
            if self.failure.is_none() {
                let outcome = self.inquest.serve(&mut self.jobs, visited);
                self.note(outcome);
            }
        }
        Ok(true)
    }

    fn handle_reports(&mut self) {
        while let Some((host, report)) = self.jobs.site.next_report() {
            let outcome = self.handle(host, report);
            self.note(outcome);
        }
    }

    fn handle(&mut self, host: HostId, report: Report) -> Result<()> {
        let there = |failure| self.jobs.blame_host(host, failure);
        match report {
            Report::Measured(capacity) => drop(self.capacities.insert(host, capacity.map_err(there)?)),
            Report::Prepared(job, outcome) => self.jobs.prepared(job, outcome.map_err(there))?,
            Report::Rank(process, deed) => self.jobs.witness(process, deed)?,
            Report::Seen(process, round, sighting) => self.inquest.record(process, round, sighting),
            Report::InputTaken => self.jobs.input.iter_mut().for_each(|relay| relay.has_room = true),
            Report::Account(account) => self.jobs.digest.as_mut().map_or((), |digest| digest.add(*account)),
            Report::Failed(failure) => return Err(failure),
        }
        Ok(())
    }

    fn note(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
        self.jobs.is_ending = self.failure.is_some();
    }
}

fn after(delay: Duration) -> Option<Instant> {
    Some(Instant::now() + delay)
}
