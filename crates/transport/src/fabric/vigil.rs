//! All that takes time: sleeping, giving up on a peer that never answers, and parting.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::endpoint::Endpoint;
use super::line::{Job, Line};
use super::packet::{NOTED, PARTING};
use super::{Fabric, Route};
use crate::tcp::Vigil;
use crate::{Peer, Transport};

/// While the library cannot be relied on to wake the service thread, that looks in at times that double.
const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// Even otherwise it looks in now and then, so that a provider that misses a wake-up stalls no job for good.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// An unconnected endpoint does not show that a peer has exited, so its last word is awaited only this long.
const PATIENCE_IN_PARTING: Duration = Duration::from_secs(3);

pub struct Nap {
    descriptor: Option<Arc<OwnedFd>>,
    length: Duration,
}

impl Nap {
    pub fn new(endpoint: &dyn Endpoint) -> io::Result<Self> {
        let descriptor = endpoint.descriptor().map(|fd| fd.try_clone_to_owned()).transpose()?;
        Ok(Nap { descriptor: descriptor.map(Arc::new), length: SHORTEST_NAP })
    }

    pub fn shorten(&mut self) {
        self.length = SHORTEST_NAP;
    }

    pub fn begin(&mut self, endpoint: &mut dyn Endpoint, is_busy: bool) -> Vigil {
        let is_armed = endpoint.arm();
        let mut length = LONGEST_SLEEP;
        if is_busy || !is_armed {
            length = self.length;
            self.length = (2 * length).min(LONGEST_NAP);
        }
        Vigil { descriptor: self.descriptor.clone().filter(|_| is_armed), until: Instant::now() + length }
    }
}

impl Fabric {
    fn lines(&self) -> impl Iterator<Item = &Line> {
        self.routes.iter().filter_map(|route| if let Route::Fabric(line) = route { Some(&**line) } else { None })
    }

    pub(super) fn is_idle(&self) -> bool {
        [self.begun.len(), self.listed.len(), self.claims.len(), self.takes.len(), self.ended.len()] == [0; 5]
    }

    /// Whether no work that `counts` is left, but for peers that are gone.
    pub(super) fn is_done_with(&self, counts: impl Fn(&Job) -> bool) -> bool {
        let line = |peer: &Peer| if let Route::Fabric(line) = &self.routes[peer.index()] { Some(line) } else { None };
        let mut begun = self.begun.iter().map(|(_, it)| it).chain(&self.takes).chain(&self.ended);
        self.claims.is_empty()
            && !begun.any(|(peer, job)| counts(job) && line(peer).is_some())
            && !self.listed.iter().filter_map(line).any(|line| line.open.is_some() || line.waiting.iter().any(&counts))
    }

    pub(super) fn begin_farewell_if_parting(&mut self, peer: Peer) {
        if self.parting_since.is_some()
            && let Some(line) = self.line(peer).filter(|line| !line.farewell.other_has_parted)
        {
            (line.farewell.to_say, line.farewell.awaits_answer) = (Some(PARTING), true);
            self.list(peer);
        }
    }

    /// Where both part, each one's `PARTING` answers the other's. So nothing is sent to a process that may be gone.
    pub(super) fn hear_farewell(&mut self, peer: Peer, kind: u8) {
        let Some(Line { farewell, .. }) = self.line(peer) else { return };
        farewell.other_has_parted |= kind == PARTING;
        if !std::mem::take(&mut farewell.awaits_answer) && kind == PARTING {
            farewell.to_say = Some(NOTED);
            self.list(peer);
        }
    }

    pub(super) fn is_farewell_over(&self) -> bool {
        match self.parting_since.map_or(Duration::ZERO, |since| since.elapsed()) {
            waited if waited >= self.tcp.timeout() => true,
            waited if waited >= PATIENCE_IN_PARTING => self.is_drained(),
            _ => {
                let is_over = |line: &Line| !line.farewell.awaits_answer && line.farewell.to_say.is_none();
                self.is_done_with(|_| true) && self.lines().all(is_over)
            }
        }
    }

    #[cold]
    pub(super) fn check_deadlines(&mut self) {
        let (now, timeout) = (Instant::now(), self.tcp.timeout());
        self.has_news |= self.parting_since.is_some_and(|since| now - since >= PATIENCE_IN_PARTING.min(timeout));
        let mut unproven = std::mem::take(&mut self.unproven);
        unproven.retain(|&(peer, deadline)| {
            let is_awaited = self.line(peer).is_some_and(|line| !line.is_proven);
            if is_awaited && now >= deadline {
                self.lose(peer, io::Error::new(ErrorKind::TimedOut, format!("no answer in {timeout:?}")));
            }
            is_awaited
        });
        self.unproven = unproven;
    }
}
