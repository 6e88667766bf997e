//! The place where a process, communicator or session keeps the buffer for its buffered sends.

use std::sync::Mutex;

use volley_engine::SendBuffer;

use crate::prelude::*;

struct Attached {
    buffer: Arc<SendBuffer>,
    /// What the program attached, to give back.
    memory: (Pointer, usize),
}

#[derive(Default)]
pub struct SendBufferSlot(Mutex<Option<Attached>>);

impl SendBufferSlot {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get(&self) -> Option<Arc<SendBuffer>> {
        lock(&self.0).as_ref().map(|attached| attached.buffer.clone())
    }

    /// A `capacity` of `None` lets the buffer grow as needed.
    pub fn attach(&self, address: Pointer, capacity: Option<usize>) -> Result {
        let mut slot = lock(&self.0);
        ensure!(slot.is_none(), ERR_BUFFER, "a buffer is already attached"; "detach it first");
        let buffer = Arc::new(SendBuffer::new(runtime::engine().clone(), capacity));
        *slot = Some(Attached { buffer, memory: (address, capacity.unwrap_or(0)) });
        Ok(())
    }

    /// Ends when the messages that are in the buffer now have left it.
    pub fn flush(&self) -> impl Future<Output = ()> + Send + use<> {
        let flush = self.get().map(|buffer| buffer.flush());
        async {
            if let Some(flush) = flush {
                flush.await;
            }
        }
    }

    /// Waits until the buffer is empty, and returns the address and size that were attached.
    pub fn detach(&self) -> Option<(Pointer, usize)> {
        let Attached { buffer, memory } = lock(&self.0).take()?;
        runtime::engine().block_on(buffer.flush());
        Some(memory)
    }
}
