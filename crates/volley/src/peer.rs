//! Ranks and tags, as calls take and report them.

use std::any::type_name;

use volley_engine::{ANY_SOURCE, ANY_TAG, MAX_TAG, PROC_NULL};

use crate::{Data, Error, ErrorClass, Result};

/// In a receive or a probe, matches every source or every tag.
#[derive(Clone, Copy, Debug)]
pub struct Any;

/// Where a message goes: a `usize`, or an `Option<usize>`. A send to `None` does nothing, as at the border of a grid.
pub trait Dest: Source {}

/// Where a message may come from: a [`Dest`], or [`Any`]. A receive from `None` ends at once, with no items.
pub trait Source: sealed::Rank {}

/// The tag that a message must have: a `u32` below 2³¹, or [`Any`].
pub trait TagPattern: sealed::Tag {}

impl Dest for usize {}
impl Dest for Option<usize> {}
impl Source for usize {}
impl Source for Option<usize> {}
impl Source for Any {}
impl TagPattern for u32 {}
impl TagPattern for Any {}

pub(crate) mod sealed {
    pub trait Rank {
        /// As the engine takes it, in a group of `size`.
        fn among(self, size: u32) -> crate::Result<i32>;
    }

    pub trait Tag {
        /// As the engine takes it.
        fn number(self) -> crate::Result<i32>;
    }
}

impl sealed::Rank for usize {
    #[inline(always)]
    fn among(self, size: u32) -> Result<i32> {
        if self < size as usize { Ok(self as i32) } else { Err(no_such_rank(self, size)) }
    }
}

impl sealed::Rank for Option<usize> {
    #[inline(always)]
    fn among(self, size: u32) -> Result<i32> {
        self.map_or(Ok(PROC_NULL), |rank| rank.among(size))
    }
}

impl sealed::Rank for Any {
    #[inline(always)]
    fn among(self, _: u32) -> Result<i32> {
        Ok(ANY_SOURCE)
    }
}

impl sealed::Tag for u32 {
    #[inline(always)]
    fn number(self) -> Result<i32> {
        i32::try_from(self).map_err(|_| tag_too_high(self))
    }
}

impl sealed::Tag for Any {
    #[inline(always)]
    fn number(self) -> Result<i32> {
        Ok(ANY_TAG)
    }
}

#[cold]
fn no_such_rank(rank: usize, size: u32) -> Error {
    let cure = format!("pass a rank below {size}, or start more ranks");
    Error::new(ErrorClass::Rank, format!("there is no rank {rank} in a group of {size}"), cure)
}

#[cold]
fn tag_too_high(tag: u32) -> Error {
    Error::new(ErrorClass::Tag, format!("the tag {tag} is too high"), format!("pass one from 0 to {MAX_TAG}"))
}

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender, unless the receive was from `None`.
    pub source: Option<usize>,
    /// The message's tag.
    pub tag: u32,
    /// How many items the message has.
    pub len: usize,
}

impl Status {
    pub(crate) const EMPTY: Status = Status { source: None, tag: 0, len: 0 };

    #[inline(always)]
    pub(crate) fn of<T: Data>(
        &volley_engine::Status { source, tag, bytes, .. }: &volley_engine::Status,
    ) -> Result<Self> {
        let size = T::DESCRIPTION.packed;
        if !bytes.is_multiple_of(size) {
            return Err(partial_item(bytes, size, type_name::<T>()));
        }
        Ok(Status { source: source.try_into().ok(), tag: tag.max(0) as u32, len: bytes / size.max(1) })
    }
}

#[cold]
fn partial_item(bytes: usize, size: usize, name: &str) -> Error {
    let cause = format!("there are {bytes} bytes, which is no whole number of `{name}`, of {size} bytes each");
    Error::new(ErrorClass::Type, cause, "use one type on both sides")
}
