//! Long runs and scarce resources. `cargo xtask soak` runs their long forms, and those of `cluster/kills.rs`.

mod scarcity;
mod soak;
