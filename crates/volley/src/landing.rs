//! The check that all incoming data passes before the program sees it, whether or not its operation succeeded.

use std::any::type_name;

use volley_engine::Status as Envelope;

use crate::buffer::Items;
use crate::data::repair_all;
use crate::{Data, Error, ErrorClass, Result, Status};

/// Memory that an operation writes, without its type.
#[derive(Clone, Copy)]
pub(crate) struct Landing {
    /// Null if any bytes are valid items.
    start: *mut u8,
    /// The number of items, or without a `start` that of their bytes.
    span: usize,
    /// It is given no envelope if the operation failed.
    check: unsafe fn(&Landing, Option<&Envelope>) -> Result<Status>,
}

// SAFETY: it points to `Data`, which is `Send`.
unsafe impl Send for Landing {}
// SAFETY: only unsafe code can use the pointer.
unsafe impl Sync for Landing {}

impl Landing {
    /// For an operation that writes nothing.
    pub const NOWHERE: Landing = Landing { start: std::ptr::null_mut(), span: 0, check: |_, _| Ok(Status::EMPTY) };

    #[inline(always)]
    pub fn needs_check(&self) -> bool {
        !self.start.is_null()
    }

    /// Whether an operation that has succeeded with this many bytes would pass [`finish`](Self::finish) for sure.
    #[inline(always)]
    pub fn is_content_with(&self, bytes: usize) -> bool {
        !self.needs_check() && bytes == self.span
    }

    /// For an operation that may write any of the items.
    #[inline(always)]
    pub fn all<T: Data>(items: Items<T>) -> Self {
        if !T::DESCRIPTION.is_checked {
            return Landing::NOWHERE;
        }
        // SAFETY: the caller of `finish` vouches for the items.
        let check =
            |this: &Landing, _: Option<&_>| unsafe { validate::<T>(this.start, this.span) }.map(|()| Status::EMPTY);
        Landing { start: items.start.cast(), span: items.span, check }
    }

    /// For an operation whose envelope tells how many bytes it has written.
    #[inline(always)]
    pub fn counted<T: Data>(items: Items<T>) -> Self {
        let check = if items.shape.is_some() { check_counted::<T, false> } else { check_counted::<T, true> };
        if !T::DESCRIPTION.is_checked {
            return Landing { start: std::ptr::null_mut(), span: items.len() * T::DESCRIPTION.packed, check };
        }
        Landing { start: items.start.cast(), span: items.span, check }
    }

    /// Leaves only valid values in the memory, and fails if the operation did or there were others.
    ///
    /// # Safety
    /// The items are still borrowed for writing, and the engine has done with them.
    #[inline(always)]
    pub unsafe fn finish(&self, outcome: volley_engine::Result<Envelope>) -> Result<Status> {
        // SAFETY: the caller's promise.
        let checked = unsafe { (self.check)(self, outcome.as_ref().ok()) };
        outcome?;
        checked
    }

    /// Leaves only valid values in the memory, after an operation that was given up.
    ///
    /// # Safety
    /// As for [`finish`](Self::finish).
    pub unsafe fn check_all(&self) {
        // SAFETY: the caller's promise.
        _ = unsafe { (self.check)(self, None) };
    }
}

/// # Safety
/// As for [`Landing::finish`].
#[inline(always)]
unsafe fn check_counted<T: Data, const IS_PREFIX: bool>(this: &Landing, envelope: Option<&Envelope>) -> Result<Status> {
    let written = match envelope {
        Some(envelope) if IS_PREFIX => envelope.bytes.div_ceil(T::DESCRIPTION.packed.max(1)).min(this.span),
        _ => this.span,
    };
    // SAFETY: the caller's promise.
    unsafe { validate::<T>(this.start, written) }?;
    envelope.map_or(Ok(Status::EMPTY), Status::of::<T>)
}

/// Repairs `len` adjacent items, and fails if any needed it.
///
/// # Safety
/// As for [`Data::repair`].
#[inline(always)]
pub(crate) unsafe fn validate<T: Data>(start: *mut u8, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    if unsafe { repair_all::<T>(start, len) } { Err(invalid(type_name::<T>())) } else { Ok(()) }
}

#[cold]
fn invalid(name: &str) -> Error {
    Error::new(
        ErrorClass::Type,
        format!("the data holds bytes that are no valid `{name}`"),
        "use one type on both sides",
    )
}
