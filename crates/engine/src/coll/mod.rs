//! Collective operations.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use volley_datatype::Buffer;

use crate::comm::Traffic;
use crate::{Comm, MAX_TAG, Result};

/// How much shared memory each rank sets aside for collectives.
pub(crate) const COMMONS_SIZE: usize = 0;

/// What a communicator keeps for its collectives.
#[derive(Default)]
pub(crate) struct State {
    started: AtomicU32,
}

impl Comm {
    /// A dissemination barrier.
    pub fn barrier(&self) -> impl Future<Output = Result<()>> {
        let tag = self.collectives.started.fetch_add(1, Relaxed) as i32 & MAX_TAG;
        let (channel, rank, size) = (self.channel(Traffic::Collective), self.rank(), self.size());
        async move {
            for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < size) {
                let sent = channel.sending(&Buffer::EMPTY, ((rank + distance) % size) as i32, tag)?;
                channel.receiving(&Buffer::EMPTY, ((rank + size - distance) % size) as i32, tag)?.await?;
                sent.await?;
            }
            Ok(())
        }
    }
}
