//! Counts the traffic and times the calls.
//!
//! There are two books. The program switches, reads and resets the *counters* through a [`Monitor`]. The *report's*
//! book is open for the whole of a job under `mpirun --report`, and also takes times. Every hook first tests one flag,
//! and one that finds it set writes to the open books under a lock of their own.

mod by_rank;
mod collectives;
mod comms;
mod counters;
mod report;
#[cfg(test)]
mod tests;
mod timing;

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use collectives::Counted;
pub(crate) use comms::Listing;
use comms::Registry;
use counters::Counters;
pub use counters::{CommCounts, PeerCounts, Snapshot};
use report::Report;
pub use timing::{CallTimer, is_timing};
pub use volley_figures::{BUCKETS, CollectiveCounts, Tally};
use volley_figures::{Traffic, bucket};
use volley_params::Settings;
use volley_transport::Peer;

use crate::io::Direction;
use crate::{BiasedLock, Comm, Engine, Error, Result};

pub(crate) struct Bookkeeper {
    /// Whether either book is open. Written under the lock.
    is_active: AtomicBool,
    books: BiasedLock<Books>,
}

#[derive(Default)]
struct Books {
    is_on: bool,
    is_apart: bool,
    counters: Counters,
    report: Option<Report>,
    comms: Registry,
    on_opening: Option<fn()>,
}

impl Books {
    fn counters(&mut self) -> Option<&mut Counters> {
        self.is_on.then_some(&mut self.counters)
    }

    /// Changes a peer's counts in each open book.
    #[inline(always)]
    fn update(&mut self, rank: u32, change: impl Fn(&mut Traffic)) {
        if let Some(counters) = self.counters() {
            change(&mut counters.peer(rank).traffic);
        }
        if let Some(record) = self.report.as_mut().and_then(|report| report.peer(rank)) {
            change(&mut record.traffic);
        }
    }
}

impl Bookkeeper {
    pub fn new(settings: &Settings) -> Self {
        let (is_on, is_apart) = (settings.pml_monitoring_enable > 0, settings.pml_monitoring_enable != 1);
        Bookkeeper { is_active: is_on.into(), books: BiasedLock::new(Books { is_on, is_apart, ..Books::default() }) }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.is_active.load(Relaxed)
    }
}

/// The switch and the readout of a process's counters. Any thread may use it at any time.
#[derive(Clone, Copy)]
pub struct Monitor<'a>(&'a Engine);

impl Monitor<'_> {
    pub fn is_on(self) -> bool {
        self.0.bookkeeper.books.lock().is_on
    }

    pub fn switch(self, on: bool) {
        let mut books = self.0.bookkeeper.books.lock();
        books.is_on = on;
        self.0.bookkeeper.is_active.store(on || books.report.is_some(), Relaxed);
        books.on_opening.take_if(|_| on).inspect(|hook| hook());
    }

    /// Calls `hook` once, as soon as either book is open. It is for a face that must then stop bypassing the engine.
    pub fn on_opening(self, hook: fn()) {
        let mut books = self.0.bookkeeper.books.lock();
        if self.0.bookkeeper.is_active() { hook() } else { books.on_opening = Some(hook) }
    }

    /// Whether a snapshot keeps the library's own messages apart from the program's.
    pub fn is_apart(self) -> bool {
        self.0.bookkeeper.books.lock().is_apart
    }

    pub fn set_apart(self, apart: bool) {
        self.0.bookkeeper.books.lock().is_apart = apart;
    }

    pub fn reset(self) {
        self.0.bookkeeper.books.lock().reset();
    }

    pub fn snapshot(self) -> Snapshot {
        self.0.bookkeeper.books.lock().snapshot(self.0)
    }

    /// Takes an earlier snapshot's counts away, and leaves what has been counted since.
    pub fn discount(self, taken: &Snapshot) {
        self.0.bookkeeper.books.lock().discount(self.0, taken);
    }

    /// The reads and the writes.
    pub fn files(self) -> (Tally, Tally) {
        let counters = &self.0.bookkeeper.books.lock().counters;
        (counters.file_reads, counters.file_writes)
    }

    pub fn collectives(self, comm: &Comm) -> CollectiveCounts {
        self.0.bookkeeper.books.lock().comms.entry(comm).counted.classes
    }
}

