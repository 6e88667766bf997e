//! What the engine offers to tools: Open MPI's `.prof` output and matrices, and a survey of the machine.

mod output;
mod profiler;
mod survey;

pub(crate) use output::Outlet;
pub(crate) use profiler::write_matrices;
pub use survey::survey;

use crate::{Engine, Result};

impl Engine {
    /// Refuses output that could not be written, and starts counting for the profiler library.
    pub(crate) fn prepare_tools(&self) -> Result<()> {
        if profiler::is_loaded() {
            self.monitor().switch(true);
        }
        self.check_output()
    }
}
