//! The one rank of an `mpirun` that a process has started for itself, in order to spawn. See `volley_bootstrap`'s side.

use std::io::{self, Read};

use rustix::process::{self, Signal};
use volley_bootstrap::protocol::TICKET_VARIABLE;

use crate::failure::{Context, Result};

pub fn run() -> Result<()> {
    const FAILED: &str = "cannot reach the process that spawns";
    let ticket = std::env::var(TICKET_VARIABLE).context(FAILED)? + "\n";
    rustix::io::write(io::stdin(), ticket.as_bytes()).context(FAILED)?;
    let was_active = io::stdin().lock().bytes().map_while(io::Result::ok).last() == Some(1);
    if let Some(supervisor) = process::getppid().filter(|_| was_active) {
        // The process has crashed or aborted, which its own parent sees. What it has spawned is stopped without a word.
        process::kill_process(supervisor, Signal::TERM).context("cannot stop the spawned jobs")?;
    }
    Ok(())
}
