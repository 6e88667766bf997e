//! The shared-memory transport, and the other things that the ranks of one node share.
//!
//! The node has one sparse `memfd` with a mailbox for each rank. A mailbox holds a bell, one inbox that every peer
//! may write, a few private rings that busy peers claim, and an area that the engine lays out as it likes. So a
//! node's memory grows with its ranks, not with their square.

#![cfg_attr(loom, allow(dead_code))]

mod bell;
mod descriptor;
mod distance;
mod endpoint;
mod inbox;
mod ring;
mod shuttles;
mod valgrind;

#[cfg(not(loom))]
mod cross_memory;
#[cfg(not(loom))]
mod mailbox;
#[cfg(not(loom))]
mod mapping;
#[cfg(not(loom))]
mod node;
#[cfg(not(loom))]
mod porter;
#[cfg(not(loom))]
mod primitives;

#[cfg(loom)]
#[path = "model/mailbox.rs"]
mod mailbox;
#[cfg(all(loom, test))]
mod model;
#[cfg(loom)]
#[path = "model/primitives.rs"]
mod primitives;

pub use bell::Bell;
#[cfg(loom)]
use mailbox::Node;
pub use primitives::Region;
#[cfg(not(loom))]
pub use {
    cross_memory::RemoteMemory,
    endpoint::{SHORTEST_BY_SHUTTLE, Shm},
    mapping::Mapping,
    node::{Node, NodePlan, Visit},
    porter::ShareKey,
};

/// The most payload bytes in one frame: a round number, and a line more so that a piece can end on a line.
pub const MAX_PAYLOAD: usize = (32 << 10) + LINE;

/// The size of a cache line.
pub const LINE: usize = 64;

/// How far apart to keep words with different writers: processors fetch lines in pairs.
pub const APART: usize = 2 * LINE;
