//! The ranks on this host: starts them, answers them and reports what they do. It decides nothing about the job.

mod inquiries;
mod job;
mod pipes;
mod server;
mod sheets;
pub mod spawn;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal};
use volley_bootstrap::protocol::{Answer, MAX_ADDRESS_BYTES, Question, Reply, Request};
use volley_bootstrap::{JobId, Process};

use super::family::{self, Exit};
use super::hangs::Symbols;
use super::messages::{Deed, Launch, Order, Report};
use super::site::Watch;
use crate::failure::{Context, Result};
use crate::plan::hosts::{HEAD, HostId};
use crate::plan::{Environment, Machine};
use job::LocalJob;
use pipes::{Inlet, Outlets};
use server::{Event, SPARE_CONNECTIONS, Server};
use sheets::Sheets;
use spawn::{Group, Spawner};

/// How long a script has to exit, and so to tell the status of an MPI program that died under it.
const SCRIPT_GRACE: Duration = Duration::from_millis(200);

pub struct Host {
    pub id: HostId,
    /// What ranks inherit.
    pub environment: Environment,
    pub spawner: Spawner,
    machine: Option<Machine>,
    server: Server,
    outlets: Outlets,
    inlet: Inlet,
    sheets: Sheets,
    jobs: HashMap<JobId, LocalJob>,
    running: HashMap<Pid, Process>,
    /// Scripts whose MPI programs have gone, and when to stop waiting for each.
    scripts: VecDeque<(Instant, Process)>,
    symbols: Symbols,
    pub reports: VecDeque<Report>,
}

impl Host {
    pub fn new(id: HostId, environment: Environment) -> Result<Self> {
        let (machine, inlet, sheets, jobs, running, scripts, symbols, reports) = Default::default();
        let (spawner, server) = (Spawner::new()?, Server::open().context("cannot open the job's socket")?);
        let outlets = Outlets::new().context("cannot watch the ranks' output")?;
        Ok(Self {
            id,
            environment,
            spawner,
            machine,
            server,
            outlets,
            inlet,
            sheets,
            jobs,
            running,
            scripts,
            symbols,
            reports,
        })
    }

    /// When all is killed, the children in `spared` are not.
    pub fn obey(&mut self, order: Order, spared: &[Pid]) {
        match order {
            Order::Measure(policy) => {
                let capacity = machine(&mut self.machine).and_then(|machine| machine.capacity(&policy));
                self.reports.push_back(Report::Measured(capacity));
            }
            Order::Prepare(launch) if launch.job.places.iter().all(|place| place.host != self.id) => {}
            Order::Prepare(launch) => {
                let report = Report::Prepared(launch.ticket.process.job, self.prepare(*launch));
                self.reports.push_back(report);
            }
            Order::Start(id) => {
                let failure = self.start(id).err();
                self.reports.extend(failure.map(Report::Failed));
            }
            Order::Addresses(id, records) => self.jobs.get_mut(&id).map_or((), |job| job.addresses.extend(records)),
            Order::EndBarrier(id) => {
                for (rank, serial) in
                    self.jobs.get_mut(&id).map(|job| std::mem::take(&mut job.waiting)).unwrap_or_default()
                {
                    self.answer(Process { job: id, rank }, serial, Ok(Vec::new()));
                }
            }
            Order::Answer { to, serial, answer } => self.answer(to, serial, answer),
            Order::Input(chunk) => self.inlet.push(chunk),
            Order::Printed(amount) => self.outlets.give_credit(amount),
            Order::Signal(number) => Signal::from_named_raw(number).map_or((), |signal| self.signal_ranks(signal)),
            Order::Inquire(id, rank, inquiry) => self.inquire(id, rank, &inquiry),
            Order::Forget(id) => {
                self.jobs.remove(&id);
                self.server.forget(id);
            }
            Order::Finish { kill: false } => self.reports.extend(self.sheets.collect_all()),
            Order::Finish { kill: true } => {
                self.signal_ranks(Signal::KILL);
                self.running.clear();
                family::kill_descendants(spared);
                self.outlets.drain(&mut self.reports);
                self.reports.extend(self.sheets.collect_all());
            }
        }
    }

    fn prepare(&mut self, mut launch: Launch) -> Result<()> {
        let others = self.running.len();
        let share = machine(&mut self.machine)?.share(&launch.job, self.id, others as u32, &self.environment)?;
        // Each rank has a socket, two pipes and perhaps a sheet.
        let ranks = others + share.ranks.len();
        self.spawner.reserve_descriptors(ranks, (3 + usize::from(launch.reports)) * ranks + 2 * SPARE_CONNECTIONS)?;
        launch.ticket = self.server.expect(launch.ticket, share.ranks.iter().map(|&(rank, _)| rank));
        self.jobs.insert(launch.ticket.process.job, LocalJob::new(launch, share));
        Ok(())
    }

