//! The frames of the message protocol.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Context;

/// A whole message. Word: the tag. Head: an [`Envelope`].
pub const WHOLE: u8 = 1;
/// A whole message with the envelope of this sender's previous one. Word: the tag.
pub const AGAIN: u8 = 2;
/// The start of a longer message. Word: the tag. Head: an [`Announcement`].
pub const FIRST: u8 = 3;
/// More of the part of this sender's latest message that travels unasked.
pub const MORE: u8 = 4;
/// A receive has matched. Word: the sender's slot. Head: the receiver's, as 64 bits.
pub const GO_AHEAD: u8 = 5;
/// More of a matched message. Word: the receiver's slot.
pub const DATA: u8 = 6;
/// Asks to withdraw a message. Word: the sender's slot.
pub const CANCEL: u8 = 7;
/// The message is withdrawn. Word: the sender's slot.
pub const CANCELLED: u8 = 8;
/// Word 1: send no more data unasked. Word 0: do so again.
pub const THROTTLE: u8 = 9;
/// As `GO_AHEAD`, from a receive on a GPU, which would take an `OFFER`.
pub const INVITE: u8 = 0x18;
/// Where a whole message lies on a GPU. Word: the receiver's slot. Payload: [`volley_gpu::Offer::describe`].
pub const OFFER: u8 = 0x19;
/// The receiver has copied what was offered, or cannot and wants `DATA`. Word: the sender's slot.
pub const TAKEN: u8 = 0x1A;
pub const DECLINED: u8 = 0x1B;
/// For a far peer, the next bytes of a message. Word: the receiver's slot, or `NO_SLOT` for what travels unasked.
pub const STREAM: u8 = 0x20;

/// What a message is matched by, apart from its tag.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Envelope {
    pub context: Context,
    /// The sender's rank in its own group.
    pub source: i32,
    /// The sender's slot if it waits for `GO_AHEAD`, or else `NO_SLOT`.
    pub slot: u32,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Announcement {
    pub envelope: Envelope,
    pub length: u64,
    /// How many of the bytes travel unasked.
    pub eager: u64,
}

/// Decodes a head whose kind says that it is a `T`.
#[inline(always)]
pub fn decode<T: FromBytes>(head: &[u8]) -> T {
    T::read_from_bytes(head).unwrap_or_else(|_| panic!("a peer sent a frame with a head of the wrong size"))
}
