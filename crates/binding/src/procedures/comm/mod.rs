//! Groups, communicators, attributes, topologies and sessions.
