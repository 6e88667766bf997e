//! Moves frames of bytes between processes, reliably and in order for each pair.
//!
//! A transport knows no tags or communicators. It never blocks: a send finds room or is refused.

mod direct;
#[cfg(not(loom))]
pub mod fabric;
mod frame;
#[cfg(not(loom))]
mod network;
pub mod shm;
pub mod sim;
#[cfg(not(loom))]
pub mod tcp;

pub use direct::{Access, Carriage, Carrier, Rdma, Region, Remote, Span};
pub use frame::{Flow, Frame, Header, MAX_HEAD, MAX_KIND, Pace, Peer};
#[cfg(not(loom))]
pub use network::Network;

/// A way to reach peers that share no memory with this process.
pub trait Transport: Send {
    /// The most payload bytes that one frame holds.
    fn max_payload(&self) -> usize;

    /// Sends a frame whose `len` payload bytes `fill` writes. Returns false, having done nothing, if there is no room.
    fn send(&mut self, peer: Peer, header: Header<'_>, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool;

    /// Sends the first of `bytes` from where they lie, and returns how many. They arrive cut anywhere, each part as a
    /// frame with this header, which has no head. Until the rest is lent too, other frames to the peer may be refused.
    fn lend(&mut self, peer: Peer, header: Header<'_>, bytes: &[u8]) -> usize;

    /// Notes a nonblocking send, and tells whether it follows another so closely that it should wait for the next
    /// poll, to leave together with its followers. If so, that poll will come even if the program does not make it.
    fn continues_burst(&mut self, peer: Peer) -> bool;

    /// Lets the transport gather frames until [`release`](Self::release).
    fn hold(&mut self) {}

    fn release(&mut self) {}

    /// Hands a bounded number of the frames that have arrived to `sink`. Call it during a hold.
    fn poll(&mut self, sink: &mut dyn Sink);

    fn carrier(&mut self) -> Option<&mut dyn Carrier> {
        None
    }

    /// For the last thread that polls: has the service thread woken when the next poll is due.
    fn before_sleep(&mut self) {}

    /// Whether nothing that has been sent waits for a connection, or for the peer's polls.
    fn is_drained(&self) -> bool {
        true
    }

    /// Tells the peers that this process may exit once it [has parted](Self::has_parted), or takes that back.
    fn set_parting(&mut self, _: bool) {}

    /// Whether all that has been sent would arrive even if the process exited now.
    fn has_parted(&self) -> bool {
        true
    }
}

/// The protocol's side of a [`Transport`].
pub trait Sink {
    fn accept(&mut self, peer: Peer, frame: Frame<'_>) -> Result<Flow, Malformed>;

    /// Where the lent bytes that come next under this header belong, if they can be put there directly.
    fn room(&mut self, peer: Peer, header: Header<'_>) -> Option<&mut [u8]>;

    /// Takes the place of [`accept`](Self::accept) for `len` bytes that were put at the start of the room.
    fn filled(&mut self, peer: Peer, header: Header<'_>, len: usize) -> Flow;

    /// Takes the place of [`accept`](Self::accept) for `len` [carried](Carrier::carry) bytes, and gives their token.
    fn claim(&mut self, _: Peer, _: Header<'_>, _len: usize) -> Result<u32, Malformed> {
        Err(Malformed)
    }

    /// Where claimed bytes belong; the memory is lent until they have landed. With `None`, the next poll asks again.
    fn place(&mut self, _token: u32, _: Carriage) -> Option<Span> {
        None
    }

    /// Carried bytes have left their sender's buffer, or have filled their receiver's.
    fn landed(&mut self, _token: u32) {}

    /// An [access](Rdma::access) is over.
    fn accessed(&mut self, _: Peer, _token: u64) {}
}

/// A frame that no correct peer sends. Nothing has been done with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;
