//! Requests that own their buffers.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use volley_engine::Pending;

use super::{Kind, Started, first_to_end, in_background, watcher};
use crate::Result;
use crate::runtime::{engine, require_running};

/// A future asks to be polled again at once for this long, which is about what waking a thread costs.
const EAGER_POLLING: Duration = Duration::from_micros(50);

/// An operation in flight that owns its buffers, and gives them back as `T` when it ends.
///
/// It is a [`Future`] for any executor. One that waits long uses no CPU: a thread of this crate sleeps until a peer
/// calls, and then wakes the task.
///
/// Dropping it never blocks. A send or a collective goes on. A receive is withdrawn, and if a message has matched it
/// already, that is lost; so in a `select!`, pass `&mut request`.
///
/// ```
/// volley::run(|world| {
///     let receiving = world.irecv(vec![0; 3], world.rank(), 0)?;
///     world.isend(vec![1, 2, 3], world.rank(), 0)?.wait()?;
///
///     let runtime = tokio::runtime::Builder::new_current_thread().build()?;
///     let (numbers, status) = runtime.block_on(receiving)?;
///     assert_eq!((numbers, status.len), (vec![1, 2, 3], 3));
///     Ok(())
/// })
/// ```
#[must_use = "dropping a request withdraws a receive, and hides the errors of any operation"]
pub struct Request<T: Send + 'static> {
    /// `None` once the future has given its result.
    started: Option<Started<T>>,
    waiting: Waiting,
}

#[derive(Clone, Copy)]
enum Waiting {
    NotYet,
    Since(Instant),
    Watched,
}

impl<T: Send + 'static> Request<T> {
    #[inline(always)]
    pub(crate) fn new(started: Started<T>) -> Self {
        Request { started: Some(started), waiting: Waiting::NotYet }
    }

    #[inline(always)]
    fn started(&self) -> &Started<T> {
        self.started.as_ref().expect("the request has already given its result")
    }

    /// Takes the operation, of which the watcher hears no more: the engine will reuse its name.
    #[inline(always)]
    fn take(&mut self) -> Option<Started<T>> {
        let started = self.started.take()?;
        if matches!(self.waiting, Waiting::Watched) {
            watcher::forget(started.ticket.request);
        }
        Some(started)
    }

    #[inline(always)]
    fn finish(&mut self) -> Result<T> {
        self.started().ticket.require_hope()?;
        // SAFETY: a ticket is spent only after it has been taken out of its request.
        unsafe { self.take().expect("it was just there").wait() }
    }

    /// Blocks until the operation has ended.
    #[inline(always)]
    pub fn wait(mut self) -> Result<T> {
        self.finish()
    }

    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> bool {
        self.started().ticket.test() || require_running().is_err()
    }

    /// Blocks until one of the requests has ended, and removes it. Gives its index and result, unless there is none.
    pub fn wait_any(requests: &mut Vec<Self>) -> Option<(usize, Result<T>)> {
        let tickets = requests.iter().map(|request| &request.started().ticket);
        let index = (!requests.is_empty()).then(|| first_to_end(tickets))?;
        Some((index, requests.remove(index).wait()))
    }
}

impl<T: Send + 'static> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if self.test() {
            return Poll::Ready(self.finish());
        }
        self.waiting = match self.waiting {
            Waiting::NotYet => Waiting::Since(Instant::now()),
            Waiting::Since(start) if start.elapsed() < EAGER_POLLING => Waiting::Since(start),
            _ => Waiting::Watched,
        };
        match self.waiting {
            Waiting::Watched => watcher::watch(self.started().ticket.request, context.waker()),
            _ => context.waker().wake_by_ref(),
        }
        Poll::Pending
    }
}

/// The buffers' items are on the heap.
impl<T: Send + 'static> Unpin for Request<T> {}

impl<T: Send + 'static> Drop for Request<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(started) = self.take() {
            leave_behind(started);
        }
    }
}

fn leave_behind<T: Send + 'static>(started: Started<T>) {
    let Started { ticket, held, .. } = started;
    if ticket.kind == Kind::Message || ticket.has_ended() {
        // SAFETY: the ticket came from a request, and after this the buffers are free.
        return unsafe {
            _ = ticket.give_up();
            drop(held.assume_init());
        };
    }
    // If this task is dropped unfinished, it leaks the buffers.
    in_background(async move {
        _ = Pending::new(engine(), ticket.request).await;
        // SAFETY: the operation has ended.
        unsafe {
            ticket.landing.check_all();
            drop(held.assume_init());
        }
        Ok(())
    });
}

impl<T: Send + 'static> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}
