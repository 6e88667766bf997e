//! Packets: what a library carries. Each has a label, and then whole frames in the form that TCP gives them.

use std::io;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::endpoint::Endpoint;
use crate::tcp::wire::{MAX_PAYLOAD, PREFIX};
use crate::{Header, MAX_HEAD, MAX_KIND, Region, Span};

/// Data follows outside the packets. Head: a [`Notice`].
pub const CARRIED: u8 = MAX_KIND + 1;
/// The sender will soon exit, and needs nothing more.
pub const PARTING: u8 = MAX_KIND + 2;
/// All that came before the other end's `PARTING` has been read.
pub const NOTED: u8 = MAX_KIND + 3;

/// The most bytes in a packet.
pub const PACKET: usize = (size_of::<Label>() + PREFIX + MAX_HEAD + MAX_PAYLOAD).next_multiple_of(64);
/// Frames share a packet up to this size, which the libraries send in one piece.
const MOST_GATHERED: usize = 8000;
const MOST_PACKETS: usize = 512;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Label {
    /// The job's, so that packets that stray from another are dropped.
    pub password: U64,
    pub sender: U32,
    /// Counts the packets from this sender to this receiver.
    pub number: U32,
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
    /// Never grows beyond its first capacity, so it never moves.
    pub bytes: Vec<u8>,
    pub region: Option<Region>,
}

impl Packet {
    pub fn has_room(&self, header: Header<'_>, len: usize) -> bool {
        self.bytes.len() + PREFIX + header.head.len() + len <= MOST_GATHERED
    }

    pub fn span(&mut self) -> Span {
        Span::host(self.bytes.as_mut_ptr(), self.bytes.len())
    }
}

/// Buffers for outgoing packets, made when first needed.
#[derive(Default)]
pub struct Pool {
    pub spare: Vec<Packet>,
    made: usize,
}

impl Pool {
    #[inline]
    pub fn take(&mut self, endpoint: &mut dyn Endpoint, label: Label) -> io::Result<Option<Packet>> {
        let mut packet = match self.spare.pop() {
            Some(packet) => packet,
            None if self.made == MOST_PACKETS => return Ok(None),
            None => {
                let mut bytes = Vec::with_capacity(PACKET);
                let region = endpoint.register_packet(Span::host(bytes.as_mut_ptr(), PACKET))?;
                self.made += 1;
                Packet { bytes, region }
            }
        };
        packet.bytes.clear();
        packet.bytes.extend_from_slice(label.as_bytes());
        Ok(Some(packet))
    }
}
