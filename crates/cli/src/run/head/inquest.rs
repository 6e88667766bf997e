//! Takes snapshots of the jobs, one at a time, for the detector of deadlocks, `volley status` and `--timeout`.

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use volley_bootstrap::inquiry::Inquiry;
use volley_bootstrap::{JobId, Process};

use super::jobs::Jobs;
use crate::failure::{Context, DEADLOCKED, Failure, Result};
use crate::run::hangs::{self, Detector, Door, Finding, Sighting, Snapshot};
use crate::run::messages::Order;
use crate::run::site::Watch;

/// A round ends without the missing answers when none has come for this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);
pub const LONGEST_LAST_LOOK: Duration = Duration::from_secs(5);

struct Round {
    snapshots: Vec<(JobId, Snapshot)>,
    missing: usize,
    /// `None` for the detector's.
    visitors: Option<Vec<UnixStream>>,
}

pub struct Inquest {
    /// `None` once there is nothing more to detect.
    detector: Option<(Detector, Instant)>,
    ends_job: bool,
    door: Door,
    visitors: Vec<UnixStream>,
    wants_last_look: bool,
    pub last_look: Option<String>,
    rounds: u32,
    round: Option<Round>,
    last_heard: Instant,
}

impl Inquest {
    /// `action` is the setting `deadlock`.
    pub fn new(action: &str, front: Pid) -> Result<Self> {
        let (now, door) = (Instant::now(), Door::open(front).context("cannot open the socket for `volley status`")?);
        let detector = (action != "ignore").then(|| (Detector::default(), now + hangs::PULSE));
        let (visitors, wants_last_look, last_look, rounds, round) = Default::default();
        let ends_job = action == "end";
        Ok(Self { detector, ends_job, door, visitors, wants_last_look, last_look, rounds, round, last_heard: now })
    }

    pub fn file(&self) -> Watch<'_> {
        self.door.file()
    }

    pub fn next_due(&self) -> Option<Instant> {
        match &self.round {
            Some(Round { missing: 0, .. }) => Some(self.last_heard),
            Some(_) => Some(self.last_heard + LONGEST_SILENCE),
            None if self.has_readers() => Some(self.last_heard),
            None => self.detector.as_ref().map(|&(_, due)| due),
        }
    }

    fn has_readers(&self) -> bool {
        self.wants_last_look || !self.visitors.is_empty()
    }

    /// Has [`last_look`](Self::last_look) set soon.
    pub fn want_last_look(&mut self) {
        (self.wants_last_look, self.detector) = (true, None);
        self.round.take_if(|round| round.visitors.is_none());
    }

    pub fn record(&mut self, process: Process, number: u32, sighting: Sighting) {
        let Some(round) = self.round.as_mut().filter(|_| number == self.rounds) else { return };
        let Some((_, snapshot)) = round.snapshots.iter_mut().find(|(id, _)| *id == process.job) else { return };
        if snapshot.sightings.insert(process.rank, sighting).is_none() {
            round.missing = round.missing.saturating_sub(1);
        }
        self.last_heard = Instant::now();
    }

    /// Does what is due. Fails if the job is to be ended.
    pub fn serve(&mut self, jobs: &mut Jobs, has_visitor: bool) -> Result<()> {
        if has_visitor {
            self.door.admit(&mut self.visitors);
        }
        if self.next_due().is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        match self.round.take() {
            None => self.begin(jobs),
            Some(Round { snapshots, visitors: Some(visitors), .. }) => {
                let text: String = snapshots.iter().map(|(id, snapshot)| account(jobs, *id, snapshot)).collect();
                visitors.iter().for_each(|visitor| Door::tell(visitor, &text));
                self.last_look = std::mem::take(&mut self.wants_last_look).then_some(text);
            }
            Some(Round { mut snapshots, .. }) => return self.judge(jobs, snapshots.pop()),
        }
        Ok(())
    }

    fn begin(&mut self, jobs: &mut Jobs) {
        let mut ids = jobs.ids();
        let (visitors, (only, is_detailed)) = match &self.detector {
            Some((detector, _)) if !self.has_readers() => {
                // A spawned job is connected to its parents, and so is never judged.
                ids.retain(|&id| jobs.find(id).is_some_and(|(job, _)| job.parent_port.is_none()));
                (None, detector.question())
            }
            _ => (Some(std::mem::take(&mut self.visitors)), (None, true)),
        };
        self.rounds += 1;
        let mut round = Round { snapshots: Vec::new(), missing: 0, visitors };
        for id in ids {
            let (job, ledger) = jobs.find(id).expect("it was just listed");
            let (size, host) = (job.places.len(), only.map(|rank| job.places[rank as usize].host));
            let inquiry = Inquiry { round: self.rounds, is_detailed, exited: ledger.exited_ranks().collect() };
            jobs.site.order(host, Order::Inquire(id, only, inquiry));
            round.snapshots.push((id, Snapshot { size: size as u32, sightings: Default::default() }));
            round.missing += if only.is_some() { 1 } else { size };
        }
        (self.round, self.last_heard) = (Some(round), Instant::now());
    }

    fn judge(&mut self, jobs: &mut Jobs, snapshot: Option<(JobId, Snapshot)>) -> Result<()> {
        let Some((detector, due)) = &mut self.detector else { return Ok(()) };
        *due = Instant::now() + hangs::PULSE;
        let Some((id, snapshot)) = snapshot else { return Ok(()) };
        let (pause, finding) = detector.judge(snapshot);
        *due = Instant::now() + pause;
        let Some((finding, (_, ledger))) = finding.zip(jobs.find(id)) else { return Ok(()) };
        let message = finding.explain(&|rank| ledger.whereabouts(rank));
        match finding {
            Finding { doubt: Some(_), .. } => jobs.printer.notice(format!("volley: {message}")),
            _ if self.ends_job => {
                let end = "The job is stopping; to keep it for a debugger, set VOLLEY_DEADLOCK=warn.";
                Err(Failure::with_status(DEADLOCKED, format!("{message}  {end}")))
            }
            _ => {
                self.detector = None;
                jobs.printer.notice(format!("volley: {message}  The job is kept, as the setting `deadlock` asks.\n"))
            }
        }
    }
}

/// A job under the name of its first program.
fn account(jobs: &Jobs, id: JobId, snapshot: &Snapshot) -> String {
    let Some((job, ledger)) = jobs.find(id) else { return String::new() };
    let kind = if job.parent_port.is_some() { "spawned job" } else { "job" };
    let title = format!("{kind} '{}' of size {}:", job.programs[0].command[0].display(), snapshot.size);
    hangs::plain(&title) + "\n" + &snapshot.picture(&|rank| ledger.whereabouts(rank))
}
