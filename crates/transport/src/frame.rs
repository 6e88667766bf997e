//! What a transport carries.

/// A process's number among those that this one can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(pub u32);

impl Peer {
    /// The number as an index into a table of peers.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The highest [`Header::kind`] that a protocol may use; transports keep the rest for themselves.
pub const MAX_KIND: u8 = 0x6F;

/// The longest [`Header::head`].
pub const MAX_HEAD: usize = 48;

/// The part of a frame that the protocol above reads first.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    /// From 1 to [`MAX_KIND`].
    pub kind: u8,
    /// Travels at no cost beside the kind.
    pub word: u32,
    /// A multiple of 8 bytes, at most [`MAX_HEAD`].
    pub head: &'a [u8],
}

impl Header<'_> {
    /// A header with no head.
    #[inline]
    pub const fn bare(kind: u8, word: u32) -> Self {
        Header { kind, word, head: &[] }
    }
}

/// A frame that has arrived, borrowed from the transport's own memory.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub header: Header<'a>,
    pub payload: &'a [u8],
}

/// Whether more frames are likely to follow this one at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The frame keeps its last cache line to itself, so that the next one is not split across two.
    Alone,
    /// Frames are packed, so that fewer cache lines travel.
    Burst,
}

/// A receiver's answer to a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Nothing more is expected from this queue now. Looking anyway would take a cache line away from its writer.
    Enough,
}
