//! Volley's own memory on a GPU, and pinned memory. Allocating either is slow, and freeing it waits for the whole
//! device, so blocks are reused until the sweeper finds them idle.

use std::sync::Mutex;
use std::time::Instant;

use crate::driver::{HOST_ALLOC_DEVICE_MAP, SUCCESS};
use crate::{Gpu, lock, sweeper};

const SMALLEST_BLOCK: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    /// The host's, which the GPU reaches at the same address.
    Pinned,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    memory: Memory,
    address: usize,
    size: usize,
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<(Extent, Instant)>>);

/// It goes back to the pool when it is dropped.
#[derive(Debug)]
pub(crate) struct Block {
    gpu: &'static Gpu,
    extent: Extent,
}

impl Block {
    pub fn address(&self) -> usize {
        self.extent.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        lock(&self.gpu.pool.0).push((self.extent, Instant::now()));
    }
}

impl Gpu {
    pub(crate) fn take_block(&'static self, memory: Memory, len: usize) -> Option<Block> {
        // Four sizes between two powers of two.
        let size = len.next_multiple_of((len.checked_next_power_of_two()? / 8).max(SMALLEST_BLOCK)).max(SMALLEST_BLOCK);
        let mut idle = lock(&self.pool.0);
        // The latest, so that any surplus ages.
        let found = idle.iter().rposition(|(it, _)| it.memory == memory && (size..=2 * size).contains(&it.size));
        let extent = found.map(|index| idle.remove(index).0);
        drop(idle);
        Some(Block { gpu: self, extent: extent.or_else(|| self.allocate(memory, size))? })
    }

    fn allocate(&self, memory: Memory, size: usize) -> Option<Extent> {
        let (_current, driver, mut address) = (self.enter(), self.driver, 0);
        // SAFETY: the results go to locals.
        let code = unsafe {
            match memory {
                Memory::Pinned => (driver.cuMemHostAlloc)(&raw mut address, size, HOST_ALLOC_DEVICE_MAP),
                Memory::Device => {
                    let (mut free, mut total) = (0, 0);
                    (driver.cuMemGetInfo_v2)(&raw mut free, &raw mut total);
                    // The program comes first.
                    if size > free / 2 {
                        return None;
                    }
                    (driver.cuMemAlloc_v2)(&raw mut address, size)
                }
            }
        };
        sweeper::start();
        (code == SUCCESS).then_some(Extent { memory, address, size })
    }

    pub(crate) fn free_blocks(&self, is_stale: impl Fn(Instant) -> bool) {
        let stale: Vec<_> = lock(&self.pool.0).extract_if(.., |&mut (_, since)| is_stale(since)).collect();
        for (Extent { memory, address, .. }, _) in stale {
            let Some(_current) = self.try_enter() else { return };
            let free = if memory == Memory::Pinned { self.driver.cuMemFreeHost } else { self.driver.cuMemFree_v2 };
            // SAFETY: nobody has the block.
            unsafe { free(address) };
        }
    }
}
