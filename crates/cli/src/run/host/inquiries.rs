//! Puts `mpirun`'s inquiries to this host's ranks, and answers for those that cannot.

use std::collections::HashSet;

use volley_bootstrap::inquiry::{self, Account, Inquiry};
use volley_bootstrap::protocol::Reply;
use volley_bootstrap::{JobId, Process};

use super::Host;
use crate::run::family;
use crate::run::hangs::Sighting;
use crate::run::messages::Report;

/// More than this could fill the socket of a rank that is stopped, and block the host.
const MOST_UNANSWERED: u32 = 4;

#[derive(Default)]
pub struct Witness {
    is_active: bool,
    unanswered: u32,
    /// What it had sent to each far rank when it stopped using MPI.
    pub sent: Vec<u64>,
}

impl Witness {
    pub fn set_active(&mut self, is_active: bool) {
        if is_active {
            *self = Witness::default();
        }
        self.is_active = is_active;
    }
}

impl Host {
    pub(super) fn inquire(&mut self, id: JobId, only: Option<u32>, inquiry: &Inquiry) {
        self.symbols.close_files();
        let Some(job) = self.jobs.get_mut(&id) else { return };
        let starting: HashSet<_> = job.waiting.iter().map(|&(rank, _)| rank).collect();
        for &(rank, _) in job.share.ranks.iter().filter(|&&(rank, _)| only.is_none_or(|only| only == rank)) {
            let (process, witness) = (Process { job: id, rank }, job.witnesses.entry(rank).or_default());
            let pid = self.server.pid_of(process).filter(|_| inquiry.is_detailed);
            let sighting = match pid.and_then(family::state_of) {
                _ if inquiry.exited.contains(rank) => Sighting::Exited(inquiry.exited.sum_outside(&witness.sent)),
                Some('T') => Sighting::Stopped,
                Some('t') => Sighting::InDebugger,
                _ if starting.contains(&rank) => Sighting::Starting,
                _ if !witness.is_active => Sighting::Outside,
                _ => {
                    if witness.unanswered < MOST_UNANSWERED {
                        witness.unanswered += 1;
                        self.server.reply(process, &Reply::Inquiry(inquiry.clone()));
                    }
                    inquiry::knock(process);
                    continue;
                }
            };
            self.reports.push_back(Report::Seen(process, inquiry.round, sighting));
        }
    }

    pub(super) fn take_account(&mut self, process: Process, round: u32, mut account: Box<Account>) {
        let Some(job) = self.jobs.get_mut(&process.job) else { return };
        job.witnesses.entry(process.rank).or_default().unanswered = 0;
        account.details.waits.iter_mut().for_each(|wait| self.symbols.resolve(wait));
        self.reports.push_back(Report::Seen(process, round, Sighting::Active(account)));
    }
}
