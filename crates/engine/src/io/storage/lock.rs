//! Locks on byte ranges. They belong to the open file, so the program's own descriptors cannot release them.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::{MutexGuard, PoisonError};

use super::Storage;
use crate::Result;

/// Held only across system calls, never across an exchange, so a wait for one always ends.
pub struct RangeLock<'a> {
    storage: &'a Storage,
    range: Range<u64>,
    _turn: MutexGuard<'a, ()>,
}

impl Storage {
    /// Locks a range if the access must be `atomic`, or if the file system needs it.
    pub fn lock(&self, range: &Range<u64>, exclusive: bool, atomic: bool) -> Result<Option<RangeLock<'_>>> {
        if !(atomic || self.always_locks) || range.is_empty() {
            return Ok(None);
        }
        let turn = self.lock_holder.lock().unwrap_or_else(PoisonError::into_inner);
        self.set_lock(range, if exclusive { libc::F_WRLCK } else { libc::F_RDLCK }).map_err(self.failed("lock"))?;
        Ok(Some(RangeLock { storage: self, range: range.clone(), _turn: turn }))
    }

    fn set_lock(&self, range: &Range<u64>, kind: libc::c_int) -> io::Result<()> {
        let request = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: (range.end - range.start) as _,
            l_pid: 0,
        };
        // SAFETY: the command only reads the request.
        while unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &raw const request) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If this fails, the server has lost the lock already.
        let _ = self.storage.set_lock(&self.range, libc::F_UNLCK);
    }
}
