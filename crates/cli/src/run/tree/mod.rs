//! The hosts below this one: starts their agents, passes messages on, and notices when one is lost.
//!
//! A host logs in to at most `fanout` others, and hands each a part of the rest. An agent that is started by a login
//! talks on the login's own streams, so it opens no port and is as well protected as the login is.

pub mod callback;
pub mod link;
mod starter;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::process::{Pid, Signal};
use volley_bootstrap::protocol::frame;

use super::family::Exit;
use super::host::spawn::Spawner;
use super::messages::{Charter, Down, Order, Report, Up};
use crate::failure::{Context, Failure, Result};
use crate::plan::Environment;
use crate::plan::hosts::{Destination, HEAD, HostId, host_name};
use crate::plan::login::Login;
use callback::Switchboard;
use link::{BEATS, Link};
use starter::Starter;

/// How long a login has to exit after its connection has closed.
const LINGER: Duration = Duration::from_secs(1);
/// Events of links have their host for a token. Starters count on from this, and the switchboards share one.
const FIRST_STARTER: u64 = 1 << 32;
const SWITCHBOARDS: u64 = u64::MAX;

/// A host that this one has logged in to.
struct Child {
    name: String,
    link: Link,
    starter: usize,
    /// Its link has closed, and the message waits for its starter's last words.
    has_closed: bool,
}

#[derive(Clone, Copy)]
enum Loss {
    Closed,
    Silent,
    Garbled,
}

pub struct Tree {
    id: HostId,
    login: Login,
    /// For the login programs.
    environment: Environment,
    spawner: Spawner,
    poll: OwnedFd,
    children: BTreeMap<HostId, Child>,
    /// The child through which each host is reached.
    routes: HashMap<HostId, HostId>,
    starters: Vec<Starter>,
    switchboards: Vec<(usize, Switchboard)>,
    /// Children with messages that have not been tried yet.
    unflushed: Vec<HostId>,
    next_beat: Option<Instant>,
    /// When to stop waiting for starters whose links have closed.
    next_check: Option<Instant>,
    is_finishing: bool,
    pub reports: VecDeque<(HostId, Report)>,
}

impl Tree {
    pub fn new(id: HostId, login: Login, environment: Environment, spawner: Spawner) -> io::Result<Self> {
        let poll = epoll::create(CreateFlags::CLOEXEC)?;
        let (children, routes, starters, switchboards, unflushed, reports) = Default::default();
        let (next_beat, next_check, is_finishing) = Default::default();
        Ok(Self {
            id,
            login,
            environment,
            spawner,
            poll,
            children,
            routes,
            starters,
            switchboards,
            unflushed,
            next_beat,
            next_check,
            is_finishing,
            reports,
        })
    }

    /// Starts the beats by which links are watched. A job on one host has none.
    pub fn keep_pulse(&mut self) {
        self.next_beat = self.next_beat.or_else(|| Some(Instant::now() + self.login.timeout? / BEATS));
    }

    /// Starts agents on those of `hosts` that have none. Orders for them may follow at once.
    pub fn adopt(&mut self, mut hosts: Vec<Destination>, mpiruns_environment: &Environment) -> Result<()> {
        hosts.retain(|host| host.id != self.id && !self.routes.contains_key(&host.id));
        if hosts.is_empty() {
            return Ok(());
        }
        self.keep_pulse();
        let (by_srun, by_login): (Vec<_>, Vec<_>) = hosts.into_iter().partition(|host| self.login.uses_srun(host));
        if let Some(first) = by_srun.first() {
            self.start_srun(&by_srun).map_err(|failure| self.cannot_start(&first.name, failure.reason()))?;
            by_srun.chunks(1).for_each(|host| self.add_child(host, Link::to_agent(), mpiruns_environment));
        }
        let parts = by_login.len().min(self.login.fanout);
        for part in 0..parts {
            let part = &by_login[part * by_login.len() / parts..(part + 1) * by_login.len() / parts];
            let link = self.log_in(&part[0]).map_err(|failure| self.cannot_start(&part[0].name, failure.reason()))?;
            self.add_child(part, link, mpiruns_environment);
        }
        Ok(())
    }

    fn log_in(&mut self, host: &Destination) -> Result<Link> {
        let command = self.login.shell_command(host, &self.environment)?;
        let start = || -> io::Result<_> {
            let ((ours, theirs), mut link) = (UnixStream::pair()?, Link::to_agent());
            link.connect(ours.as_fd(), ours.as_fd())?;
            watch(&self.poll, link.input(), host.id.into())?;
            let theirs = OwnedFd::from(theirs);
            self.add_starter(Starter::run(command, theirs.try_clone()?, theirs.into(), false, self.spawner)?)
                .map(|()| link)
        };
        start().context("cannot run the login program")
    }

