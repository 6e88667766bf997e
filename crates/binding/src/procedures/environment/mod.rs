//! Starting and stopping, errors, and what a program can ask about its surroundings.

pub(crate) mod errors;
pub(crate) mod fortran;
pub(crate) mod integers;
pub(crate) mod lifetime;
pub(crate) mod queries;
