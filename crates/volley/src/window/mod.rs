//! One-sided communication.
//!
//! An epoch is a closure, so it cannot be left open, and no reference to the memory can outlive or overlap one. Fences
//! are barriers on the window's own communicator, and each rank calls them only in pairs. So while any rank is inside
//! a fence's epoch, all others are between the start of its first fence and the end of its second.

mod epoch;

use std::any::type_name;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;

pub use epoch::Epoch;
use siphasher::sip::SipHasher13;
use volley_engine::rma::{LockKind, Storage};

use crate::landing::validate;
use crate::peer::sealed::Rank;
use crate::request::in_background;
use crate::runtime::{abort, engine, require_running, timer, without_unwinding};
use crate::{Comm, Data, Error, ErrorClass, Result};

/// An array on each rank, which the other ranks can read and write without its owner's help.
///
/// All access is inside a closure. [`fence`](Self::fence) and the locks lend an [`Epoch`], which copies items in and
/// out. [`with_local`](Self::with_local) lends this rank's own array as a slice, and keeps all other ranks out of it
/// meanwhile. A panic inside any of them ends the job.
///
/// Dropping a window never blocks. Its memory is freed once every rank has dropped it.
///
/// ```
/// use volley::{Window, op::Sum};
///
/// volley::run(|world| {
///     let mut counter = Window::new(world, 1, 0u64)?;
///     let ticket = counter.lock_shared(0, |epoch| epoch.fetch_and_op(1, 0, 0, Sum))?;
///     assert!(ticket < world.size() as u64);
///
///     let mut mail = Window::new(world, 2, 0.0)?;
///     mail.fence(|epoch| epoch.put(&[1.5, 2.5], (world.rank() + 1) % world.size(), 0))?;
///     assert_eq!(mail.with_local(|own| own[0] + own[1])?, 4.0);
///     Ok(())
/// })
/// ```
pub struct Window<T> {
    inner: ManuallyDrop<volley_engine::rma::Window>,
    /// For the barrier before the memory is freed, which no fence must be taken for.
    farewell: Arc<volley_engine::Comm>,
    len: usize,
    item: PhantomData<fn(T) -> T>,
}

impl<T: Data> Window<T> {
    /// Gives this rank an array of `len` copies of `value`. All ranks call it, with any lengths but the same type.
    pub fn new(comm: &mut Comm, len: usize, value: T) -> Result<Self> {
        let _timer = timer("Window::new");
        let comm = comm.for_collectives()?;
        let farewell = comm.private_dup();
        require_agreement::<T>(comm, &farewell)?;
        let storage =
            Storage::Allocated { size: len.saturating_mul(size_of::<T>()), alignment: align_of::<T>().max(64) };
        // SAFETY: the window has memory of its own.
        let inner =
            engine().block_on(unsafe { volley_engine::rma::Window::create(comm, storage, size_of::<T>().max(1)) })?;
        let window = Window { inner: ManuallyDrop::new(inner), farewell, len, item: PhantomData };
        let start: *mut T = window.start();
        // SAFETY: the array is ours, and no other rank leaves this call before the barrier.
        (0..len).for_each(|index| unsafe { start.add(index).write(value) });
        engine().block_on(window.inner.fence(false))?;
        Ok(window)
    }

    fn start(&self) -> *mut T {
        let address = self.inner.part(self.inner.rank() as i32).ok().and_then(|part| part.address);
        address.filter(|&address| address != 0).map_or(std::ptr::dangling_mut(), std::ptr::with_exposed_provenance_mut)
    }

    /// Opens an epoch in which every rank may access every rank, and completes all access at its end. All ranks call it.
    #[inline]
    pub fn fence<R>(&mut self, access: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        self.between(
            "Window::fence",
            self.inner.fence(true),
            || access(&Epoch::new(&self.inner)),
            self.inner.fence(false),
        )?
    }

