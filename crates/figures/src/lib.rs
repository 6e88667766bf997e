//! What a rank counts and times, and how that reaches its launcher.
//!
//! For `mpirun --report`, a rank keeps its figures on a [`Sheet`]: memory that its host's launcher holds too. So
//! nothing is sent while the job runs, and the launcher can [`read`] them however the rank has ended.

mod counts;
mod reading;
mod records;
mod sheet;

pub use counts::{BUCKETS, CollectiveCounts, CommTraffic, Flow, Tally, Traffic, bucket, runs};
pub use reading::{Figures, read};
pub use records::{CallTimes, Header, PeerRecord, Visit};
pub use sheet::{At, Sheet};

/// Nanoseconds, on a clock that a host's processes share. The vDSO reads it from the CPU's counter.
#[inline]
pub fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
