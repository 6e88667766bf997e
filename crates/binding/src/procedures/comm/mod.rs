//! Groups, communicators, attributes, topologies, info objects and sessions.

pub(crate) mod attributes;
pub(crate) mod basics;
pub(crate) mod cartesian;
pub(crate) mod constructors;
pub(crate) mod dynamic;
pub(crate) mod graphs;
pub(crate) mod groups;
pub(crate) mod info;
pub(crate) mod sessions;
