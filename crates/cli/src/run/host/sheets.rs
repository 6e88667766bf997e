//! The sheets on which this host's ranks keep their figures. They are read when a rank has gone, however it went.

use std::collections::HashMap;
use std::fs::File;

use volley_bootstrap::Process;

use crate::report::Account;
use crate::run::messages::Report;

#[derive(Default)]
pub struct Sheets(HashMap<Process, (File, bool)>);

impl Sheets {
    /// Gives the figures of an earlier program, if the rank is a script that runs several.
    pub fn hold(&mut self, process: Process, sheet: File, is_crowded: bool) -> Option<Report> {
        let earlier = self.collect(process);
        self.0.insert(process, (sheet, is_crowded));
        earlier
    }

    pub fn collect(&mut self, process: Process) -> Option<Report> {
        let (sheet, is_crowded) = self.0.remove(&process)?;
        let figures = volley_figures::read(&sheet, volley_figures::now())?;
        Some(Report::Account(Box::new(Account { rank: process.rank, is_crowded, figures })))
    }

    pub fn collect_all(&mut self) -> impl Iterator<Item = Report> {
        Vec::from_iter(self.0.keys().copied()).into_iter().filter_map(|process| self.collect(process))
    }
}