    fn start_srun(&mut self, hosts: &[Destination]) -> Result<()> {
        let command = self.login.srun_command(hosts, &self.environment)?;
        let start = || -> io::Result<_> {
            let switchboard = Switchboard::open(hosts, self.login.timeout)?;
            watch(&self.poll, switchboard.as_fd(), SWITCHBOARDS)?;
            let mut input =
                std::fs::File::from(rustix::fs::memfd_create("volley-invitation", rustix::fs::MemfdFlags::CLOEXEC)?);
            input.write_all(&frame(&switchboard.invitation)).and(input.rewind())?;
            self.switchboards.push((self.starters.len(), switchboard));
            self.add_starter(Starter::run(command, input.into(), Stdio::null(), true, self.spawner)?)
        };
        start().context("cannot run srun")
    }

    fn add_starter(&mut self, starter: Starter) -> io::Result<()> {
        watch(&self.poll, starter.as_fd(), FIRST_STARTER + self.starters.len() as u64)?;
        self.starters.push(starter);
        Ok(())
    }

    /// The first of `hosts` is the child, of the last starter, and the others are below it.
    fn add_child(&mut self, hosts: &[Destination], mut link: Link, environment: &Environment) {
        let (own, below) = (hosts[0].clone(), hosts[1..].to_vec());
        let (id, name) = (own.id, own.name.clone());
        link.send(&frame(&Down::Charter(Box::new(Charter {
            own,
            below,
            login: self.login.clone(),
            environment: environment.clone(),
        }))));
        self.routes.extend(hosts.iter().map(|host| (host.id, id)));
        self.children.insert(id, Child { name, link, starter: self.starters.len() - 1, has_closed: false });
    }

    pub fn pass_on(&mut self, to: Option<HostId>, order: &Order) {
        if matches!(order, Order::Finish { .. }) {
            self.finish();
        }
        let range = match to.map(|host| self.routes.get(&host)) {
            Some(Some(&child)) => child..=child,
            None if !self.children.is_empty() => HostId::MIN..=HostId::MAX,
            _ => return,
        };
        let bytes = frame(&Down::Order(to, order.clone()));
        for (&id, child) in self.children.range_mut(range) {
            child.link.send(&bytes);
            self.unflushed.push(id);
        }
    }

    /// Gives up the hosts that have not answered yet. The others are waited for.
    fn finish(&mut self) {
        self.is_finishing = true;
        self.switchboards.clear();
        self.children.retain(|_, child| child.link.is_up() && !child.has_closed);
        let busy: std::collections::HashSet<_> = self.children.values().map(|child| child.starter).collect();
        self.starters
            .iter()
            .enumerate()
            .filter(|(index, _)| !busy.contains(index))
            .for_each(|(_, starter)| starter.signal(Signal::TERM));
        self.check_soon();
    }

    /// Whether, after the last order, no agent or starter is left.
    pub fn has_finished(&self) -> bool {
        self.is_finishing && self.children.is_empty() && self.login_pids().is_empty()
    }

    pub fn login_pids(&self) -> Vec<Pid> {
        self.starters.iter().filter(|starter| starter.exit.is_none()).map(|starter| starter.pid).collect()
    }

