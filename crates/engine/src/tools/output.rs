//! The counts of monitoring as a `.prof` file, at the end or for a phase.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use volley_params::Settings;
use volley_prof::{Flow, Line, Pattern, Section};

use crate::monitor::{PeerCounts, Snapshot};
use crate::{Engine, Error, ErrorClass, Result};

/// The settings, with the changes that tools have made to those on monitoring since the start.
pub(crate) struct Outlet(Mutex<Settings>);

impl Outlet {
    pub fn new(settings: &Settings) -> Self {
        Self(Mutex::new(settings.clone()))
    }

    fn lock(&self) -> MutexGuard<'_, Settings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A rank's lines about its peers, in the order of the file.
fn peer_lines(counts: &Snapshot, flows: &'static [Flow]) -> impl Iterator<Item = Line> {
    let line = |peer: &PeerCounts, flow| {
        let (tally, has_histogram) = match flow {
            Flow::External => (peer.program, true),
            Flow::Internal => (peer.internal, peer.program.count == 0),
            Flow::Sent => (peer.rma_sent, false),
            Flow::Fetched => (peer.rma_fetched, false),
            Flow::Collective => (peer.collective, false),
        };
        let sizes = has_histogram.then(|| Box::new(peer.sizes));
        (tally.count > 0).then_some(Line::Peer { flow, rank: counts.rank, peer: peer.rank, tally, sizes })
    };
    counts.peers.iter().flat_map(move |peer| flows.iter().filter_map(move |&flow| line(peer, flow)))
}

/// The lines from which the matrices are made.
pub(super) fn traffic_text(counts: &Snapshot) -> String {
    let sections: [(Section, &[&[Flow]]); 3] = [
        (Section::PointToPoint, &[&[Flow::External], &[Flow::Internal]]),
        (Section::OneSided, &[&[Flow::Sent, Flow::Fetched]]),
        (Section::Collectives, &[&[Flow::Collective]]),
    ];
    let lines = sections.into_iter().flat_map(|(section, passes)| {
        [Line::Heading(section)].into_iter().chain(passes.iter().flat_map(|flows| peer_lines(counts, flows)))
    });
    lines.map(|line| line.to_string()).collect()
}

impl Engine {
    fn prof_text(&self, counts: &Snapshot) -> String {
        let mut text = traffic_text(counts);
        for comm in &counts.comms {
            let members = self.directory.world_ranks(comm.members.processes()).collect();
            text += &Line::Communicator { name: comm.name.clone(), members }.to_string();
            let totals = [comm.collectives.one_to_all, comm.collectives.all_to_one, comm.collectives.all_to_all];
            for (&pattern, tally) in Pattern::ALL.iter().zip(totals) {
                text += &Line::Collectives { pattern, rank: counts.rank, tally }.to_string();
            }
        }
        text
    }

    /// A spawned job has the settings and the ranks of its parent, and must not overwrite its files.
    pub(super) fn own_prefix(&self, prefix: &str) -> String {
        match self.job().parent_port() {
            Some(_) => format!("{prefix}-job{}", self.process().job.0),
            None => prefix.into(),
        }
    }

    fn write_file(&self, prefix: &str, text: &str) -> Result<(), String> {
        let name = volley_prof::file_name(&self.own_prefix(prefix), self.process().rank);
        std::fs::write(&name, text).map_err(|error| format!("cannot write '{name}': {error}"))
    }

    pub(super) fn check_output(&self) -> Result<()> {
        let Some(prefix) = self.settings().prof_prefix() else { return Ok(()) };
        let checked = volley_prof::check_writable(Path::new(""), &self.own_prefix(prefix), self.process().rank);
        checked.map_err(|cause| Error::new(ErrorClass::Io, cause))
    }

    /// The settings as they are now. Only those that [are live](volley_params::Setting::is_live) ever change.
    pub fn current_settings(&self) -> Settings {
        let (mut settings, monitor) = (self.outlet.lock().clone(), self.monitor());
        settings.pml_monitoring_enable = match (monitor.is_on(), settings.pml_monitoring_enable) {
            (false, _) => 0,
            (true, 0) => 1 + u64::from(monitor.is_apart()),
            (true, mode) => mode,
        };
        settings
    }

    /// Gives a live setting a new value.
    pub fn change_setting(&self, setting: &volley_params::Setting, value: &str) -> Result<(), String> {
        let mut settings = self.outlet.lock();
        (setting.set)(&mut settings, value)?;
        if setting.name == "pml_monitoring_enable" {
            let mode = settings.pml_monitoring_enable;
            if mode > 0 {
                self.monitor().set_apart(mode > 1);
            }
            self.monitor().switch(mode > 0);
        }
        Ok(())
    }

    /// Ends a phase: writes the counts to this rank's file, and zeroes them. If that fails they are kept.
    pub fn flush_counts(&self) -> Result<(), String> {
        let (settings, monitor) = (self.outlet.lock(), self.monitor());
        if !monitor.is_on() {
            return Ok(());
        } else if settings.pml_monitoring_filename.is_empty() {
            return Err("no prefix has been written to pml_monitoring_flush".into());
        }
        let counts = monitor.snapshot();
        self.write_file(&settings.pml_monitoring_filename, &self.prof_text(&counts))?;
        monitor.discount(&counts);
        Ok(())
    }

    /// Writes the counts if the client that leaves is the last. Rather than be lost, they go to standard error.
    pub(crate) fn write_final_counts(&self) {
        let settings = self.outlet.lock();
        if settings.pml_monitoring_enable_output == 0 || !self.monitor().is_on() || !self.clients().is_one() {
            return;
        }
        let text = self.prof_text(&self.monitor().snapshot());
        let written = match settings.pml_monitoring_enable_output {
            1 => print(&text).map_err(|error| format!("cannot write to standard output: {error}")),
            2 => return complain(&text),
            _ => self.write_file(&settings.pml_monitoring_filename, &text),
        };
        if let Err(cause) = written {
            complain(&format!("volley: rank {}: {cause}; its counts follow\n{text}", self.process().rank));
        }
    }
}

/// Prints after what the program has printed.
pub(super) fn print(text: &str) -> io::Result<()> {
    // SAFETY: a null stream stands for all output streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    io::stdout().write_all(text.as_bytes())
}

pub(super) fn complain(text: &str) {
    // If this fails there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}
