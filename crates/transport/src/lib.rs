//! Moves frames of bytes between processes, reliably and in order for each pair.
//!
//! A transport knows no tags or communicators. It never blocks: a send finds room or is refused.

mod frame;
#[cfg(not(loom))]
mod network;
pub mod shm;
pub mod sim;

pub use frame::{Flow, Frame, Header, MAX_HEAD, MAX_KIND, Pace, Peer};
#[cfg(not(loom))]
pub use network::Network;

/// A way to reach peers that share no memory with this process.
pub trait Transport: Send {
    /// The most payload bytes that one frame holds.
    fn max_payload(&self) -> usize;

    /// Sends a frame whose `len` payload bytes `fill` writes. Returns false, having done nothing, if there is no room.
    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool;

    /// Hands a bounded number of the frames that have arrived to `sink`.
    fn poll(&mut self, sink: &mut dyn FnMut(Peer, Frame<'_>) -> Flow);
}
