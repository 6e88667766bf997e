//! Point-to-point messages: matching, the eager and rendezvous protocols, and flow control.
//!
//! A short message is one frame. A longer one starts with its envelope and up to `eager_limit` bytes, which travel
//! unasked; the rest follows once a receive has matched and the receiver has said so. A synchronous send waits for
//! that word even if nothing is left. A receiver that holds too much unasked data has its senders send envelopes only.

mod buffered;
mod cancel;
mod channel;
#[cfg(test)]
mod damage_tests;
mod device;
mod far;
mod flights;
mod gauges;
mod insight;
mod journal;
mod link;
mod mailroom;
mod messaging;
mod one_sided;
pub mod partitioned;
mod queue;
mod receive;
mod send;
mod spares;
#[cfg(test)]
mod tests;
mod wire;

pub use buffered::SendBuffer;
pub use channel::{Channel, Message, Mode};
pub(crate) use flights::span_of;
pub(crate) use gauges::Way;
pub(crate) use insight::{Outstanding, Unmatched};
pub use journal::{Notice, Occurrence, event_clock};
pub(crate) use messaging::Messaging;

/// Matches every source.
pub const ANY_SOURCE: i32 = -1;
/// Matches every tag.
pub const ANY_TAG: i32 = -1;
/// A rank with which every transfer is over at once.
pub const PROC_NULL: i32 = -3;
/// In a collective on an intercommunicator, says that the caller is the root.
pub const ROOT: i32 = -4;
/// The highest tag.
pub const MAX_TAG: i32 = i32::MAX;
