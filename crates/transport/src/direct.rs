//! Moving bytes from one process's memory to another's while both go on, as RDMA does.

use std::io;

use crate::{Header, Peer};

/// Contiguous memory that a transport may use after the call that was given it.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: *mut u8,
    pub len: usize,
    /// The ordinal of the CUDA device that holds it.
    pub device: Option<u32>,
}

// SAFETY: it is only an address. Whoever lends the memory does so to all threads.
unsafe impl Send for Span {}

impl Span {
    pub fn host(start: *mut u8, len: usize) -> Self {
        Span { start, len, device: None }
    }
}

/// What a transport can do for one peer beyond frames.
#[derive(Clone, Copy, Debug)]
pub struct Carriage {
    /// Fewer bytes than this are quicker as frames.
    pub least: usize,
    /// The most bytes in one call.
    pub most: usize,
    pub takes_device_memory: bool,
}

/// Memory of this process's that peers can reach.
#[derive(Clone, Copy, Debug)]
pub struct Region(pub(crate) usize);

/// A place in a peer's [`Region`].
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    pub(crate) address: u64,
    pub(crate) key: u64,
}

impl Remote {
    pub fn offset(self, bytes: usize) -> Self {
        Remote { address: self.address + bytes as u64, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// Is over once the peer's memory has changed.
    Write(Remote),
    Read(Remote),
}

/// Reads and writes of memory that peers have exposed. They are in no order, with each other or with frames.
pub trait Rdma {
    /// Whether the network card serves them, and not the peer's polling.
    fn is_hardware(&self) -> bool;

    /// Returns the key that peers [`import`](Self::import).
    ///
    /// # Safety
    /// The memory stays valid until it is concealed.
    unsafe fn expose(&mut self, memory: Span) -> io::Result<(Region, Vec<u8>)>;

    fn conceal(&mut self, region: Region);

    /// The start of the region at `base` in a peer that has a [`Carriage`].
    fn import(&mut self, peer: Peer, key: &[u8], base: usize) -> io::Result<Remote>;

    /// Gives back an import that no access uses.
    fn forget(&mut self, import: Remote);

    /// Starts an access, which is never refused.
    ///
    /// # Safety
    /// The memory is the transport's until it has given `token` to [`Sink::accessed`](crate::Sink::accessed).
    unsafe fn access(&mut self, peer: Peer, access: Access, memory: Span, token: u64);
}

/// Long data, which a transport moves from the sender's buffer to the receiver's.
pub trait Carrier {
    fn carriage(&mut self, peer: Peer) -> Option<Carriage>;

    /// Starts to send `bytes`, or returns false if there is no room. In their turn among the frames, the peer's sink
    /// is asked to [`claim`](crate::Sink::claim) them under this header, which has no head.
    ///
    /// # Safety
    /// The bytes stay as they are until the transport has given `token` to [`Sink::landed`](crate::Sink::landed).
    unsafe fn carry(&mut self, peer: Peer, header: Header<'_>, bytes: Span, token: u32) -> bool;

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        None
    }
}
