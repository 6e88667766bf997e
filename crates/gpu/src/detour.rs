//! Short copies to a GPU that other processes use too.
//!
//! The driver gives a short copy from the host to the compute engine. That is the quickest way, unless another process
//! had the engine last: the switch takes fifteen times as long as the copy. A copy of two rows goes to a copy engine
//! instead, which needs no switch. So after a slow copy, the next ones take that detour.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use volley_datatype::Buffer;

use crate::Gpu;
use crate::driver::{Rectangle, Rows, call};

/// Longer copies go to a copy engine anyway.
const LONGEST: usize = 32 << 10;
const SLOW: Duration = Duration::from_micros(80);
const DETOURS_AFTER_A_SLOW_COPY: u32 = 256;

/// How many are left. Threads may lose counts between them.
#[derive(Default)]
pub(crate) struct Detours(AtomicU32);

impl Gpu {
    /// Copies `len` bytes of pinned memory to `to`, and waits. Returns false, with nothing done, unless they are few.
    pub(crate) fn store_short(&'static self, to: (&Buffer, usize), from: &Buffer, len: usize) -> bool {
        let (target, None) = to.0.placement() else { return false };
        if !(2..LONGEST).contains(&len) {
            return false;
        }
        let (current, start) = (self.enter(), Instant::now());
        let Some(left) = self.detours.0.load(Relaxed).checked_sub(1) else {
            self.enqueue_copy(&current, to, (from, 0), len);
            self.finish(&current);
            if start.elapsed() >= SLOW {
                self.detours.0.store(DETOURS_AFTER_A_SLOW_COPY, Relaxed);
            }
            return true;
        };
        self.detours.0.store(left, Relaxed);
        let last_pair = (len % 2 == 1).then_some((len - 2, 1));
        for (offset, width) in [(0, len / 2)].into_iter().chain(last_pair) {
            let rows = |start: *mut u8| Rows::at(start.addr() + offset, width);
            let rectangle =
                Rectangle { from: rows(from.placement().0), to: rows(target.wrapping_add(to.1)), width, height: 2 };
            // SAFETY: both rows lie within the `len` bytes of either buffer.
            unsafe { call!(self.driver, cuMemcpy2DAsync_v2(&raw const rectangle, self.stream)) };
        }
        self.finish(&current);
        true
    }
}
