//! A number that all ranks of a file change atomically, even while the rank that holds it computes.

use volley_datatype::{Buffer, Op, Predefined};

use crate::rma::{Finish, Remote, Storage, Window};
use crate::{Comm, Pending, Result};

/// A window that holds one word, on the first rank, and whose epoch is always open.
pub(super) struct Counter(Window);

impl Counter {
    /// The first rank's `initial` counts.
    pub async fn new(comm: &Comm, initial: u64) -> Result<Counter> {
        let size = if comm.rank() == 0 { size_of::<u64>() } else { 0 };
        // SAFETY: the window allocates its own memory.
        let window = unsafe { Window::create(comm, Storage::Allocated { size, alignment: align_of::<u64>() }, 1) };
        let mut counter = Counter(window.await?);
        counter.0.is_counted = false;
        counter.0.lock_all(false).await?;
        if comm.rank() == 0 {
            counter.swap(initial).await?;
        }
        comm.barrier().await?;
        Ok(counter)
    }

    /// Returns the value before.
    pub async fn add(&self, amount: u64) -> Result<u64> {
        self.update(Op::Sum, amount).await
    }

    pub async fn swap(&self, value: u64) -> Result<u64> {
        self.update(Op::Replace, value).await
    }

    async fn update(&self, op: Op, operand: u64) -> Result<u64> {
        let mut words = [operand, 0];
        // SAFETY: the words are not touched until the operation has ended, which every caller waits for.
        let [operand, old] = words.each_mut().map(|word| unsafe { Buffer::contiguous((&raw mut *word).cast(), 8) });
        let word = Remote { rank: 0, displacement: 0, count: 1, datatype: &Predefined::Uint64.into() };
        let request = self.0.accumulate(&operand, Some(&old), word, op, Finish::ByRequest { owner: 0 })?;
        Pending::new(self.0.engine(), request).await?;
        Ok(words[1])
    }

    /// Called by all ranks before they drop it.
    pub async fn free(&self) -> Result<()> {
        self.0.unlock_all().await?;
        self.0.fence(false).await
    }
}
