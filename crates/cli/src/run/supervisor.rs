//! The process that starts the ranks, answers them and ends the job.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{self, Pid, Signal};
use volley_bootstrap::failure_status;
use volley_bootstrap::protocol::{Layout, Question, Reply, Request, Ticket};
use volley_bootstrap::topology::format_cpu_list;

use super::family;
use super::forward::Forwarder;
use super::ledger::Ledger;
use super::server::{Event, SPARE_CONNECTIONS, Server};
use super::signals::{self, Signals};
use super::spawn::Spawner;
use crate::failure::{Context, Failure, Result, TIMED_OUT};
use crate::plan::{Plan, host_name};

/// After a rank fails, the others may end by themselves: often rank 0 is about to say what went wrong.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// From `SIGTERM` to `SIGKILL` after a failure, so that the job is gone within a second.
const FAILURE_GRACE: Duration = Duration::from_millis(400);
/// The same when the job is stopped from outside, and ranks may want to save their state.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// How long a script has to exit, and so to tell the status of an MPI program that died under it.
const SCRIPT_GRACE: Duration = Duration::from_millis(200);

pub fn run(plan: &Plan, signals: &Signals, front: Pid) -> Result<()> {
    family::adopt_orphans()?;
    // A SIGCHLD makes the supervisor look at both its children and its parent.
    process::set_parent_process_death_signal(Some(Signal::CHILD)).context("cannot watch mpirun")?;
    // Under a name of its own, it survives a `killall -9 mpirun` to clean up. It works under any.
    let _ = rustix::thread::set_name(c"volley-job");
    let outcome = Supervisor::start(plan, signals, front).and_then(Supervisor::supervise);
    if outcome.is_err() {
        family::kill_descendants();
    }
    // Printing the message may block, and must then be possible to interrupt.
    signals::unblock();
    outcome
}

struct Supervisor<'a> {
    plan: &'a Plan,
    signals: &'a Signals,
    front: Pid,
    server: Server,
    ledger: Ledger,
    barrier: Vec<(u32, u32)>,
    addresses: HashMap<u32, Vec<u8>>,
    names: HashMap<String, String>,
    running: HashMap<Pid, u32>,
    /// Scripts whose MPI programs have gone, and when to stop waiting for each.
    scripts: VecDeque<(Instant, u32)>,
    /// The forwarding thread, and a socket that closes when it returns.
    output: Option<(JoinHandle<Result<bool>>, UnixStream)>,
    output_is_mid_line: bool,
    /// The first thing that went wrong.
    failure: Option<Failure>,
    /// Whether a signal has told `mpirun` to stop.
    stopped: bool,
}

impl<'a> Supervisor<'a> {
    fn start(plan: &'a Plan, signals: &'a Signals, front: Pid) -> Result<Self> {
        let size = plan.ranks.len();
        let ticket = Ticket::for_new_job().context("cannot make the job's secret")?;
        // Each rank has a socket and two pipes.
        let spawner = Spawner::new(plan, ticket, 3 * size + 2 * SPARE_CONNECTIONS)?;
        let mut forwarder = Forwarder::new(plan)?;
        let mut supervisor = Self {
            plan,
            signals,
            front,
            server: Server::open(ticket, size).context("cannot open the job's socket")?,
            ledger: Ledger::new(host_name(), size),
            barrier: Vec::new(),
            addresses: HashMap::new(),
            names: HashMap::new(),
            running: HashMap::new(),
            scripts: VecDeque::new(),
            output: None,
            output_is_mid_line: false,
            failure: None,
            stopped: false,
        };
        let started = (0..size as u32).try_for_each(|rank| {
            let pid = spawner.start(rank, forwarder.connect(rank).context("cannot make pipes for the ranks")?)?;
            supervisor.adopt(rank, pid);
            Ok(())
        });
        supervisor.note(started);

        // The ranks stay in the front's process group, where they can use the terminal. The supervisor leaves it, to
        // outlive a SIGKILL of the group. Where it may not, it still outlives one of the front.
        signals::allow_background_writes();
        let _ = process::setpgid(None, None);

        let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
        let thread = std::thread::Builder::new().spawn(move || {
            let outcome = forwarder.run(&theirs);
            // The pipes stay open, or ranks would complain of them while the job is being ended.
            std::mem::forget(forwarder);
            outcome
        });
        supervisor.output = Some((thread.context("cannot start a thread")?, ours));
        Ok(supervisor)
    }

