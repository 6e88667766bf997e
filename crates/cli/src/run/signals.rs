//! Signals as a descriptor to read from.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use rustix::process::Signal;

/// These end the job.
pub const STOPPING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
/// These go to the ranks.
const FORWARDED: [Signal; 2] = [Signal::USR1, Signal::USR2];

/// After a `fork`, each process reads its own signals from it.
pub struct Signals(OwnedFd);

impl Signals {
    /// Blocks the signals that `mpirun` acts on, in this thread and in those that it starts.
    pub fn block() -> io::Result<Self> {
        // SAFETY: all zeros is a valid `sigset_t` and `sigaction`, every pointer is to a local or null where that is
        // allowed, and the new descriptor is owned by nobody else.
        unsafe {
            // If the caller ignored SIGCHLD, the kernel would discard the ranks' statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let mut set = zeroed();
            for signal in STOPPING.iter().chain(&FORWARDED).chain(&[Signal::CHILD]) {
                libc::sigaddset(&mut set, signal.as_raw());
            }
            let mut hang_up: libc::sigaction = zeroed();
            libc::sigaction(libc::SIGHUP, null(), &mut hang_up);
            if hang_up.sa_sigaction == libc::SIG_IGN {
                // This is `nohup`, and a blocked signal would arrive although it is ignored.
                libc::sigdelset(&mut set, libc::SIGHUP);
            }
            let descriptor = libc::signalfd(-1, &set, libc::SFD_CLOEXEC);
            if descriptor < 0 {
                return Err(io::Error::last_os_error());
            }
            libc::sigprocmask(libc::SIG_BLOCK, &set, null_mut());
            Ok(Self(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    /// Waits for a signal.
    pub fn next(&self) -> io::Result<Signal> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::retry_on_intr(|| rustix::io::read(&self.0, &mut record))?;
        let [a, b, c, d, ..] = record;
        Signal::from_named_raw(i32::from_ne_bytes([a, b, c, d])).ok_or(io::ErrorKind::InvalidData.into())
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Lets every signal through to this thread again. It is safe between `fork` and `exec`.
pub fn unblock() {
    // SAFETY: all zeros is the empty set.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &zeroed(), null_mut()) };
}

/// Lets this thread write to its terminal from outside the foreground process group, even under `stty tostop`.
pub fn allow_background_writes() {
    block_here(&[Signal::TTOU]);
}

/// Makes a read from the terminal in the background an error, which would otherwise stop the whole process group.
/// Signals that are meant for the ranks are ignored too.
pub fn ignore_for_reader() {
    block_here(&[&FORWARDED[..], &[Signal::TTIN]].concat());
}

fn block_here(signals: &[Signal]) {
    // SAFETY: all zeros is the empty set, and the pointers are to a local or null.
    unsafe {
        let mut set = zeroed();
        signals.iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal.as_raw()));
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
    }
}
