//! Long data on GPUs should not pass through a desk: messages take it from one GPU straight to the next.
//!
//! All members must choose alike, though each knows only where its own data is, and teams without GPUs must not pay
//! for asking. So the first such operation does use the desk, and marks its posts. Every member sees the mark, and
//! from then on each long operation of the team begins with a vote.

use std::sync::atomic::Ordering::Relaxed;

use super::{Desk, whole_reduce};
use crate::Result;
use crate::coll::Reduction;
use crate::coll::signature::Signature;
use crate::coll::span::{LONG_ON_DEVICE, Span};

impl Desk {
    /// Whether an operation on `len` bytes must ask for its [`route`](Self::route), even with data on the host.
    #[inline(always)]
    pub fn votes_on(&self, len: usize) -> bool {
        len >= LONG_ON_DEVICE && self.has_devices.load(Relaxed)
    }

    /// The signature under which an operation uses the desk, or `None` if it goes by messages.
    /// `is_heard` says that every other member would read a post of this one's.
    #[inline(always)]
    pub async fn route(
        &self,
        signature: Signature,
        len: usize,
        is_on_device: bool,
        is_heard: bool,
    ) -> Result<Option<Signature>> {
        if self.votes_on(len) {
            let has_device = Box::pin(self.vote(signature.with_data(len, None), is_on_device)).await?;
            return Ok((!has_device).then_some(signature));
        } else if len >= LONG_ON_DEVICE && is_on_device && is_heard {
            self.has_devices.store(true, Relaxed);
            return Ok(Some(signature.marked()));
        }
        Ok(Some(signature))
    }

    /// Whether any member says yes.
    async fn vote(&self, signature: Signature, yes: bool) -> Result<bool> {
        let mut votes = u8::from(yes);
        // SAFETY: the byte is left alone until the only future that has the span has ended.
        let byte = unsafe { Span::new(&raw mut votes, 1) };
        whole_reduce::reduce(self, signature, &Reduction::of_nothing(), byte, Some(byte), None).await?;
        Ok(votes != 0)
    }
}