    fn start(&mut self, id: JobId) -> Result<()> {
        let Some(job) = self.jobs.get(&id) else { return Ok(()) };
        for (local_rank, &(rank, ref cpus)) in job.share.ranks.iter().enumerate() {
            const PIPES: &str = "cannot make pipes for the ranks";
            let process = Process { job: id, rank };
            let stdin = match job.launch.job.reader == Some(rank) {
                false => Stdio::null(),
                true if self.id == HEAD => Stdio::inherit(),
                true => self.inlet.connect().context(PIPES)?.into(),
            };
            let [stdout, stderr] = self.outlets.connect(process, job.launch.wiring).context(PIPES)?;
            let mut command = job.command(rank, local_rank);
            command.stdin(stdin).stdout(stdout).stderr(stderr);
            let pid = self
                .spawner
                .start(command, Group::Front, cpus.as_ref())
                .map_err(|error| job.cannot_start(rank, &error))?;
            self.running.insert(pid, process);
            let has_memory_limit = volley_bootstrap::limits::has_memory_limit();
            let started = Deed::Started { pid: pid.as_raw_pid(), cpus: cpus.clone(), has_memory_limit };
            self.reports.push_back(Report::Rank(process, started));
        }
        Ok(())
    }

    /// The ranks' requests, their output and their input.
    pub fn files(&self) -> [Watch<'_>; 3] {
        [Some((self.server.as_fd(), PollFlags::IN)), self.outlets.file(), self.inlet.file()]
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.scripts.front().map(|&(due, _)| due)
    }

    /// Serves those of its [`files`](Self::files) that are ready, and does what is due.
    pub fn serve(&mut self, [asked, wrote, fed]: [bool; 3]) -> io::Result<()> {
        if asked {
            self.server.serve()?;
            self.handle_events();
        }
        if wrote {
            self.outlets.serve(&mut self.reports)?;
        }
        if fed && self.inlet.serve() {
            self.reports.push_back(Report::InputTaken);
        }
        while let Some((_, script)) = self.scripts.pop_front_if(|(due, _)| *due <= Instant::now()) {
            self.reports.push_back(Report::Rank(script, Deed::ProgramLeft));
        }
        Ok(())
    }

    pub fn reaped(&mut self, pid: Pid, exit: Exit) {
        let Some(&process) = self.running.get(&pid) else { return };
        self.server.catch_up(process);
        self.handle_events();
        self.running.remove(&pid);
        self.reports.extend(self.sheets.collect(process));
        self.reports.push_back(Report::Rank(process, Deed::Exited(exit)));
    }

    fn handle_events(&mut self) {
        while let Some((process, event)) = self.server.next_event() {
            if let Some(deed) = self.handle(process, event) {
                self.reports.push_back(Report::Rank(process, deed));
            }
        }
    }

    fn handle(&mut self, process: Process, event: Event) -> Option<Deed> {
        let job = self.jobs.get_mut(&process.job)?;
        if let Event::Left(_) = event {
            self.reports.extend(self.sheets.collect(process));
        }
        match event {
            Event::Handed(sheet) => self.reports.extend(self.sheets.hold(process, sheet.into(), job.share.crowded)),
            Event::Joined => {
                self.scripts.retain(|&(_, script)| script != process);
                self.server.reply(process, &Reply::Welcome(job.layout(process.rank)));
                return Some(Deed::ProgramLeft);
            }
            Event::Asked(Request::Ask { serial, question: Question::AddressOf(rank) }) => {
                let record = job.addresses.get(&rank).cloned();
                self.answer(process, serial, record.ok_or_else(|| format!("rank {rank} has published no address")));
            }
            Event::Asked(Request::Publish(record)) if record.len() > MAX_ADDRESS_BYTES => {}
            Event::Asked(Request::Account(round, account)) => self.take_account(process, round, account),
            Event::Asked(Request::Parted(sent)) => job.witnesses.entry(process.rank).or_default().sent = sent,
            Event::Asked(request) => {
                if let Request::Active(is_active) = request {
                    job.witnesses.entry(process.rank).or_default().set_active(is_active);
                }
                if let Request::Ask { serial, question: Question::Barrier } = request {
                    job.waiting.push((process.rank, serial));
                }
                return Some(Deed::Sent(request));
            }
            // The exit of a rank itself is on its way, and will say more.
            Event::Left(Some(pid)) if self.running.get(&pid) == Some(&process) => {}
            Event::Left(_) => self.scripts.push_back((Instant::now() + SCRIPT_GRACE, process)),
        }
        None
    }

    fn answer(&self, to: Process, serial: u32, answer: Answer) {
        self.server.reply(to, &Reply::Answer { serial, answer });
    }

    fn signal_ranks(&self, signal: Signal) {
        self.running.keys().for_each(|&pid| family::signal(pid, signal));
    }
}

/// Reads the machine's layout once, and only on a host that is asked about it.
fn machine(known: &mut Option<Machine>) -> Result<&Machine> {
    match known {
        Some(machine) => Ok(machine),
        unknown => Ok(unknown.insert(Machine::read()?)),
    }
}
