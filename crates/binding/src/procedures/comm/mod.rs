//! Groups, communicators, attributes, topologies and sessions.

pub(crate) mod basics;
