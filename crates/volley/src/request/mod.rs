//! Operations in flight, and who answers for their buffers: a request that owns them, or a scope that they outlive.

mod owned;
mod scoped;
mod watcher;

use std::mem::MaybeUninit;

pub use owned::Request;
pub use scoped::{Scope, ScopedRequest, scope};
use volley_engine::{Engine, Pending, Runner, Status as Envelope};

use crate::landing::Landing;
use crate::runtime::{engine, require_running, timer};
use crate::{Result, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A send or a receive, which can let go of its buffer at any time.
    Message,
    /// An operation that needs its buffers until it ends.
    Committed,
}

/// An operation, without its buffers' types. It is spent by [`wait`](Self::wait) or [`give_up`](Self::give_up).
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub request: volley_engine::Request,
    pub kind: Kind,
    pub landing: Landing,
}

impl Ticket {
    /// Makes no progress.
    fn has_ended(&self) -> bool {
        !matches!(engine().has_ended(self.request), Ok(false))
    }

    fn test(&self) -> bool {
        let _timer = timer("test");
        self.has_ended() || engine().progress_for_test() && self.has_ended()
    }

    /// # Safety
    /// The ticket is not spent, and its buffers are still there.
    #[inline(always)]
    pub unsafe fn wait(&self) -> Result<Status> {
        let mut envelope = Envelope::EMPTY;
        let outcome = engine().wait_with(self.request, |found| envelope = *found);
        // SAFETY: the caller's promise, and the operation has ended.
        unsafe { self.landing.finish(outcome.map(|()| envelope)) }
    }

    /// Like [`wait`](Self::wait) for a caller that wants no status. It leaves a ticket of no operation.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    unsafe fn settle(&mut self, engine: &Engine) -> Result<()> {
        let mut bytes = 0;
        let request = std::mem::replace(&mut self.request, volley_engine::Request::DONE);
        match engine.wait_with(request, |found| bytes = found.bytes) {
            Ok(()) if self.landing.is_content_with(bytes) => Ok(()),
            outcome => {
                // SAFETY: the caller's promise, and the operation has ended.
                unsafe { self.landing.finish(outcome.map(|()| Envelope { bytes, ..Envelope::EMPTY })) }.map(drop)
            }
        }
    }

    /// Frees the buffers as soon as can be: a receive is withdrawn, and a send goes on from a copy.
    ///
    /// # Safety
    /// As for [`wait`](Self::wait).
    #[cold]
    pub unsafe fn give_up(&self) -> Result<Status> {
        if self.kind == Kind::Committed {
            // SAFETY: the caller gives the same promise.
            return unsafe { self.wait() };
        }
        drop(Pending::new(engine(), self.request));
        // SAFETY: the caller's promise, and the operation no longer touches the buffer. It may have written any of it.
        unsafe { self.landing.check_all() };
        Ok(Status::EMPTY)
    }

    /// Fails if waiting could never end.
    #[inline(always)]
    fn require_hope(&self) -> Result<()> {
        require_running().or_else(|error| if self.has_ended() { Ok(()) } else { Err(error) })
    }
}

/// Leaves work that nobody waits for to the progress loop.
pub(crate) fn in_background(work: impl Future<Output = volley_engine::Result<()>> + Send + 'static) {
    if require_running().is_ok() {
        let task = engine().spawn(0, Runner::AnyThread, async { work.await.map(|()| Envelope::EMPTY) });
        _ = task.and_then(|task| engine().free(task));
    }
}

/// Blocks until one of the tickets has ended, and gives its index.
fn first_to_end<'a>(tickets: impl Iterator<Item = &'a Ticket> + Clone) -> usize {
    let _timer = timer("wait_any");
    engine().wait_until(|| tickets.clone().position(|ticket| ticket.has_ended() || require_running().is_err()))
}

/// An operation together with what it gives back. Dropping it leaks the latter.
pub(crate) struct Started<T> {
    pub ticket: Ticket,
    /// Moving a `Box` or a `&mut` would claim that nobody else uses its target, and its target may be invalid.
    held: MaybeUninit<T>,
    report: Option<fn(&mut T, Status)>,
}

impl<T> Started<T> {
    /// # Safety
    /// The buffers in `held` do not move with it, and stay there until the ticket is spent. If `start` fails, it has
    /// left no operation on them.
    #[inline(always)]
    pub unsafe fn new(held: T, start: impl FnOnce(&mut T) -> Result<Ticket>) -> Result<Self> {
        let mut held = MaybeUninit::new(held);
        // SAFETY: it is initialized, and after a failure nothing else uses it.
        unsafe {
            let ticket = start(held.assume_init_mut()).inspect_err(|_| held.assume_init_drop())?;
            Ok(Started { ticket, held, report: None })
        }
    }

    /// Has the status stored in the result.
    #[inline(always)]
    pub fn reporting(self, report: fn(&mut T, Status)) -> Self {
        Started { report: Some(report), ..self }
    }

    /// # Safety
    /// The ticket is not spent.
    #[inline(always)]
    unsafe fn wait(self) -> Result<T> {
        let _timer = timer("wait");
        // SAFETY: the caller's promise. After the wait the buffers are free and valid.
        let (status, mut held) = unsafe { (self.ticket.wait(), self.held.assume_init()) };
        let status = status?;
        self.report.inspect(|report| report(&mut held, status));
        Ok(held)
    }
}
