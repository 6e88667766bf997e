//! When the report begins, and when it is written.

use super::Head;
use crate::failure::Result;
use crate::plan::MappedJob;
use crate::report::{self, Digest};
use crate::run::messages::Order;

impl Head<'_> {
    pub(super) fn expect_accounts(&mut self, job: &MappedJob) {
        let commands = job.programs.iter().map(|program| program.command.join(" ".as_ref()).display().to_string());
        let hosts = job.places.iter().map(|place| self.jobs.hosts.name(place.host));
        self.jobs.digest = (!self.reports.is_empty()).then(|| Digest::new(commands.collect(), hosts));
    }

    /// Writes the reports of a job that has started, even if `mpirun` itself has failed and `served` says so.
    pub(super) fn write_reports(&mut self, served: Result<()>) -> Result<()> {
        if served.is_err() && self.jobs.digest.is_some() {
            self.jobs.site.order(None, Order::Finish { kill: true });
            self.handle_reports();
        }
        let Some(digest) = self.jobs.digest.as_ref().filter(|_| self.jobs.have_started()) else { return served };
        let failure = served.as_ref().err().or(self.failure.as_ref()).or(self.jobs.late_failure.as_ref());
        // `shmem_global_exit(0)` ends a job as a failure does.
        let failure = failure.filter(|failure| failure.status != 0);
        match report::write(digest, failure, &self.reports) {
            // The job's own failure gives the status.
            Err(unwritten) if failure.is_some() => _ = unwritten.report(),
            written => written?,
        }
        served
    }
}
