//! The hints that a communicator keeps. Unknown keys and values are ignored, as the standard asks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use volley_engine::comm::Resource;

use crate::prelude::*;

const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

#[derive(Default)]
pub struct CommHints {
    asserted: [AtomicBool; ASSERTIONS.len()],
    /// What the members share, if it was split by that.
    pub resource: Option<Resource>,
}

impl CommHints {
    pub const RESOURCE_KEY: &str = "mpi_hw_resource_type";

    pub fn new(info: Option<&Info>) -> Self {
        let hints = Self::default();
        hints.update(info);
        hints
    }

    pub fn update(&self, info: Option<&Info>) {
        for (key, asserted) in ASSERTIONS.iter().zip(&self.asserted) {
            if let Some(value) = info.and_then(|info| info.flag(key)) {
                asserted.store(value, Relaxed);
            }
        }
    }

    pub fn to_info(&self) -> Info {
        let info = Info::with_memory_kinds();
        for (key, asserted) in ASSERTIONS.iter().zip(&self.asserted) {
            info.set(key, asserted.load(Relaxed).to_string());
        }
        if let Some(resource) = self.resource {
            info.set(Self::RESOURCE_KEY, resource.name);
        }
        info
    }
}
