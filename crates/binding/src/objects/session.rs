//! Sessions, and the process sets that they offer.

use crate::handle::object;
use crate::prelude::*;

pub struct Session {
    pub errhandler: HandlerSlot,
    pub send_buffer: SendBufferSlot,
    /// The name of the thread level that it was given.
    pub thread_level: &'static str,
}

object!(Session);

impl Session {
    pub fn process_sets(&self) -> &[ProcessSet] {
        &[ProcessSet::World, ProcessSet::OnlySelf]
    }

    /// Programs write these names in either case.
    pub fn process_set(&self, name: &str) -> Result<ProcessSet> {
        let sets = self.process_sets().iter().copied();
        sets.clone().find(|set| set.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            error!(ERR_ARG, "there is no process set called \"{name}\"";
                "pass one of {}", Vec::from_iter(sets.map(ProcessSet::name)).join(", "))
        })
    }
}

#[derive(Clone, Copy)]
pub enum ProcessSet {
    World,
    OnlySelf,
}

impl ProcessSet {
    pub fn name(self) -> &'static str {
        match self {
            Self::World => "mpi://WORLD",
            Self::OnlySelf => "mpi://SELF",
        }
    }

    pub fn group(self) -> volley_engine::Group {
        let engine = runtime::engine();
        match self {
            Self::World => engine.job_group(),
            Self::OnlySelf => volley_engine::Group::consecutive(engine.process(), 1),
        }
    }
}
