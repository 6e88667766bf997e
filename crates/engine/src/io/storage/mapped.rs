//! Writes many runs of a local file in one system call, with no lock on the file and no byte between them touched.
//!
//! The file is mapped, but this process never touches the mapping: a full disk or a truncated file would raise
//! SIGBUS. The kernel does the copy, as a vectored read from a small staging file into the mapping, where the same
//! fault is only an error. The caller then falls back on `pwrite`, which names the cause.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::PoisonError;
use std::time::{Duration, Instant};
use std::{fs, io, ptr};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use volley_transport::shm::Mapping;

use super::Storage;
use crate::io::view::{Region, Run};

/// The most that a batch of runs may span. Twice as much is mapped, from a multiple of this on.
const REACH: u64 = 64 << 20;
/// Small enough to stay in the second-level cache.
const STAGING: usize = 128 << 10;
const MOST_VECTORS: usize = libc::UIO_MAXIOV as usize;
/// A page fault costs about as much as a few calls of `pwrite`, so new pages must hold several runs each.
const WIDEST_NEW_PITCH: u64 = 1024;
const FEWEST_NEW_RUNS: usize = 32;
const FEWEST_REWRITTEN_RUNS: usize = 4;
/// For this long a written page is likely to stay dirty, so that writing it again takes no fault.
const STAYS_DIRTY: Duration = Duration::from_secs(5);
const REMEMBERED_WRITES: usize = 16;

#[derive(Default)]
pub struct Writer {
    window: Option<Window>,
    staging: Option<(Mapping, OwnedFd)>,
    recent: VecDeque<(Range<u64>, Instant)>,
}

/// A mapping of the file from `start` on. It may reach past the end.
struct Window {
    start: u64,
    address: *mut c_void,
}

// SAFETY: the address is only ever handed to the kernel.
unsafe impl Send for Window {}

impl Window {
    const LEN: usize = 2 * REACH as usize;

    fn map(file: &fs::File, start: u64) -> io::Result<Window> {
        // SAFETY: the kernel picks an unused address, and the advice changes no contents.
        unsafe {
            let address = mmap(ptr::null_mut(), Self::LEN, ProtFlags::WRITE, MapFlags::SHARED, file, start)?;
            let window = Window { start, address };
            madvise(address, Self::LEN, Advice::LinuxDontDump)?;
            Ok(window)
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping.
        unsafe { munmap(self.address, Self::LEN) }.expect("the range is mapped");
    }
}

impl Writer {
    fn write(&mut self, file: &fs::File, runs: &[Run], bounds: Range<u64>, data: &[u8]) -> io::Result<()> {
        let window = match self.window.take() {
            Some(window) if window.start <= bounds.start && bounds.end <= window.start + Window::LEN as u64 => window,
            _ => Window::map(file, bounds.start - bounds.start % REACH)?,
        };
        let window = self.window.insert(window);
        let (staging, source) = match &mut self.staging {
            Some(staging) => staging,
            empty => empty.insert(Mapping::create(STAGING)?),
        };
        // A mapping cannot grow the file. This write does, and it also waits for any other that is growing it, which
        // would otherwise zero the rest of the old last page under us.
        file.write_all_at(&data[data.len() - 1..], bounds.end - 1)?;

        let (mut runs, mut run) = (runs.iter(), Run { at: 0, len: 0 });
        let (mut vectors, mut data) = (Vec::with_capacity(runs.len().min(MOST_VECTORS)), data);
        while !data.is_empty() {
            let mut len = 0;
            vectors.clear();
            while len < data.len().min(STAGING) && vectors.len() < MOST_VECTORS {
                if run.len == 0 {
                    run = *runs.next().expect("the runs add up to the data");
                }
                let part = run.len.min(STAGING - len);
                let iov_base = window.address.wrapping_byte_add((run.at - window.start) as usize);
                vectors.push(libc::iovec { iov_base, iov_len: part });
                (run, len) = (Run { at: run.at + part as u64, len: run.len - part }, len + part);
            }
            // SAFETY: the staging memory is this writer's alone, and the vectors lie within the window.
            let copied = unsafe {
                staging.region().write(0, len, |room| room.copy_from_slice(&data[..len]));
                libc::preadv(source.as_raw_fd(), vectors.as_ptr(), vectors.len() as _, 0)
            };
            if copied != len as isize {
                return Err(io::ErrorKind::WriteZero.into());
            }
            data = &data[len..];
        }
        Ok(())
    }
}

impl Storage {
    /// Notes a write, and tells whether it repeats a recent one, whose pages can be written again without faults.
    pub fn note_write(&self, region: &Region) -> bool {
        let Some(writer) = self.mapped.as_ref().filter(|_| !region.is_contiguous() && region.span() <= REACH) else {
            return false;
        };
        let (recent, now) = (&mut writer.lock().unwrap_or_else(PoisonError::into_inner).recent, Instant::now());
        let earlier = recent.iter().position(|(bounds, _)| *bounds == region.bounds).and_then(|at| recent.remove(at));
        recent.push_front((region.bounds.clone(), now));
        recent.truncate(REMEMBERED_WRITES);
        earlier.is_some_and(|(_, then)| now - then < STAYS_DIRTY)
    }

    pub(super) fn forget_writes(&self) {
        if let Some(writer) = &self.mapped {
            writer.lock().unwrap_or_else(PoisonError::into_inner).recent.clear();
        }
    }

    /// Writes the runs if this way suits them. If it returns false, some of them may have been written.
    pub(super) fn write_mapped(&self, runs: &[Run], data: &[u8], repeats: bool) -> bool {
        let Some(writer) = &self.mapped else { return false };
        if runs.len() < if repeats { FEWEST_REWRITTEN_RUNS } else { FEWEST_NEW_RUNS }
            || !runs.is_sorted_by(|run, next| run.end() <= next.at)
        {
            return false;
        }
        let bounds = runs[0].at..runs[runs.len() - 1].end();
        let widest = if repeats { REACH } else { REACH.min(runs.len() as u64 * WIDEST_NEW_PITCH) };
        bounds.end - bounds.start <= widest
            && writer.lock().unwrap_or_else(PoisonError::into_inner).write(&self.file, runs, bounds, data).is_ok()
    }
}
