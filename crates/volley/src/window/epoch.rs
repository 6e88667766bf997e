//! Access to a window's arrays.

use std::fmt;
use std::marker::PhantomData;

use volley_datatype::{Buffer as Bytes, Datatype, Op as Code, Predefined};
use volley_engine::rma::{Finish, Reach, Remote, Window};
use volley_engine::{Request, Status as Envelope};

use crate::buffer::Items;
use crate::data::datatype;
use crate::landing::Landing;
use crate::op::{AtomicOp, Bits, sealed::Scalar};
use crate::peer::sealed::Rank;
use crate::request::{Kind, Started, Ticket};
use crate::runtime::timer;
use crate::{Borrowed, Buffer, BufferMut, Data, Result, Scope, ScopedRequest};

/// The right to access a [`Window`](crate::Window)'s arrays. Calls name a rank, and the index of an item in its array.
///
/// When a call returns, its buffer is free or holds the result. What it stores has reached the target after a
/// [`flush`](Self::flush), or at the end of the epoch. Calls that overlap give unspecified items, unless all are atomic.
pub struct Epoch<'a, T> {
    window: &'a Window,
    item: PhantomData<fn(T) -> T>,
}

/// A rank and a displacement as the engine takes them. It refuses those that are out of range.
type Place = (i32, isize);

impl<'a, T: Data> Epoch<'a, T> {
    #[inline(always)]
    pub(super) fn new(window: &'a Window) -> Self {
        Epoch { window, item: PhantomData }
    }

    #[inline(always)]
    fn place(&self, rank: usize, index: usize) -> Result<Place> {
        Ok((rank.among(self.window.group().size())?, index.try_into().unwrap_or(isize::MAX)))
    }

    /// Starts a put or a get.
    ///
    /// # Safety
    /// As for [`Items::bytes`].
    #[inline(never)]
    unsafe fn start(&self, transfer: Transfer, items: Items<T>, place: Place, finish: Finish) -> Result<Request> {
        let (datatype, count) = match T::DESCRIPTION.is_plain {
            true => (Predefined::Byte.into(), items.len() * size_of::<T>()),
            false => (datatype::<T>(), items.len()),
        };
        // SAFETY: the caller gives the same promise.
        Ok(transfer(self.window, &unsafe { items.bytes() }, remote(place, count, &datatype), finish)?)
    }

    /// Copies `data` into a rank's array, from `index` on.
    #[inline(always)]
    pub fn put(&self, data: &(impl Buffer<T> + ?Sized), rank: usize, index: usize) -> Result<()> {
        let _timer = timer("Epoch::put");
        let (data, place) = (data.items(), self.place(rank, index)?);
        // SAFETY: the data is only read, and no longer once `await_buffers` has returned.
        unsafe {
            if !data.plain_len().is_some_and(|len| self.window.put_at_once(data.start.cast(), len, place.0, place.1)) {
                self.start(Window::put, data, place, Finish::WithEpoch)?;
                self.window.await_buffers(place.0)?;
            }
        }
        Ok(())
    }

    /// Fills `into` from a rank's array, from `index` on.
    #[inline(always)]
    pub fn get(&self, into: &mut (impl BufferMut<T> + ?Sized), rank: usize, index: usize) -> Result<()> {
        let _timer = timer("Epoch::get");
        let (into, place) = (into.items_mut(), self.place(rank, index)?);
        // SAFETY: the get has ended once `await_buffers` has returned, and the landing checks what it wrote.
        unsafe {
            let mut outcome = Ok(());
            if !into.plain_len().is_some_and(|len| self.window.get_at_once(into.start.cast(), len, place.0, place.1)) {
                outcome = self
                    .start(Window::get, into, place, Finish::WithEpoch)
                    .map_err(Into::into)
                    .and_then(|_| self.window.await_buffers(place.0));
            }
            Landing::all(into).finish(outcome.map(|()| Envelope::EMPTY)).map(drop)
        }
    }

    /// Combines each item of `data` with one of a rank's array, atomically item by item.
    #[inline(always)]
    pub fn accumulate<O: AtomicOp<T>>(
        &self,
        data: &(impl Buffer<T> + ?Sized),
        rank: usize,
        index: usize,
        _op: O,
    ) -> Result<()> {
        let _timer = timer("Epoch::accumulate");
        self.update(O::CODE, data.items(), None, self.place(rank, index)?)
    }

    /// Combines `value` with an item of a rank's array atomically, and gives the old item.
    #[inline(always)]
    pub fn fetch_and_op<O: AtomicOp<T>>(&self, value: T, rank: usize, index: usize, _op: O) -> Result<T> {
        let _timer = timer("Epoch::fetch_and_op");
        let (place, mut old) = (self.place(rank, index)?, [value]);
        self.update(O::CODE, Items::of(&[value]), Some(Items::of_mut(&mut old)), place).map(|()| old[0])
    }

