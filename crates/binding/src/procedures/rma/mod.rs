//! One-sided communication.

pub(crate) mod access;
pub(crate) mod epochs;
mod hints;
pub(crate) mod memory;
pub(crate) mod windows;
