//! Packets: what a library carries. Each has a label, and then the next bytes of a stream of frames such as TCP carries.

use std::io;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::endpoint::Endpoint;
use crate::tcp::wire::{MAX_PAYLOAD, PREFIX, append_header};
use crate::{Header, MAX_HEAD, MAX_KIND, Region, Span};

/// Data follows outside the packets. Head: a [`Notice`].
pub const CARRIED: u8 = MAX_KIND + 1;
/// The sender will soon exit, and needs nothing more.
pub const PARTING: u8 = MAX_KIND + 2;
/// All that came before the other end's `PARTING` has been read.
pub const NOTED: u8 = MAX_KIND + 3;

/// Room for a label and the headers of a few frames, which go with the next frame however long that is.
const HEADERS: usize = 256;
/// Holds the longest message that the protocol sends as one frame.
pub const LONGEST_CUT: usize = (16 << 10) + HEADERS;
const MOST_PACKETS: usize = 512;

/// The packets that suit a network.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Frames share a packet up to this size.
    pub gathered: usize,
    /// A longer packet takes a slower protocol, so one of up to [`LONGEST_CUT`] bytes goes in parts of this size.
    pub cut: usize,
    /// From this length on, the library's rendezvous costs less than two copies.
    pub carried: usize,
}

impl Sizes {
    /// For networks that take a packet of 8 KiB in one piece.
    pub const USUAL: Sizes = Sizes { gathered: 8000, cut: usize::MAX, carried: 16 << 10 };
    /// Where each packet costs a system call.
    pub const FOR_SOCKETS: Sizes = Sizes { gathered: 2 * (MAX_PAYLOAD + HEADERS), cut: usize::MAX, carried: 132 << 10 };

    /// How much of a long message goes into one frame, so that the receiver need not put its packet together.
    pub fn piece(self) -> usize {
        MAX_PAYLOAD.min(self.gathered - HEADERS)
    }

    /// The most bytes in a packet.
    pub fn longest(self) -> usize {
        self.gathered.max(HEADERS + PREFIX + MAX_HEAD + MAX_PAYLOAD).next_multiple_of(64)
    }
}

/// It travels masked with a password of the job's, so that a packet that strays from another names no rank. That
/// keeps a short message within one cache line.
#[derive(Clone, Copy)]
pub struct Label {
    pub sender: u32,
    /// Counts the packets from this sender to this receiver.
    pub number: u32,
}

impl Label {
    pub fn to_bytes(self, password: u64) -> [u8; 8] {
        ((u64::from(self.sender) << 32 | u64::from(self.number)) ^ password).to_le_bytes()
    }

    pub fn read(packet: &[u8], password: u64) -> Option<(Self, &[u8])> {
        let (label, rest) = packet.split_first_chunk()?;
        let bits = u64::from_le_bytes(*label) ^ password;
        Some((Label { sender: (bits >> 32) as u32, number: bits as u32 }, rest))
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Notice {
    pub tag: U64,
    pub len: U32,
    /// The kind that the protocol gave the data.
    pub kind: U32,
}

pub struct Packet {
    /// Never grows beyond its first capacity, so it never moves. All of that has been initialised.
    pub bytes: Vec<u8>,
    pub region: Option<Region>,
}

impl Packet {
    pub fn has_room(&self, header: Header<'_>, len: usize, sizes: Sizes) -> bool {
        self.bytes.len() <= HEADERS || self.bytes.len() + PREFIX + header.head.len() + len <= sizes.gathered
    }

    /// Adds a frame, and returns the place of its payload, which holds stale bytes.
    #[inline(always)]
    pub fn append(&mut self, header: Header<'_>, len: usize) -> &mut [u8] {
        append_header(&mut self.bytes, header, len);
        let start = self.bytes.len();
        assert!(len <= self.bytes.capacity() - start);
        // SAFETY: the bytes are within the capacity, and so initialised.
        unsafe { self.bytes.set_len(start + len) };
        &mut self.bytes[start..]
    }

    pub fn span(&mut self) -> Span {
        Span::host(self.bytes.as_mut_ptr(), self.bytes.len())
    }
}

/// Buffers for outgoing packets, made when first needed.
pub struct Pool {
    pub sizes: Sizes,
    pub spare: Vec<Packet>,
    made: usize,
}

impl Pool {
    pub fn new(sizes: Sizes) -> Self {
        Pool { sizes, spare: Vec::new(), made: 0 }
    }

    #[inline]
    pub fn take(&mut self, endpoint: &mut dyn Endpoint, label: [u8; 8]) -> io::Result<Option<Packet>> {
        let mut packet = match self.spare.pop() {
            Some(packet) => packet,
            None if self.made == MOST_PACKETS => return Ok(None),
            None => {
                let mut bytes = vec![0; self.sizes.longest()];
                let region = endpoint.register_packet(Span::host(bytes.as_mut_ptr(), bytes.capacity()))?;
                self.made += 1;
                Packet { bytes, region }
            }
        };
        packet.bytes.clear();
        packet.bytes.extend_from_slice(&label);
        Ok(Some(packet))
    }
}
