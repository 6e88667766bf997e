//! The jobs of one `mpirun`: the first, and those that are spawned. Turns the hosts' reports into orders and failures.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use volley_bootstrap::protocol::{Answer, Question, Request, Ticket};
use volley_bootstrap::topology::format_cpu_list;
use volley_bootstrap::{JobId, Process, abort_status};

use super::input::Relay;
use super::ledger::Ledger;
use super::printer::{Printer, Streams};
use crate::failure::{Context, Failure, Result};
use crate::plan::hosts::{HEAD, HostId, Hosts};
use crate::plan::{self, MappedJob};
use crate::report::Digest;
use crate::run::messages::{Deed, Launch, Order};
use crate::run::site::Site;

/// How many address records go in one message.
const RECORDS_AT_ONCE: usize = 1024;

struct Job {
    number: u32,
    mapped: MappedJob,
    ledger: Ledger,
    streams: Streams,
    /// The question that asked for it, until that is answered.
    asker: Option<(Process, u32)>,
    unprepared_hosts: usize,
    /// Like a shell's pipeline, a job lasts for as long as anything that it started may write output.
    ranks_and_streams: usize,
    /// Published since the last barrier.
    addresses: Vec<(u32, Vec<u8>)>,
}

pub struct Jobs<'a> {
    pub site: Site<'a>,
    pub hosts: Hosts,
    pub printer: Printer,
    pub input: Option<Relay>,
    report_bindings: bool,
    /// Of the first job, if it is to get a report.
    pub digest: Option<Digest>,
    jobs: HashMap<JobId, Job>,
    launched: u32,
    first_id: Option<JobId>,
    /// The ranks on each host that have not exited.
    occupied: HashMap<HostId, u32>,
    names: HashMap<String, String>,
    /// The first failure of a rank that did not end its job.
    pub late_failure: Option<Failure>,
    /// After a failure, nothing more is started.
    pub is_ending: bool,
}

impl<'a> Jobs<'a> {
    pub fn new(site: Site<'a>, hosts: Hosts, printer: Printer, report_bindings: bool) -> Self {
        let (digest, input, jobs, launched, occupied, names, late_failure, is_ending) = Default::default();
        Self {
            site,
            hosts,
            printer,
            input,
            report_bindings,
            digest,
            jobs,
            launched,
            first_id: None,
            occupied,
            names,
            late_failure,
            is_ending,
        }
    }