    fn adopt(&mut self, rank: u32, pid: Pid) {
        self.running.insert(pid, rank);
        self.ledger.started(rank, pid.as_raw_pid());
        if self.plan.report_bindings {
            let cpus = self.plan.ranks[rank as usize].cpus.as_ref();
            let place = cpus.map_or("is not bound".into(), |cpus| format!("bound to CPUs {}", format_cpu_list(cpus)));
            to_stderr(&format!("[{}:{pid}] Rank {rank} {place}\n", host_name()));
        }
    }

    fn supervise(mut self) -> Result<()> {
        self.check_front()?;
        // Like a shell's pipeline, a job lasts for as long as anything that it started may write output.
        let is_over = |this: &Self| this.failure.is_some() || (this.running.is_empty() && this.output.is_none());
        if self.wait(self.plan.timeout, is_over)? {
            if let Some(failure) = &self.failure {
                // A signal to the whole process group may be on its way here through the front.
                let may_be_stop =
                    signals::STOPPING.iter().any(|signal| i32::from(failure.status) == 128 + signal.as_raw());
                self.wait(Some(LAST_WORDS), |this| this.stopped || (this.running.is_empty() && !may_be_stop))?;
            }
        } else {
            let seconds = self.plan.timeout.unwrap_or_default().as_secs_f64();
            let message = format!("the job reached its time limit of {seconds} s (--timeout or MPIEXEC_TIMEOUT)");
            self.note(Err(Failure::with_status(TIMED_OUT, message)));
        }
        if self.failure.is_some() {
            self.end_early()?;
        }
        let outcome = self.failure.map_or_else(|| self.ledger.verdict(), Err);
        if self.output_is_mid_line && outcome.as_ref().is_err_and(|failure| !failure.message.is_empty()) {
            to_stderr("\n");
        }
        outcome
    }

    fn end_early(&mut self) -> Result<()> {
        self.signal_ranks(Signal::TERM);
        self.wait(Some(if self.stopped { STOP_GRACE } else { FAILURE_GRACE }), |this| this.running.is_empty())?;
        self.signal_ranks(Signal::KILL);
        self.running.clear();
        family::kill_descendants();
        if let Some((_, socket)) = &self.output {
            // It fails only if the thread has returned already.
            let _ = socket.shutdown(Shutdown::Write);
        }
        // The rest of the output waits for a slow reader, unless the user does not.
        self.wait(None, |this| this.output.is_none() || this.stopped)?;
        self.wait(Some(FAILURE_GRACE), |this| this.output.is_none()).map(drop)
    }