    /// Opens an epoch for access to one rank, which no other rank locks meanwhile.
    #[inline]
    pub fn lock<R>(&mut self, rank: usize, access: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        self.locked(rank, LockKind::Exclusive, || access(&Epoch::new(&self.inner)))?
    }

    /// Opens an epoch for access to one rank, which others may have a shared lock on too.
    #[inline]
    pub fn lock_shared<R>(&mut self, rank: usize, access: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        self.locked(rank, LockKind::Shared, || access(&Epoch::new(&self.inner)))?
    }

    /// Opens an epoch with a shared lock on every rank. The other ranks need not call it.
    #[inline]
    pub fn lock_all<R>(&mut self, access: impl FnOnce(&Epoch<T>) -> Result<R>) -> Result<R> {
        self.between(
            "Window::lock_all",
            self.inner.lock_all(true),
            || access(&Epoch::new(&self.inner)),
            self.inner.unlock_all(),
        )?
    }

    /// Lends this rank's array under an exclusive lock. Fails if puts that overlapped have left an invalid value.
    pub fn with_local<R>(&mut self, access: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let (start, len) = (self.start(), self.len);
        self.locked(self.inner.rank() as usize, LockKind::Exclusive, || {
            // SAFETY: the lock keeps out other locks, this rank is in no fence's epoch, and so nobody else is. The
            // items are valid once they are checked.
            unsafe {
                validate::<T>(start.cast(), len)?;
                Ok(access(std::slice::from_raw_parts_mut(start, len)))
            }
        })?
    }

    #[inline(always)]
    fn locked<R>(&self, rank: usize, kind: LockKind, body: impl FnOnce() -> R) -> Result<R> {
        let rank = rank.among(self.inner.group().size())?;
        self.between("Window::lock", self.inner.lock(rank, kind, true), body, self.inner.unlock(rank))
    }

    /// The other ranks rely on an epoch's opening and closing in step, so nothing else may come of it.
    #[inline(always)]
    fn between<R>(
        &self,
        call: &'static str,
        open: impl Future<Output = volley_engine::Result<()>>,
        body: impl FnOnce() -> R,
        close: impl Future<Output = volley_engine::Result<()>>,
    ) -> Result<R> {
        require_running()?;
        synchronize(call, open);
        let result = without_unwinding(body);
        synchronize(call, close);
        Ok(result)
    }
}

#[inline(always)]
fn synchronize(call: &'static str, step: impl Future<Output = volley_engine::Result<()>>) {
    let _timer = timer(call);
    engine().block_on(step).unwrap_or_else(|error| abort(1, format_args!("{call} failed: {}", Error::from(error))));
}

/// Another type would read this one's padding, and after a skipped constructor a fence could meet some other barrier.
/// The exchange also keeps out ranks in C, which may ignore epochs.
fn require_agreement<T: Data>(comm: &volley_engine::Comm, child: &volley_engine::Comm) -> Result<()> {
    let mut hasher = SipHasher13::new();
    (type_name::<T>(), T::DESCRIPTION, child.context()).hash(&mut hasher);
    let all = engine().block_on(comm.collective().allgather_value(hasher.finish()))?;
    all.iter().position(|&theirs| theirs != hasher.finish()).map_or(Ok(()), |rank| {
        let cause = format!("this rank makes a window of `{}`, and rank {rank} does not", type_name::<T>());
        Err(Error::new(
            ErrorClass::Type,
            cause,
            "use one type on all ranks, and make communicators, windows and files in one order",
        ))
    })
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        // SAFETY: it is not used again. Unless the barrier succeeds it is leaked, since peers may still use it.
        let inner = ManuallyDrop::new(unsafe { ManuallyDrop::take(&mut self.inner) });
        let farewell = self.farewell.clone();
        in_background(async move {
            farewell.barrier().await?;
            drop(ManuallyDrop::into_inner(inner));
            Ok(())
        });
    }
}

impl<T> fmt::Debug for Window<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("len", &self.len).finish_non_exhaustive()
    }
}