    pub fn are_over(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn have_started(&self) -> bool {
        !self.occupied.is_empty()
    }

    pub fn have_ranks(&self) -> bool {
        self.occupied.values().any(|&ranks| ranks > 0)
    }

    /// In the order of their launching.
    pub fn ids(&self) -> Vec<JobId> {
        let mut ids: Vec<_> = self.jobs.keys().copied().collect();
        ids.sort_by_key(|id| self.jobs[id].number);
        ids
    }

    pub fn find(&self, id: JobId) -> Option<(&MappedJob, &Ledger)> {
        self.jobs.get(&id).map(|job| (&job.mapped, &job.ledger))
    }

    /// Starts agents on those of the hosts that have none.
    pub fn contact(&mut self, hosts: &[HostId]) -> Result<()> {
        let destinations = hosts.iter().map(|&id| self.hosts.all[id as usize].destination.clone()).collect();
        self.site.tree.adopt(destinations, &self.site.host.environment)
    }

    /// Has the job prepared. It starts when all of its hosts are ready, so a mistake on one leaves no rank on another.
    pub fn launch(&mut self, mapped: MappedJob, asker: Option<(Process, u32)>) -> Result<()> {
        let mut ticket = Ticket::for_new_job().context("cannot make the job's secret")?;
        // Ranks remember the jobs that they have met, and random ids would repeat within some 100,000 spawns.
        ticket.process.job.0 = self.first_id.get_or_insert(ticket.process.job).0.wrapping_add(self.launched);
        self.launched += 1;
        let streams = self.printer.add_job(self.launched, &mapped, &self.hosts)?;
        let mut hosts: Vec<_> = mapped.places.iter().map(|place| place.host).collect();
        hosts.sort_unstable();
        hosts.dedup();
        self.contact(&hosts)?;
        let reports = self.digest.is_some() && asker.is_none();
        self.site.order(
            None,
            Order::Prepare(Box::new(Launch { ticket, job: mapped.clone(), wiring: streams.wiring, reports })),
        );
        let size = mapped.places.len();
        let (ledger, ranks_and_streams) = (Ledger::new(size, asker.is_some()), size * (1 + streams.per_rank()));
        let job = Job {
            number: self.launched,
            mapped,
            ledger,
            streams,
            asker,
            unprepared_hosts: hosts.len(),
            ranks_and_streams,
            addresses: Vec::new(),
        };
        self.jobs.insert(ticket.process.job, job);
        Ok(())
    }

    /// Says which host a failure is from, if that is another.
    pub fn blame_host(&self, host: HostId, failure: Failure) -> Failure {
        match host {
            HEAD => failure,
            _ => Failure::with_status(
                failure.status,
                format!("on host '{}': {}", self.hosts.name(host), failure.reason()),
            ),
        }
    }

    pub fn prepared(&mut self, id: JobId, outcome: Result<()>) -> Result<()> {
        let Some(job) = self.jobs.get_mut(&id).filter(|_| !self.is_ending) else { return Ok(()) };
        job.unprepared_hosts -= 1;
        match (outcome, job.asker) {
            (Err(failure), None) => return Err(failure),
            (Err(failure), Some((asker, serial))) => {
                self.forget(id);
                self.answer(asker, serial, Err(failure.reason().into()));
            }
            (Ok(()), _) if job.unprepared_hosts > 0 => {}
            (Ok(()), asker) => {
                job.mapped.places.iter().for_each(|place| *self.occupied.entry(place.host).or_default() += 1);
                let readers_host = job.mapped.reader.map(|rank| job.mapped.places[rank as usize].host);
                self.site.order(None, Order::Start(id));
                if let Some(host) = readers_host.filter(|&host| host != HEAD) {
                    self.input = Some(Relay::start(host, self.site.host.spawner)?);
                }
                if let Some((asker, serial)) = asker {
                    self.answer(asker, serial, Ok(id.0.to_le_bytes().into()));
                }
            }
        }
        Ok(())
    }

    pub fn witness(&mut self, process: Process, deed: Deed) -> Result<()> {
        let Process { job: id, rank } = process;
        let Some(job) = self.jobs.get_mut(&id) else { return Ok(()) };
        let Some(host) = job.mapped.places.get(rank as usize).map(|place| place.host) else { return Ok(()) };
        match deed {
            Deed::Started { pid, cpus, has_memory_limit } => {
                let name = self.hosts.name(host);
                job.ledger.started(rank, name, pid, has_memory_limit);
                if self.report_bindings {
                    let place =
                        cpus.map_or("is not bound".into(), |cpus| format!("bound to CPUs {}", format_cpu_list(&cpus)));
                    self.printer.notice(format!("[{name}:{pid}] Rank {rank} {place}\n"))?;
                }
            }
            Deed::Wrote(channel, text) => {
                job.ranks_and_streams -= usize::from(text.is_empty());
                self.printer.write(job.streams.of(rank, channel), text)?;
            }
            Deed::Exited(exit) => {
                job.ranks_and_streams -= 1;
                self.occupied.entry(host).and_modify(|ranks| *ranks -= 1);
                job.ledger.exited(rank, exit)?;
            }
            Deed::ProgramLeft => job.ledger.check_program_left(rank)?,
            Deed::Sent(Request::Active(active)) => job.ledger.set_active(rank, active),
            // The rank's own host takes these.
            Deed::Sent(Request::Account(..) | Request::Parted(_)) => {}
            Deed::Sent(Request::Publish(record)) => job.addresses.push((rank, record)),
            Deed::Sent(Request::Abort { code, message }) => {
                return Err(Failure { status: abort_status(code, &message), message });
            }
            Deed::Sent(Request::Ask { serial, question }) => {
                if let Some(answer) = self.consider(process, serial, question)? {
                    self.answer(process, serial, answer);
                }
            }
        }
        if let Some(job) = self.jobs.get(&id).filter(|job| job.ranks_and_streams == 0) {
            self.late_failure = self.late_failure.take().or(job.ledger.verdict().err());
            self.forget(id);
        }
        Ok(())
    }

    /// `None` if the answer comes later.
    fn consider(&mut self, asker: Process, serial: u32, question: Question) -> Result<Option<Answer>> {
        let job = self.jobs.get_mut(&asker.job).expect("the asker's job is known");
        let unknown = |service| format!("no port is published as '{service}' under this mpirun");
        Ok(match question {
            Question::Barrier => {
                if job.ledger.enter_barrier(asker.rank)? {
                    for records in std::mem::take(&mut job.addresses).chunks(RECORDS_AT_ONCE) {
                        self.site.order(None, Order::Addresses(asker.job, records.into()));
                    }
                    self.site.order(None, Order::EndBarrier(asker.job));
                }
                None
            }
            // The asker's own host answers this.
            Question::AddressOf(_) => None,
            Question::PublishName { service, port } => Some(match self.names.entry(service) {
                Entry::Occupied(taken) => Err(format!("a port is published as '{}' already", taken.key())),
                Entry::Vacant(free) => {
                    free.insert(port);
                    Ok(Vec::new())
                }
            }),
            Question::UnpublishName { service } => {
                Some(self.names.remove(&service).map(|_| Vec::new()).ok_or_else(|| unknown(service)))
            }
            Question::LookupName { service } => {
                Some(self.names.get(&service).map(|port| port.clone().into()).ok_or_else(|| unknown(service)))
            }
            Question::Spawn { .. } if self.is_ending => None,
            Question::Spawn { commands, parent_port, folder } => {
                let wanted =
                    plan::Job::spawned(&job.mapped, asker.rank, commands, &folder, parent_port, &mut self.hosts);
                wanted
                    .and_then(|wanted| self.spawn(wanted, asker, serial))
                    .err()
                    .map(|failure| Err(failure.reason().into()))
            }
        })
    }

    fn spawn(&mut self, job: plan::Job, asker: Process, serial: u32) -> Result<()> {
        let mut rooms = job.rooms(&self.hosts);
        self.occupied.iter().for_each(|(&host, &ranks)| rooms[host as usize].used = ranks);
        self.launch(job.map(&self.hosts, rooms)?, Some((asker, serial)))
    }

    fn answer(&mut self, to: Process, serial: u32, answer: Answer) {
        if let Some(job) = self.jobs.get(&to.job) {
            self.site.order(Some(job.mapped.places[to.rank as usize].host), Order::Answer { to, serial, answer });
        }
    }

    fn forget(&mut self, id: JobId) {
        self.jobs.remove(&id);
        self.site.order(None, Order::Forget(id));
    }
}
