//! Cross-memory attach: the kernel copies straight between two processes' private memory.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use libc::iovec;
use rustix::process::{PTracer, Pid, set_ptracer};

use super::Region;
use super::porter::random_word;

const PID: usize = 0;
const COOKIE: usize = 8;
const COOKIE_ADDRESS: usize = 16;

/// A random word in private memory. A process id means another process in another namespace, so peers trust an id
/// only after they have read this word through it.
pub(super) struct Cookie(Box<u64>);

impl Cookie {
    pub fn publish(identity: Region, launcher: Option<u32>) -> io::Result<Self> {
        if let Some(launcher) = launcher.and_then(|pid| Pid::from_raw(pid as i32)) {
            // Yama then admits the launcher's descendants. Without Yama the call fails, and is not needed.
            let _ = set_ptracer(PTracer::ProcessID(launcher));
        }
        let cookie = Cookie(Box::new(random_word()?));
        identity.word(COOKIE).store(*cookie.0, Relaxed);
        identity.word(COOKIE_ADDRESS).store(&raw const *cookie.0 as u64, Relaxed);
        // ORDERING(identity): pairs with the Acquire in `RemoteMemory::verify`.
        identity.word(PID).store(std::process::id().into(), Release);
        Ok(cookie)
    }
}

/// The private memory of another rank of this node.
#[derive(Clone, Copy, Debug)]
pub struct RemoteMemory(libc::pid_t);

impl RemoteMemory {
    /// `None` where the kernel refuses, or the peer has published nothing.
    pub(super) fn verify(identity: Region) -> Option<Self> {
        let memory = RemoteMemory(identity.word(PID).load(Acquire) as libc::pid_t);
        let mut cookie = 0u64;
        let local = iovec { iov_base: (&raw mut cookie).cast(), iov_len: 8 };
        let remote = iovec { iov_base: identity.word(COOKIE_ADDRESS).load(Relaxed) as *mut _, iov_len: 8 };
        // SAFETY: `local` is our own variable.
        let read = unsafe { memory.read(&[local], &[remote]) }.ok()?;
        let is_peer = read == 8 && cookie == identity.word(COOKIE).load(Relaxed);
        // SAFETY: the cookie gets the value that it has. A filter of system calls may refuse writing alone.
        (is_peer && unsafe { memory.write(&[local], &[remote]) }.is_ok()).then_some(memory)
    }

    /// Copies from `remote` to `local`, at most 1,024 pieces each. Returns the bytes copied, at most 2 GiB a call.
    ///
    /// # Safety
    /// The caller may write `local`.
    pub unsafe fn read(self, local: &[iovec], remote: &[iovec]) -> io::Result<usize> {
        // SAFETY: the kernel checks every address, and the caller answers for what is overwritten.
        copied(unsafe {
            libc::process_vm_readv(self.0, local.as_ptr(), local.len() as _, remote.as_ptr(), remote.len() as _, 0)
        })
    }

    /// Copies from `local` to `remote`, with the limits of [`read`](Self::read).
    ///
    /// # Safety
    /// The peer has lent `remote` for writing.
    pub unsafe fn write(self, local: &[iovec], remote: &[iovec]) -> io::Result<usize> {
        // SAFETY: as in `read`.
        copied(unsafe {
            libc::process_vm_writev(self.0, local.as_ptr(), local.len() as _, remote.as_ptr(), remote.len() as _, 0)
        })
    }
}

fn copied(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
