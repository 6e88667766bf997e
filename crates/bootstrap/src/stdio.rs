//! The program's C streams.

use std::io::Write;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
    fn __flbf(stream: *mut libc::FILE) -> libc::c_int;
}

/// Makes C's `stdout` write each line at once, as on a terminal, so that a rank that is killed loses no output.
pub(crate) fn buffer_by_line() {
    const BUFFER_BYTES: usize = 8192;
    // On the heap, because the stream outlives a `dlclose` of this library. Remembered, for leak checkers.
    static BUFFER: AtomicPtr<libc::c_char> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: `stdout` is libc's own stream, and the buffer is its alone and never freed. glibc and musl allow a new
    // buffer on a stream that has been flushed. Without a new buffer, glibc would miss the newlines of `putc`.
    unsafe {
        let unbuffered = __fbufsize(stdout) == 1;
        if !unbuffered && __flbf(stdout) == 0 {
            libc::fflush(stdout);
            std::hint::black_box(&BUFFER).store(libc::malloc(BUFFER_BYTES).cast(), Relaxed);
            libc::setvbuf(stdout, BUFFER.load(Relaxed), libc::_IOLBF, BUFFER_BYTES);
        }
    }
}

pub(crate) fn flush() {
    // SAFETY: a null stream stands for all output streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

pub(crate) fn print_error(message: &str) {
    if !message.is_empty() {
        // One write keeps the message whole. If it fails there is nobody left to tell.
        let _ = std::io::stderr().write_all(format!("{}\n", message.trim_end()).as_bytes());
    }
}

/// Exits without the program's exit handlers, which may call MPI again.
pub(crate) fn exit_now(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Runs `start_threads` with every signal blocked, so that the new threads never take the program's.
pub fn without_signals<T>(start_threads: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigset_t`, and every pointer is to a local.
    let saved = unsafe {
        let (mut all, mut saved) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut saved);
        saved
    };
    let result = start_threads();
    // SAFETY: the set is the one that the kernel gave.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &saved, std::ptr::null_mut()) };
    result
}
