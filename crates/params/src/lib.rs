//! Every setting of Volley, declared once in `registry.rs`, and the places that values come from. `counters.rs` declares
//! what tools can watch.

mod counters;
mod fabric;
mod open_mpi;
mod registry;
mod sources;
pub mod text;
mod value;

pub use counters::{COUNTERS, Counter, Event, PerPeer, Quantity, Queue, Topic, Total, Unit};
pub use fabric::FabricChoice;
pub use open_mpi::Selection;
pub use registry::{Alias, REGISTRY, Setting, Settings};
pub use sources::{Assignment, Origin, Resolved, Sources, library_prefix};
pub use value::Form;

/// Why the settings could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{origin}: {name} cannot be '{value}': {reason}")]
    BadValue { origin: Origin, name: String, value: String, reason: String },
    #[error("{origin}: there is no setting '{name}'; did you mean '{nearest}'? (`volley info` lists them all)")]
    UnknownName { origin: Origin, name: String, nearest: String },
    #[error("{origin}: cannot understand '{line}'; write it as name = value")]
    BadLine { origin: Origin, line: String },
    #[error("cannot read the parameter file {}: {source}", path.display())]
    Unreadable { path: std::path::PathBuf, source: std::io::Error },
}

impl Settings {
    /// Reads the environment and the parameter files.
    pub fn load() -> Result<Self, Error> {
        Ok(Sources::of_library().resolve()?.settings)
    }
}
