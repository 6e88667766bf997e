//! A request as a future, for operations of several steps.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::{Engine, Request, Result, Status};

/// An operation that has started. It goes on whether or not this is polled, so several can be awaited in any order.
///
/// Dropping it early is safe: from then on the operation no longer touches its buffer.
#[must_use = "dropping this abandons the operation"]
pub struct Pending<'a> {
    engine: &'a Engine,
    request: Request,
}

impl<'a> Pending<'a> {
    #[inline]
    pub fn new(engine: &'a Engine, request: Request) -> Self {
        Pending { engine, request }
    }
}

impl Future for Pending<'_> {
    type Output = Result<Status>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<Status>> {
        let Some(completion) = self.engine.take(self.request)? else { return Poll::Pending };
        self.request = Request::DONE;
        Poll::Ready(completion.into_result())
    }
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.request != Request::DONE {
            self.engine.state.lock().messaging.abandon(self.request);
        }
    }
}
