//! The process that runs a job's ranks on another host, and passes messages between `mpirun` and the hosts below.

use std::io;
use std::os::fd::AsFd;

use rustix::event::PollFlags;
use rustix::process::Pid;
use volley_bootstrap::protocol::frame;

use super::family::Exit;
use super::messages::{Charter, Down, Report, Up};
use super::signals::Signals;
use super::site::{self, Site};
use super::tree::callback;
use super::tree::link::{Link, MARKER};
use crate::failure::{Context, Failure, Result};
use crate::plan::login::remote_environment;

const LOST: &str = "lost the connection to mpirun";

/// An error is printed on this host's standard error, which the host above reads if it still can.
pub fn run(calls_back: bool, signals: &Signals, front: Pid) -> Result<()> {
    let mut link = Link::default();
    let connected = match calls_back {
        true => callback::call().and_then(|socket| link.connect(socket.as_fd(), socket.as_fd())),
        false => link.connect(io::stdin().as_fd(), io::stdout().as_fd()),
    };
    connected.context("cannot reach mpirun")?;
    link.send(MARKER);
    let Charter { own, below, login, environment } = receive_charter(&mut link, signals).context(LOST)?;
    let mut site = Site::new(signals, front, own.id, login, remote_environment(environment.clone(), calls_back))?;
    site.tree.keep_pulse();
    site.tree.adopt(below, &environment)?;

    let mut is_done = false;
    loop {
        while let Some(message) = link.take().context(LOST)? {
            if let Down::Order(to, order) = message {
                site.order(to, order);
            }
        }
        while let Some((host, report)) = site.next_report() {
            link.send(&frame(&Up::Report(host, report)));
        }
        if site.tree.has_finished() && !std::mem::replace(&mut is_done, true) {
            link.send(&frame(&Up::Done));
        }
        link.flush().context(LOST)?;
        // The host above hangs up when it has read all. Closing a socket first could discard what is still on its way.
        let turn = site.turn(None, [Some((link.input(), PollFlags::IN)), link.blocked_output(), None])?;
        if turn.ready[0] && link.fill().is_err() {
            return if is_done { Ok(()) } else { Err(Failure::new(LOST)) };
        }
        if turn.beat && !link.beat(&Up::Alive) {
            return Err(Failure::new(LOST));
        }
        if let Some(signal) = turn.stop {
            let exit = Exit::Signal(signal.as_raw());
            let failure =
                Failure::with_status(exit.status(), format!("lost host '{}': Volley's agent there {exit}", own.name));
            site.host.reports.push_back(Report::Failed(failure));
        }
    }
}

fn receive_charter(link: &mut Link, signals: &Signals) -> io::Result<Charter> {
    loop {
        link.flush()?;
        let files =
            [Some((signals.as_fd(), PollFlags::IN)), Some((link.input(), PollFlags::IN)), link.blocked_output()];
        if site::sleep(files, None)?[0] {
            return Err(io::ErrorKind::Interrupted.into());
        }
        link.fill()?;
        match link.take()? {
            Some(Down::Charter(charter)) => return Ok(*charter),
            Some(_) => return Err(io::ErrorKind::InvalidData.into()),
            None => {}
        }
    }
}