    /// Reads an item of a rank's array atomically.
    #[inline(always)]
    pub fn load(&self, rank: usize, index: usize) -> Result<T>
    where
        T: Scalar + Default,
    {
        let _timer = timer("Epoch::load");
        let (place, mut item) = (self.place(rank, index)?, [T::default()]);
        self.update(Code::NoOp, Items::of(&[T::default()]), Some(Items::of_mut(&mut item)), place).map(|()| item[0])
    }

    /// `T` is a scalar, and `old` is as long as `data`.
    #[inline(always)]
    fn update(&self, code: Code, data: Items<T>, old: Option<Items<T>>, place: Place) -> Result<()> {
        let (window, element) = (self.window, const { T::DESCRIPTION.element() });
        let (operands, result) = (data.start.cast_const().cast(), old.map(|old| old.start.cast()));
        // SAFETY: the update has done with both buffers once `await_buffers` has returned, and the landing checks `old`.
        unsafe {
            let mut outcome = Ok(());
            if data.shape.is_some()
                || !window.accumulate_at_once((code, element, data.len()), operands, result, place.0, place.1)
            {
                let (datatype, result) = (element.into(), old.map(|old| old.bytes()));
                let to = remote(place, data.len(), &datatype);
                let started = window.accumulate(&data.bytes(), result.as_ref(), to, code, Finish::WithEpoch);
                outcome = started.and_then(|_| window.await_buffers(place.0));
            }
            old.map_or(Landing::NOWHERE, Landing::all).finish(outcome.map(|()| Envelope::EMPTY)).map(drop)
        }
    }

    /// Replaces an item of a rank's array with `new` if it equals `expected`, atomically. Gives the old item.
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T>
    where
        T: Bits,
    {
        let _timer = timer("Epoch::compare_and_swap");
        let (place, datatype, mut item) = (self.place(rank, index)?, T::DESCRIPTION.element().into(), [new]);
        let (old, to) = (Items::of_mut(&mut item), remote(place, 1, &datatype));
        // SAFETY: the operands are copied at once, the old item has come once `await_buffers` has returned, and the
        // landing checks it.
        unsafe {
            let started = self.window.compare_and_swap(
                &Items::of(&[new]).bytes(),
                &Items::of(&[expected]).bytes(),
                &old.bytes(),
                to,
            );
            let outcome = started.and_then(|()| self.window.await_buffers(place.0));
            Landing::all(old).finish(outcome.map(|()| Envelope::EMPTY))?;
        }
        Ok(item[0])
    }

    /// Waits until what this rank has stored in a rank's array has arrived. It needs a lock, and fails under a fence.
    #[inline(always)]
    pub fn flush(&self, rank: usize) -> Result<()> {
        let _timer = timer("Epoch::flush");
        Ok(self.window.flush(self.place(rank, 0)?.0, Reach::Target)?)
    }

    /// Like [`flush`](Self::flush), for every rank.
    pub fn flush_all(&self) -> Result<()> {
        let _timer = timer("Epoch::flush_all");
        Ok(self.window.flush_all(Reach::Target)?)
    }
}

type Transfer = fn(&Window, &Bytes, Remote, Finish) -> volley_engine::Result<Request>;

#[inline(always)]
fn remote((rank, displacement): Place, count: usize, datatype: &Datatype) -> Remote<'_> {
    Remote { rank, displacement, count, datatype }
}

impl<T> fmt::Debug for Epoch<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").finish_non_exhaustive()
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts an [`Epoch::put`]. Over a network, many can be under way at once.
    pub fn iput<T: Data, B: Borrowed<T> + 'scope>(
        &'scope self,
        epoch: &Epoch<T>,
        data: B,
        rank: usize,
        index: usize,
    ) -> Result<ScopedRequest<'scope, B>> {
        let place = epoch.place(rank, index)?;
        // SAFETY: the buffer outlives the scope, which takes charge of the operation. A put only reads.
        Ok(self.adopt(unsafe {
            Started::new(data, |data| {
                let request = epoch.start(Window::put, data.items(), place, Finish::ByRequest { owner: 0 })?;
                Ok(Ticket { request, kind: Kind::Committed, landing: Landing::NOWHERE })
            })
        }?))
    }

    /// Starts an [`Epoch::get`]. Over a network, many can be under way at once.
    pub fn iget<T: Data, B: Borrowed<T> + BufferMut<T> + 'scope>(
        &'scope self,
        epoch: &Epoch<T>,
        into: B,
        rank: usize,
        index: usize,
    ) -> Result<ScopedRequest<'scope, B>> {
        let place = epoch.place(rank, index)?;
        // SAFETY: the buffer outlives the scope, which takes charge of the operation and has its landing.
        Ok(self.adopt(unsafe {
            Started::new(into, |into| {
                let (into, finish) = (into.items_mut(), Finish::ByRequest { owner: 0 });
                let landing = Landing::all(into);
                let request = epoch.start(Window::get, into, place, finish).inspect_err(|_| landing.check_all())?;
                Ok(Ticket { request, kind: Kind::Committed, landing })
            })
        }?))
    }
}