    /// Serves the job until `is_done`, or for as long as `limit`. Gives which it was.
    fn wait(&mut self, limit: Option<Duration>, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        let deadline = limit.map(|limit| Instant::now() + limit);
        while !is_done(self) {
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Ok(false);
            }
            let wake = deadline.into_iter().chain(self.scripts.front().map(|&(due, _)| due)).min();
            let [signalled, asked, output_ended] = self.sleep(wake).context("cannot wait for the job")?;
            if output_ended && let Some((thread, _)) = self.output.take() {
                let ended = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                self.output_is_mid_line = ended == Ok(true);
                self.note(ended.map(drop));
            }
            if signalled {
                self.handle_signal()?;
            }
            if asked {
                self.server.serve().context("cannot serve the ranks")?;
                self.handle_events();
            }
            while let Some((_, rank)) = self.scripts.pop_front_if(|(due, _)| *due <= Instant::now()) {
                self.note(self.ledger.check_program_left(rank));
            }
        }
        Ok(true)
    }

    /// Gives whether there is a signal, work for the server, and an end of the output.
    fn sleep(&self, until: Option<Instant>) -> rustix::io::Result<[bool; 3]> {
        let output = self.output.as_ref().map(|(_, socket)| socket.as_fd());
        let files = [self.signals.as_fd(), self.server.as_fd()].into_iter().chain(output);
        let mut watched: Vec<_> = files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
        let limit = until.and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, limit.as_ref()))?;
        Ok(std::array::from_fn(|index| watched.get(index).is_some_and(|file| !file.revents().is_empty())))
    }

    fn handle_signal(&mut self) -> Result<()> {
        match self.signals.next().context("cannot read a signal")? {
            Signal::CHILD => {
                self.check_front()?;
                while let Some((pid, exit)) = family::reap() {
                    let Some(rank) = self.running.remove(&pid) else { continue };
                    self.server.catch_up(rank);
                    self.handle_events();
                    let outcome = self.ledger.exited(rank, exit);
                    self.note(outcome);
                }
            }
            signal if signals::STOPPING.contains(&signal) => {
                self.stopped = true;
                // Ctrl-C goes to the ranks too, and what it does to them can be noticed first. That is no news.
                let stop = Failure::by_signal(signal.as_raw());
                self.failure.take_if(|failure| failure.status == stop.status);
                self.note(Err(stop));
            }
            signal => self.signal_ranks(signal),
        }
        Ok(())
    }

    /// An error from here skips every grace period, since nobody is left to wait for the result.
    fn check_front(&self) -> Result<()> {
        if process::getppid() == Some(self.front) { Ok(()) } else { Err(Failure::by_signal(libc::SIGKILL)) }
    }

    fn handle_events(&mut self) {
        while let Some((rank, event)) = self.server.next_event() {
            let outcome = self.handle(rank, event);
            self.note(outcome);
        }
    }

    fn handle(&mut self, rank: u32, event: Event) -> Result<()> {
        let plan = self.plan;
        match event {
            Event::Joined => {
                self.scripts.retain(|&(_, script)| script != rank);
                let (appnum, nodes) = (plan.ranks[rank as usize].appnum, vec![0; plan.ranks.len()]);
                let layout = Layout {
                    appnum,
                    nodes,
                    universe_size: plan.universe_size,
                    crowded: plan.crowded,
                    parent_port: None,
                };
                self.server.reply(rank, &Reply::Welcome(layout));
                self.ledger.check_program_left(rank)?;
            }
            Event::Asked(Request::Active(active)) => self.ledger.set_active(rank, active),
            Event::Asked(Request::Publish(record)) => drop(self.addresses.insert(rank, record)),
            Event::Asked(Request::Ask { serial, question }) => {
                let unknown = |service| format!("no port is published as '{service}'");
                let answer = match question {
                    Question::Barrier => {
                        self.barrier.push((rank, serial));
                        if self.ledger.enter_barrier(rank)? {
                            for (rank, serial) in self.barrier.drain(..) {
                                self.server.reply(rank, &Reply::Answer { serial, answer: Ok(Vec::new()) });
                            }
                        }
                        return Ok(());
                    }
                    Question::AddressOf(rank) => {
                        self.addresses.get(&rank).cloned().ok_or(format!("rank {rank} has no address"))
                    }
                    Question::PublishName { service, port } => Ok(self.names.insert(service, port)).map(|_| Vec::new()),
                    Question::UnpublishName { service } => {
                        self.names.remove(&service).map(|_| Vec::new()).ok_or(unknown(service))
                    }
                    Question::LookupName { service } => {
                        self.names.get(&service).map(|port| port.clone().into()).ok_or(unknown(service))
                    }
                    Question::Spawn { .. } => Err("mpirun cannot spawn".into()),
                };
                self.server.reply(rank, &Reply::Answer { serial, answer });
            }
            Event::Asked(Request::Abort { code, message }) => {
                return Err(Failure { status: failure_status(code), message });
            }
            // The exit of a rank itself is on its way, and will say more.
            Event::Left(Some(pid)) if self.running.get(&pid) == Some(&rank) => {}
            Event::Left(_) => self.scripts.push_back((Instant::now() + SCRIPT_GRACE, rank)),
        }
        Ok(())
    }

    fn note(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
    }

    fn signal_ranks(&self, signal: Signal) {
        self.running.keys().for_each(|&pid| family::signal(pid, signal));
    }
}

fn to_stderr(text: &str) {
    // If this fails there is nobody left to tell.
    let _ = std::io::stderr().write_all(text.as_bytes());
}
