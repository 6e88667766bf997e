//! Finds and explains deadlocks. The engine's module of this name has the ranks' part, and says why the proof holds.

mod detector;
mod door;
mod fold;
mod picture;
mod symbols;

use std::collections::BTreeMap;

pub use detector::{Detector, Finding, PULSE};
pub use door::{Door, status};
use serde::{Deserialize, Serialize};
pub use symbols::Symbols;
use volley_bootstrap::inquiry::{Account, Rest};

/// What a host says of one rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sighting {
    Active(Box<Account>),
    /// With its part of the job's [balance](Rest::balance).
    Exited(u64),
    /// In the barrier of `MPI_Init`.
    Starting,
    /// Before or after its use of MPI.
    Outside,
    Stopped,
    InDebugger,
}

/// A job's ranks, as far as they were asked and have answered.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub size: u32,
    pub sightings: BTreeMap<u32, Sighting>,
}

impl Snapshot {
    fn account(&self, rank: u32) -> Option<&Account> {
        let Some(Sighting::Active(account)) = self.sightings.get(&rank) else { return None };
        Some(account)
    }

    fn rest(&self, rank: u32) -> Option<&Rest> {
        self.account(rank)?.rest.as_ref()
    }

    fn has_exited(&self, rank: u32) -> bool {
        matches!(self.sightings.get(&rank), Some(Sighting::Exited(_)))
    }
}

/// One line, in which names from the program cannot steer a terminal.
pub fn plain(text: &str) -> String {
    let shown = |letter: char| match letter {
        '\'' | '"' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(shown).collect()
}
