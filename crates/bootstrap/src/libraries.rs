//! The libraries that the process has loaded.

use std::ffi::{c_int, c_void};

/// Goes on while `visit` returns true.
pub fn for_each_library<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info) -> bool>(
        library: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one library, and passes on the address given below.
        c_int::from(unsafe { !(*visit.cast::<F>())(&*library) })
    }
    // SAFETY: `call` has the type that the loader expects, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}