impl Engine {
    pub fn monitor(&self) -> Monitor<'_> {
        Monitor(self)
    }

    /// Opens the report's book, if the launcher wants one.
    pub(crate) fn open_report(&self) -> Result<()> {
        if !self.job().wants_report() {
            return Ok(());
        }
        let failed = |error| Error::of_system("cannot keep the figures for --report", &error, "leave the option out");
        let report = Report::new().map_err(failed)?;
        self.job().hand_over(report.sheet.as_fd()).map_err(failed)?;
        self.bookkeeper.books.lock().report = Some(report);
        self.bookkeeper.is_active.store(true, Relaxed);
        timing::begin();
        Ok(())
    }

    /// Tells the report whether the process uses MPI.
    pub(crate) fn note_use(&self, is_in_use: bool) {
        if let Some(report) = &mut self.bookkeeper.books.lock().report {
            report.sheet.header().ended = if is_in_use { 0 } else { volley_figures::now() };
        }
    }

    #[inline(always)]
    pub(crate) fn count_send(&self, peer: Peer, bytes: usize, is_internal: impl FnOnce() -> bool) {
        if self.bookkeeper.is_active() {
            self.record_send(peer.0, bytes, is_internal());
        }
    }

    #[cold]
    #[inline(never)]
    fn record_send(&self, rank: u32, bytes: usize, is_internal: bool) {
        if rank >= self.job_size() {
            return;
        }
        let (books, tally) = (&mut *self.bookkeeper.books.lock(), Tally::one(bytes));
        let add = |to: &mut Traffic| *if is_internal { &mut to.internal } else { &mut to.program } += tally;
        if let Some(peer) = books.counters().map(|counters| counters.peer(rank)) {
            add(&mut peer.traffic);
            peer.sizes[bucket(tally.bytes)] += 1;
        }
        let Some(report) = &mut books.report else { return };
        report.peer(rank).into_iter().for_each(|record| add(&mut record.traffic));
        if !is_internal {
            report.sheet.header().message_sizes[bucket(tally.bytes)] += tally;
        }
    }

    /// Counts an access to the memory of a rank of the world. A [`Window`](crate::rma::Window) does this itself.
    #[inline(always)]
    pub fn count_one_sided(&self, rank: u32, sent: usize, fetched: Option<usize>) {
        if self.bookkeeper.is_active() {
            self.record_one_sided(rank, sent, fetched);
        }
    }

    #[cold]
    #[inline(never)]
    fn record_one_sided(&self, rank: u32, sent: usize, fetched: Option<usize>) {
        let books = &mut *self.bookkeeper.books.lock();
        books.update(rank, |traffic| {
            traffic.rma_sent += Tally::one(sent);
            traffic.rma_fetched += fetched.map(Tally::one).unwrap_or_default();
        });
        if let Some(report) = &mut books.report {
            let larger = Tally::one(sent.max(fetched.unwrap_or(0)));
            report.sheet.header().one_sided_sizes[bucket(larger.bytes)] += larger;
        }
    }

    #[inline(always)]
    pub(crate) fn count_file(&self, direction: Direction, tally: Tally) {
        if self.bookkeeper.is_active() {
            self.record_file(direction, tally);
        }
    }

    #[cold]
    #[inline(never)]
    fn record_file(&self, direction: Direction, tally: Tally) {
        let books = &mut *self.bookkeeper.books.lock();
        let add = |reads, writes| *(if direction == Direction::Read { reads } else { writes } as &mut Tally) += tally;
        if books.is_on {
            add(&mut books.counters.file_reads, &mut books.counters.file_writes);
        }
        if let Some(header) = books.report.as_mut().map(|report| report.sheet.header()) {
            add(&mut header.file_reads, &mut header.file_writes);
        }
    }
}
