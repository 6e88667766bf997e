//! What operations read and write.

use std::marker::PhantomData;
use std::sync::Arc;

use volley_datatype::Buffer as Bytes;

use crate::data::datatype;
use crate::{Data, Shape, View};

/// Items of `T` that an operation can read: one value, a slice, an array, a vector, a [`View`], or a pointer to one of them.
///
/// # Safety
/// Only this crate and its derive macro may implement it.
pub unsafe trait Buffer<T: Data> {
    #[doc(hidden)]
    fn items(&self) -> Items<'_, T>;
}

/// A [`Buffer`] that an operation can write.
///
/// # Safety
/// Only this crate and its derive macro may implement it.
pub unsafe trait BufferMut<T: Data>: Buffer<T> {
    #[doc(hidden)]
    fn items_mut(&mut self) -> Items<'_, T>;
}

/// A [`Buffer`] that is no [`View`], and so can be divided among ranks.
///
/// # Safety
/// Only this crate and its derive macro may implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer of adjacent `{T}`")]
pub unsafe trait Contiguous<T: Data>: Buffer<T> {}

/// A [`Buffer`] that a [`Request`](crate::Request) can keep: a `Vec`, a `Box`, an `Arc`, or a [`View`] of one.
///
/// # Safety
/// Its items stay in place when it is moved, and for ever when it is forgotten.
#[diagnostic::on_unimplemented(
    message = "a free-standing request cannot own `{Self}` as a buffer of `{T}`",
    note = "pass a `Vec`, a `Box` or an `Arc`, or lend the buffer inside `volley::scope`"
)]
pub unsafe trait Owned<T: Data>: Buffer<T> + Send + 'static {}

/// A [`Buffer`] that can be lent to a [`Scope`](crate::Scope): a reference, or a [`View`] of one.
///
/// # Safety
/// Its items stay in place when it is moved or dropped, for as long as its lifetime.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a borrowed buffer of `{T}`", note = "pass a reference")]
pub unsafe trait Borrowed<T: Data>: Buffer<T> {}

/// A slice that may be writable, and the part of it that is meant.
#[derive(Clone, Copy)]
pub struct Items<'a, T> {
    pub(crate) start: *mut T,
    /// Of the whole slice.
    pub(crate) span: usize,
    /// It lies within the slice.
    pub(crate) shape: Option<&'a Shape<T>>,
    memory: PhantomData<&'a [T]>,
}

impl<'a, T: Data> Items<'a, T> {
    /// Items that may only be read.
    #[inline(always)]
    pub fn of(slice: &'a [T]) -> Self {
        Items { start: slice.as_ptr().cast_mut(), span: slice.len(), shape: None, memory: PhantomData }
    }

    /// Items that may be written.
    #[inline(always)]
    pub fn of_mut(slice: &'a mut [T]) -> Self {
        Items { start: slice.as_mut_ptr(), span: slice.len(), shape: None, memory: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.shape.map_or(self.span, Shape::len)
    }

    /// The length in bytes, if the items travel as they lie in memory.
    #[inline(always)]
    pub(crate) fn plain_len(self) -> Option<usize> {
        (T::DESCRIPTION.is_plain && self.shape.is_none()).then_some(self.span * size_of::<T>())
    }

    /// Of a contiguous buffer.
    #[inline(always)]
    pub(crate) fn part(self, first: usize, len: usize) -> Self {
        assert!(self.shape.is_none() && first <= self.span && len <= self.span - first);
        Items { start: self.start.wrapping_add(first), span: len, ..self }
    }

    /// The items as the engine takes them.
    ///
    /// # Safety
    /// The memory stays borrowed until the engine has done with it. The engine may write it only if it came from
    /// `items_mut`, and then a [`Landing`](crate::landing::Landing) must check it before the program sees it again.
    #[inline(always)]
    pub(crate) unsafe fn bytes(self) -> Bytes {
        // SAFETY: the caller's promise. Neither a plain slice nor a datatype of `T` covers any padding.
        unsafe {
            match (self.plain_len(), self.shape) {
                (Some(len), _) => Ok(Bytes::contiguous(self.start.cast(), len)),
                (_, Some(shape)) => Bytes::new(self.start.cast(), 1, shape.datatype()),
                _ => Bytes::new(self.start.cast(), self.span, &datatype::<T>()),
            }
        }
        .expect("a slice fits in memory")
    }
}

/// Makes a value a buffer of itself. A blanket implementation would claim arrays and references too.
#[doc(hidden)]
#[macro_export]
macro_rules! __buffer_of_one {
    ([$($parameters:tt)*] $type:ty, [$($bounds:tt)*]) => {
        // SAFETY: the items are the value.
        unsafe impl $($parameters)* $crate::Buffer<$type> for $type $($bounds)* {
            #[inline(always)]
            fn items(&self) -> $crate::__private::Items<'_, Self> {
                $crate::__private::Items::of(::core::slice::from_ref(self))
            }
        }
        // SAFETY: as above.
        unsafe impl $($parameters)* $crate::BufferMut<$type> for $type $($bounds)* {
            #[inline(always)]
            fn items_mut(&mut self) -> $crate::__private::Items<'_, Self> {
                $crate::__private::Items::of_mut(::core::slice::from_mut(self))
            }
        }
        // SAFETY: the items have no shape.
        unsafe impl $($parameters)* $crate::Contiguous<$type> for $type $($bounds)* {}
    };
}

