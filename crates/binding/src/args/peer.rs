//! Ranks, checked against the call's `comm`, and tags.

use super::{Arg, Decode, Param, Take, class, source};
use crate::abi::Word;
use crate::consts;
use crate::error::{Error, Result, error};

/// A rank to send to, or `PROC_NULL`.
#[derive(Clone, Copy)]
pub struct Dest(pub i32);

/// A rank to receive from, `ANY_SOURCE` or `PROC_NULL`.
#[derive(Clone, Copy)]
pub struct Source(pub i32);

/// The root of a collective. The last two occur only on intercommunicators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Rank(u32),
    /// `MPI_ROOT`.
    Here,
    /// `MPI_PROC_NULL`.
    Null,
}

/// A tag from 0 to `MPI_TAG_UB`, which is the largest `int`.
#[derive(Clone, Copy)]
pub struct Tag(pub i32);

/// A tag, or the engine's `ANY_TAG`.
#[derive(Clone, Copy)]
pub struct RecvTag(pub i32);

impl source::Peer<'_> {
    /// The rank if it is in range, or else what `special` makes of the value.
    #[inline(always)]
    fn check<T>(self, class: i32, rank: impl FnOnce(u32) -> T, special: impl FnOnce(i32) -> Option<T>) -> Result<T> {
        let (value, size) = (self.0.number() as i32, self.1.peers());
        if value.cast_unsigned() < size {
            return Ok(rank(value.cast_unsigned()));
        }
        special(value).ok_or_else(|| bad_rank(class, self.0.param, self.0.word, size))
    }
}

#[cold]
#[inline(never)]
fn bad_rank(class: i32, param: Param, value: Word, size: u32) -> Error {
    let ranks = if size == 1 { "rank" } else { "ranks" };
    Error::new(class, format!("{} is {value}, but the communicator has {size} {ranks}", param.name()))
        .cure(format!("pass a rank from 0 to {}, or start more ranks", size.saturating_sub(1)))
}

impl Take<source::Peer<'_>> for Dest {
    #[inline(always)]
    fn take(peer: source::Peer) -> Result<Self> {
        peer.check(consts::ERR_RANK, u32::cast_signed, |value| (value == consts::PROC_NULL).then_some(value)).map(Self)
    }
}

impl Take<source::Peer<'_>> for Source {
    #[inline(always)]
    fn take(peer: source::Peer) -> Result<Self> {
        let special = |value| matches!(value, consts::ANY_SOURCE | consts::PROC_NULL).then_some(value);
        peer.check(consts::ERR_RANK, u32::cast_signed, special).map(Self)
    }
}

impl Take<source::Peer<'_>> for Root {
    #[inline(always)]
    fn take(peer: source::Peer) -> Result<Self> {
        let comm = peer.1;
        peer.check(consts::ERR_ROOT, Self::Rank, |value| match value {
            consts::ROOT if comm.is_inter() => Some(Self::Here),
            consts::PROC_NULL if comm.is_inter() => Some(Self::Null),
            _ => None,
        })
    }
}

impl Decode for Tag {
    type Class = class::Number;

    #[inline(always)]
    fn decode(arg: Arg) -> Result<Self> {
        match arg.number() as i32 {
            tag @ 0.. => Ok(Self(tag)),
            _ => Err(bad_tag(arg.param, arg.word)),
        }
    }
}

impl Decode for RecvTag {
    type Class = class::Number;

    #[inline(always)]
    fn decode(arg: Arg) -> Result<Self> {
        Ok(Self(if arg.number() as i32 == consts::ANY_TAG { volley_engine::ANY_TAG } else { Tag::decode(arg)?.0 }))
    }
}

#[cold]
#[inline(never)]
fn bad_tag(param: Param, value: Word) -> Error {
    error!(ERR_TAG, "{} is {value}, which is negative", param.name();
        "pass a tag from 0 to {}; only a receive or a probe may use MPI_ANY_TAG", i32::MAX)
}