    pub fn flush(&mut self) {
        for id in std::mem::take(&mut self.unflushed) {
            // A link that has broken is noticed by reading from it.
            self.children.get_mut(&id).map(|child| child.link.flush());
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.next_beat.into_iter().chain(self.next_check).min()
    }

    fn check_soon(&mut self) {
        self.next_check = Some(Instant::now() + LINGER);
    }

    /// Handles what has arrived, and what is due. Gives whether the pulse has beaten.
    pub fn serve(&mut self, has_events: bool) -> io::Result<bool> {
        if has_events {
            let mut ready = Vec::with_capacity(256);
            epoll::wait(&self.poll, rustix::buffer::spare_capacity(&mut ready), Some(&Timespec::default()))?;
            for event in ready {
                match event.data.u64() {
                    SWITCHBOARDS => self.answer_calls()?,
                    token @ FIRST_STARTER.. => self.hear_starter((token - FIRST_STARTER) as usize),
                    host => self.read(host as HostId),
                }
            }
        }
        if self.next_check.take_if(|due| *due <= Instant::now()).is_some() {
            self.lose_all(Loss::Closed, |child, _| child.has_closed);
            if self.is_finishing && self.children.is_empty() {
                self.starters.iter().for_each(|starter| starter.signal(Signal::KILL));
            }
        }
        let beats = self.next_beat.take_if(|due| *due <= Instant::now()).is_some();
        if beats {
            self.keep_pulse();
            self.unflushed.extend(self.children.keys());
            self.lose_all(Loss::Silent, |child, _| !child.link.beat(&Down::Alive));
        }
        Ok(beats)
    }

    fn answer_calls(&mut self) -> io::Result<()> {
        for (_, switchboard) in &mut self.switchboards {
            for (id, socket) in switchboard.serve(|socket| watch(&self.poll, socket, SWITCHBOARDS)) {
                epoll::delete(&self.poll, &socket)?;
                if let Some(child) = self.children.get_mut(&id).filter(|child| !child.link.is_connected()) {
                    child.link.connect(socket.as_fd(), socket.as_fd())?;
                    watch(&self.poll, child.link.input(), id.into())?;
                }
            }
        }
        let awaits =
            |starter| self.children.values().any(|child| child.starter == starter && !child.link.is_connected());
        self.switchboards.retain(|&(starter, _)| awaits(starter));
        Ok(())
    }

    fn hear_starter(&mut self, index: usize) {
        self.starters[index].listen();
        self.lose_all(Loss::Closed, |child, starter| {
            child.starter == index && !child.link.is_up() && starter.has_lost(&child.name)
        });
    }

    fn read(&mut self, id: HostId) {
        let Some(child) = self.children.get_mut(&id).filter(|child| !child.has_closed) else { return };
        self.unflushed.push(id);
        let error = loop {
            match child.link.take() {
                Ok(Some(Up::Alive)) => {}
                Ok(Some(Up::Report(host, report))) => self.reports.push_back((host, report)),
                Ok(Some(Up::Done)) => {
                    self.children.remove(&id);
                    return self.check_soon();
                }
                Ok(None) => match child.link.fill() {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => break error,
                },
                Err(error) => break error,
            }
        };
        let starter = &self.starters[child.starter];
        if error.kind() == ErrorKind::InvalidData {
            self.lose(id, Loss::Garbled);
        } else if starter.is_shared || starter.exit.is_some() {
            self.lose(id, Loss::Closed);
        } else {
            child.has_closed = true;
            self.check_soon();
        }
    }

    pub fn reaped(&mut self, pid: Pid, exit: Exit) {
        let Some(index) = self.starters.iter().position(|starter| starter.pid == pid && starter.exit.is_none()) else {
            return;
        };
        self.starters[index].exit = Some(exit);
        // An agent that has answered may have more to say, and is lost only when its link closes.
        self.lose_all(Loss::Closed, |child, _| child.starter == index && (child.has_closed || !child.link.is_up()));
    }

    fn lose_all(&mut self, loss: Loss, mut is_lost: impl FnMut(&mut Child, &Starter) -> bool) {
        let lost = self
            .children
            .iter_mut()
            .filter_map(|(&id, child)| is_lost(child, &self.starters[child.starter]).then_some(id));
        lost.collect::<Vec<_>>().into_iter().for_each(|id| self.lose(id, loss));
    }

    fn lose(&mut self, id: HostId, loss: Loss) {
        let Some(Child { name, link, starter, .. }) = self.children.remove(&id) else { return };
        let (starter, seconds) = (&mut self.starters[starter], self.login.timeout.unwrap_or_default().as_secs());
        let (program, said) = (starter.name.clone(), starter.last_words());
        let what = match (loss, starter.exit) {
            (Loss::Silent, _) if link.is_up() => {
                format!("it has been silent for {seconds} s (the setting host_timeout)")
            }
            (Loss::Silent, _) => format!("{program} gave no answer in {seconds} s (the setting host_timeout)"),
            (Loss::Garbled, _) => "something other than Volley wrote to the login's standard output".into(),
            (Loss::Closed, _) if link.is_up() => "Volley's agent there has died, or its connection has closed".into(),
            (Loss::Closed, Some(exit)) => format!("{program} {exit}"),
            (Loss::Closed, None) => "its agent ended at once".into(),
        };
        if !starter.is_shared {
            starter.signal(Signal::KILL);
        }
        let cure = match starter.is_shared {
            true => format!("`srun -w {name} true` must work, that host must reach this one by TCP"),
            false => format!("`{program} {name} true` must work without a prompt"),
        };
        // srun may end a step before it has passed on the complaint about a missing file, so the message names that.
        let agent = self.login.agent().unwrap_or_default();
        let need = format!("it needs this version of Volley at {} (see --prefix)", agent.display());
        let failure = match link.is_up() {
            true => Failure::new(format!("lost host '{name}': {what}{said}")),
            false => self.cannot_start(&name, &format!("{what}{said}\n  cure:  {cure}, and {need}.")),
        };
        if !self.is_finishing {
            self.reports.push_back((self.id, Report::Failed(failure)));
        }
        self.check_soon();
    }

    fn cannot_start(&self, name: &str, reason: &str) -> Failure {
        let from = if self.id == HEAD { String::new() } else { format!(" from '{}'", host_name()) };
        Failure::new(format!("cannot start on host '{name}'{from}: {reason}"))
    }
}

/// Every event is handled in full, so one for each change is enough.
fn watch(poll: &OwnedFd, file: BorrowedFd<'_>, token: u64) -> io::Result<()> {
    Ok(epoll::add(poll, file, EventData::new_u64(token), EventFlags::IN | EventFlags::OUT | EventFlags::ET)?)
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poll.as_fd()
    }
}