macro_rules! slices {
    ($([$($parameters:tt)*] $type:ty),*) => {$(
        // SAFETY: the items are the slice.
        unsafe impl<T: Data, $($parameters)*> Buffer<T> for $type {
            #[inline(always)]
            fn items(&self) -> Items<'_, T> {
                Items::of(self)
            }
        }
        // SAFETY: as above.
        unsafe impl<T: Data, $($parameters)*> BufferMut<T> for $type {
            #[inline(always)]
            fn items_mut(&mut self) -> Items<'_, T> {
                Items::of_mut(self)
            }
        }
        // SAFETY: the items have no shape.
        unsafe impl<T: Data, $($parameters)*> Contiguous<T> for $type {}
    )*};
}

slices!([][T], [const N: usize][T; N], [] Vec<T>);

macro_rules! pointers {
    ($($type:ty $(: $writable:ident)?),*) => {$(
        // SAFETY: it gives its target's items.
        unsafe impl<T: Data, B: Buffer<T> + ?Sized> Buffer<T> for $type {
            #[inline(always)]
            fn items(&self) -> Items<'_, T> {
                B::items(self)
            }
        }
        // SAFETY: as above.
        unsafe impl<T: Data, B: Contiguous<T> + ?Sized> Contiguous<T> for $type {}
        $(
            // SAFETY: as above, and the pointer is unique.
            unsafe impl<T: Data, B: BufferMut<T> + ?Sized> $writable<T> for $type {
                #[inline(always)]
                fn items_mut(&mut self) -> Items<'_, T> {
                    B::items_mut(self)
                }
            }
        )?
    )*};
}

pointers!(&B, &mut B: BufferMut, Box<B>: BufferMut, Arc<B>);

// SAFETY: the items are on the heap.
unsafe impl<T: Data> Owned<T> for Vec<T> {}
// SAFETY: as above.
unsafe impl<T: Data, B: Buffer<T> + Send + ?Sized + 'static> Owned<T> for Box<B> {}
// SAFETY: as above, and nobody can write them while a request has a share.
unsafe impl<T: Data, B: Buffer<T> + Send + Sync + ?Sized + 'static> Owned<T> for Arc<B> {}
// SAFETY: the items are those of `B`.
unsafe impl<T: Data, B: Owned<T>> Owned<T> for View<B, T> {}
// SAFETY: the target of a reference stays where it is.
unsafe impl<T: Data, B: Buffer<T> + ?Sized> Borrowed<T> for &B {}
// SAFETY: as above.
unsafe impl<T: Data, B: Buffer<T> + ?Sized> Borrowed<T> for &mut B {}
// SAFETY: the items are those of `B`.
unsafe impl<T: Data, B: Borrowed<T>> Borrowed<T> for View<B, T> {}
