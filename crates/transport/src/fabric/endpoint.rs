//! What the fabric transport needs of a library.

use std::io;
use std::os::fd::BorrowedFd;

use super::packet::Sizes;
use crate::{Access, Region, Remote, Span};

/// What a library should open.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// The libfabric providers that will do, best first. With none, any will.
    pub providers: Vec<String>,
    /// Whether TCP and shared memory in the library's hands will not do.
    pub needs_hardware: bool,
    /// Whether some peers are on this host, and whether some are on others.
    pub reaches_own_host: bool,
    pub reaches_other_hosts: bool,
    /// Whether to hand the library memory of CUDA devices, if it takes that.
    pub device_memory: bool,
    pub ranks: usize,
    /// Spreads a host's ranks over its network cards.
    pub local_rank: usize,
}

/// What a library has opened.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Two endpoints can talk if this is the same. It is shown to users too.
    pub network: String,
    /// The version and the devices, for people.
    pub summary: String,
    /// What peers [`connect`](Endpoint::connect) to.
    pub name: Vec<u8>,
    /// The most bytes in one piece of work.
    pub longest: usize,
    pub packets: Sizes,
    /// Whether the network card, and not the library's polling, serves reads and writes.
    pub is_hardware: bool,
    pub takes_device_memory: bool,
}

/// The library's handle for a peer.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub u64);

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    /// Sends a packet, which may overtake others. One that `must_leave` is not over while the library still holds it.
    Send {
        region: Option<Region>,
        must_leave: bool,
    },
    /// Sends to the `Take` with this tag, which has [`TAG_BITS`].
    Give(u64),
    Take(u64),
    Access(Access),
}

/// The fewest that a provider matches on.
pub const TAG_BITS: u32 = 48;

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub verb: Verb,
    pub memory: Span,
}

impl Work {
    /// Whether a copy of its memory would serve as well.
    pub fn only_reads_host(&self) -> bool {
        matches!(self.verb, Verb::Give(_) | Verb::Access(Access::Write(_))) && self.memory.device.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posted {
    Over,
    /// An [`Event::Over`] will follow.
    Begun,
    /// Nothing was done. Poll, and try again.
    Refused,
}

pub enum Event<'a> {
    Packet(&'a [u8]),
    Over(usize, io::Result<()>),
    /// A failure that belongs to no work.
    Fault(io::Error),
}

/// A reliable endpoint. Dropping it ends all its work and registrations.
pub trait Endpoint: Send {
    fn facts(&self) -> &Facts;

    fn connect(&mut self, name: &[u8]) -> io::Result<Address>;

    /// Prepares the buffer of many packets, if the library wants that. It must outlive the endpoint.
    fn register_packet(&mut self, memory: Span) -> io::Result<Option<Region>>;

    /// Lets peers read and write the memory until it is concealed. Returns the key that they [`import`](Self::import).
    fn expose(&mut self, memory: Span) -> io::Result<(Region, Vec<u8>)>;

    fn conceal(&mut self, region: Region);

    /// The start of the memory that a peer has exposed at `base`.
    fn import(&mut self, owner: Address, key: &[u8], base: u64) -> io::Result<Remote>;

    /// Gives back an import that no work uses.
    fn forget(&mut self, import: Remote);

    /// Work that fails here, and [only reads](Work::only_reads_host), is posted once more on a copy of its memory.
    ///
    /// # Safety
    /// The memory stays valid, and is left to the library, until the work is over.
    unsafe fn post(&mut self, peer: Address, work: &Work, token: usize) -> io::Result<Posted>;

    fn poll(&mut self, report: &mut dyn FnMut(Event<'_>));

    /// Readable when a poll is due, after [`arm`](Self::arm) has returned true.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    fn arm(&mut self) -> bool;
}
