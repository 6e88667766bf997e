//! When and how a process opens its TCP transport, and what it says when it loses a peer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use volley_bootstrap::Job;
use volley_params::Settings;
use volley_transport::Transport;
use volley_transport::fabric::{Fabric, Port};
use volley_transport::tcp::{Card, Directory, Listener, Loss, Options};

use crate::directory::network_secret;
use crate::{Engine, Error, ErrorClass, Result, fabric};

/// Ports below this one need privileges.
const FIRST_PUBLIC_PORT: u64 = 1024;
/// How long the program may leave the sockets alone before the service thread takes them over.
const TICK: Duration = Duration::from_millis(1);

pub(crate) fn options(settings: &Settings) -> Result<Options> {
    if !settings.allows_tcp() && !settings.asks_for_fabric() {
        let cause = "ranks on other hosts and in other jobs are reached by TCP, which the settings rule out";
        return Err(Error::new(ErrorClass::Other, cause).with_cure("add tcp to the transports (--mca btl)"));
    }
    let first = if settings.tcp_port_min == 0 { FIRST_PUBLIC_PORT } else { settings.tcp_port_min };
    let ports = match (settings.tcp_port_min, settings.tcp_port_range) {
        (0, 0) => 0..=0,
        (_, 0) => first as u16..=u16::MAX,
        (_, count) => first as u16..=u16::try_from(first + count - 1).unwrap_or(u16::MAX),
    };
    Ok(Options {
        include: settings.tcp_if_include.clone(),
        exclude: settings.tcp_if_exclude.clone(),
        ports,
        timeout: Duration::from_secs(settings.tcp_timeout),
    })
}

pub(crate) fn cannot_listen(error: io::Error) -> Error {
    let cure = "check this host's interfaces (ip address) and the settings tcp_if_* and tcp_port_* (volley info)";
    Error::of_system("cannot listen for TCP connections", &error, cure)
}

pub(crate) fn open_listener(job: &Job, settings: &Settings) -> Result<Listener> {
    Listener::open(job.process(), network_secret(job), &options(settings)?).map_err(cannot_listen)
}

impl Engine {
    /// Where other jobs reach this process. A job on one host opens no port before this is called.
    pub(crate) fn listen(self: &Arc<Self>) -> Result<Card> {
        let mut clients = self.clients();
        if self.watch.get().is_none() {
            self.adopt_listener(open_listener(self.job(), self.settings())?, None)?;
            clients.rouse_service(self)?;
        }
        Ok(self.watch.get().expect("it was just set").card())
    }

    pub(crate) fn adopt_listener(&self, listener: Listener, port: Option<Port>) -> Result<()> {
        let bell = self.bell.expect("only simulated ranks have no bell");
        let (tcp, watch) =
            listener.serve(self.directory.clone(), bell, TICK * self.patience.stretch).map_err(cannot_listen)?;
        self.watch.get_or_init(|| watch);
        let far: Box<dyn Transport> = match port {
            Some(port) => Box::new(Fabric::new(port, tcp, self.membership()).map_err(cannot_listen)?),
            None => Box::new(tcp),
        };
        self.state.lock().messaging.add_far_transport(far);
        Ok(())
    }

    /// Ends the job.
    pub(crate) fn report_loss(&self, Loss { peer, was_connected, is_fabric, cause }: Loss) -> ! {
        let process = self.directory.process(peer);
        let job = if self.directory.is_own(process) { "" } else { " of a connected job" };
        let host = self.directory.callee(peer).map_or("an unknown host".into(), |callee| callee.card.host());
        let (what, cure) = match was_connected {
            _ if process == self.process() => ("the network has failed for", fabric::cure(&cause)),
            false if is_fabric => ("cannot connect to", fabric::cure(&cause)),
            true if cause.kind() == io::ErrorKind::QuotaExceeded => ("cannot exchange data with", fabric::cure(&cause)),
            true => ("lost the connection to", "check that this process, its host and the network to it are alive"),
            false => ("cannot connect to", "check the routes and firewalls; tcp_if_include and tcp_port_min may help"),
        };
        let cure = volley_bootstrap::limits::cure(&cause).filter(|_| !is_fabric).unwrap_or(cure);
        let message = format!("{what} rank {}{job} on {host}\n  cause: {cause}.\n  cure:  {cure}.", process.rank);
        crate::abort(self.job(), ErrorClass::ProcAborted as i32, &message)
    }
}
