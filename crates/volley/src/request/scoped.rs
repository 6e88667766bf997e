//! Requests that borrow their buffers.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use slab::Slab;
use volley_engine::Engine;

use super::{Started, Ticket, first_to_end};
use crate::Result;
use crate::runtime::{engine, timer};

/// Runs `body` with a [`Scope`], in which operations may borrow their buffers, and then waits for them all.
///
/// It waits even for those whose [`ScopedRequest`] was dropped or forgotten, and gives the first of their errors. After
/// an error or a panic it waits for no message: receives are withdrawn, and sends go on from a copy.
///
/// ```
/// volley::run(|world| {
///     let (left, right) = ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size());
///     let mut row = [0.0, 1.0, 2.0, 0.0];
///     let [west, first, last, east] = &mut row;
///     volley::scope(|scope| {
///         scope.irecv(world, west, left, 0)?;
///         scope.irecv(world, east, right, 1)?;
///         scope.isend(world, &*last, right, 0)?;
///         scope.isend(world, &*first, left, 1)?;
///         Ok(())
///     })?;
///     assert_eq!(row, [2.0, 1.0, 2.0, 1.0]);
///     Ok(())
/// })
/// ```
#[inline]
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>) -> Result<T> {
    let open = Open::new();
    let scope = Scope { open: &open, scope: PhantomData, env: PhantomData };
    let value = body(&scope)?;
    open.wait_for_all().map(|()| value)
}

/// Starts operations on borrowed buffers. See [`scope`].
///
/// As with threads, `'scope` is the time in which they may run, and `'env` is that of whatever they borrow.
pub struct Scope<'scope, 'env: 'scope> {
    open: &'scope Open,
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

/// The tickets that are not spent. The program never owns this, so it cannot forget it.
struct Open(RefCell<Slab<Ticket>>);

thread_local! {
    /// The emptied list of this thread's last scope, so that a scope in a loop allocates nothing.
    static SPARE: Cell<Slab<Ticket>> = const { Cell::new(Slab::new()) };
}

impl Open {
    #[inline]
    fn new() -> Self {
        Open(RefCell::new(SPARE.try_with(Cell::take).unwrap_or_default()))
    }

    /// The tickets after one that fails stay, and are given up.
    #[inline(never)]
    fn wait_for_all(&self) -> Result<()> {
        let _timer = timer("scope");
        let mut tickets = self.0.borrow_mut();
        if tickets.is_empty() {
            return Ok(());
        }
        let engine: &Engine = engine();
        for (_, ticket) in tickets.iter_mut() {
            ticket.require_hope()?;
            // SAFETY: the list is gone through once, and its buffers outlive the scope.
            unsafe { ticket.settle(engine) }?;
        }
        tickets.clear();
        Ok(())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut tickets = self.0.take();
        // SAFETY: as above.
        tickets.drain().for_each(|ticket| _ = unsafe { ticket.give_up() });
        _ = SPARE.try_with(|spare| spare.set(tickets));
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Takes charge of an operation whose buffers outlive `'scope`.
    #[inline(always)]
    pub(crate) fn adopt<T>(&'scope self, started: Started<T>) -> ScopedRequest<'scope, T> {
        let Ticket { request, landing, .. } = &started.ticket;
        let is_over = *request == volley_engine::Request::DONE && !landing.needs_check();
        let key = (!is_over).then(|| self.open.0.borrow_mut().insert(started.ticket));
        ScopedRequest { started, open: self.open, key }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// An operation in a [`Scope`]. Waiting for it gives its borrowed buffers back as `T` before the scope ends.
///
/// ```
/// volley::run(|world| {
///     let mut room = [0; 8];
///     volley::scope(|scope| {
///         let receiving = scope.irecv(world, &mut room, world.rank(), 0)?;
///         world.send(&[4, 5], world.rank(), 0)?;
///         let (room, status) = receiving.wait()?;
///         assert_eq!(room[..status.len], [4, 5]);
///         Ok(())
///     })?;
///     Ok(())
/// })
/// ```
pub struct ScopedRequest<'scope, T> {
    started: Started<T>,
    open: &'scope Open,
    /// An operation that has ended in its first call, and left nothing to check, is not listed.
    key: Option<usize>,
}

impl<T> ScopedRequest<'_, T> {
    /// Blocks until the operation has ended.
    #[inline(always)]
    pub fn wait(self) -> Result<T> {
        self.started.ticket.require_hope()?;
        let this = ManuallyDrop::new(self);
        this.key.map(|key| this.open.0.borrow_mut().remove(key));
        // SAFETY: the scope has not ended, so it has not spent its copy of the ticket, and now it never will.
        unsafe { std::ptr::read(&this.started).wait() }
    }

    /// Makes progress, and tells whether the operation has ended.
    pub fn test(&self) -> bool {
        self.started.ticket.test()
    }

    /// Blocks until one of the requests has ended, and removes it. Gives its index and result, unless there is none.
    pub fn wait_any(requests: &mut Vec<Self>) -> Option<(usize, Result<T>)> {
        let tickets = requests.iter().map(|request| &request.started.ticket);
        let index = (!requests.is_empty()).then(|| first_to_end(tickets))?;
        Some((index, requests.remove(index).wait()))
    }
}

impl<T> Drop for ScopedRequest<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it is initialized, and dropping a borrowed buffer leaves its items alone.
        unsafe { self.started.held.assume_init_drop() }
    }
}

impl<T> fmt::Debug for ScopedRequest<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedRequest").finish_non_exhaustive()
    }
}
