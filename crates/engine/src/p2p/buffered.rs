//! Buffered sends.
//!
//! The memory that a program attaches only sets the limit. A message that can leave at once takes none of it, and
//! any other is copied to the heap and counted against it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use volley_datatype::Buffer;

use crate::{Channel, Engine, Error, ErrorClass, Mode, Request, Result};

#[derive(Default)]
struct Ledger {
    /// Serial number, request and size, oldest first.
    sends: Vec<(u64, Request, usize)>,
    bytes: usize,
    next_serial: u64,
    /// How many sends were left by the last sweep, so that sweeps cost a constant for each send.
    after_sweep: usize,
}

impl Ledger {
    fn sweep(&mut self, engine: &Engine) {
        self.sends.retain(|&(_, request, size)| {
            let is_pending = matches!(engine.take(request), Ok(None));
            if !is_pending {
                self.bytes -= size;
            }
            is_pending
        });
        self.after_sweep = self.sends.len();
    }
}

/// The space for the buffered sends of a process, communicator or session.
pub struct SendBuffer {
    engine: Arc<Engine>,
    capacity: usize,
    ledger: Mutex<Ledger>,
}

impl SendBuffer {
    /// `None` stands for a buffer that grows as needed.
    pub fn new(engine: Arc<Engine>, capacity: Option<usize>) -> Self {
        SendBuffer { engine, capacity: capacity.unwrap_or(usize::MAX), ledger: Mutex::default() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends without waiting for anybody; `data` is free on return.
    pub fn send(&self, channel: &Channel, data: &Buffer, dest: i32, tag: i32) -> Result<()> {
        let fits = |ledger: &Ledger| data.len() <= self.capacity - ledger.bytes;
        let mut ledger = self.ledger();
        if !fits(&ledger) || ledger.sends.len() > 2 * ledger.after_sweep {
            drop(ledger);
            self.engine.progress();
            ledger = self.ledger();
            ledger.sweep(&self.engine);
        }
        if !fits(&ledger) {
            let (size, capacity, used) = (data.len(), self.capacity, ledger.bytes);
            let cause = format!("the message has {size} bytes; the attached buffer has {capacity}, with {used} in use");
            return Err(
                Error::new(ErrorClass::Buffer, cause).with_cure("attach a larger buffer, or MPI_BUFFER_AUTOMATIC")
            );
        }
        let request = channel.isend(data, dest, tag, Mode::Copied)?;
        if self.engine.take(request)?.is_none() {
            let serial = ledger.next_serial;
            ledger.sends.push((serial, request, data.len()));
            ledger.bytes += data.len();
            ledger.next_serial += 1;
        }
        Ok(())
    }

    /// Ends when all that was sent before this call has left the buffer.
    pub fn flush(self: &Arc<Self>) -> impl Future<Output = ()> + Send + use<> {
        let (this, end) = (self.clone(), self.ledger().next_serial);
        std::future::poll_fn(move |_| {
            let mut ledger = this.ledger();
            ledger.sweep(&this.engine);
            if ledger.sends.first().is_some_and(|&(serial, ..)| serial < end) { Poll::Pending } else { Poll::Ready(()) }
        })
    }
}

impl Drop for SendBuffer {
    fn drop(&mut self) {
        for &(_, request, _) in &self.ledger().sends {
            self.engine.free(request).expect("only the ledger knows its requests");
        }
    }
}
