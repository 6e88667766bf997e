//! Notices when the program has loaded the CUDA driver, which it may do at any time, and never loads it.
//!
//! The dynamic loader counts the libraries that it has ever loaded. `dl_iterate_phdr` reports that count, but takes a
//! lock for about as long as a short message takes. So calls compare the loader's own word with the count at the
//! last look. Where that word cannot be found, each call asks.

use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{LazyLock, OnceLock};

use volley_bootstrap::for_each_library;

use crate::driver::Driver;

/// One of these exists wherever NVIDIA's kernel driver does. The last is that of Windows' subsystem for Linux.
const SIGNS_OF_A_GPU: [&str; 3] = ["/dev/nvidiactl", "/proc/driver/nvidia/version", "/usr/lib/wsl/lib/libcuda.so.1"];

static ZERO: AtomicU64 = AtomicU64::new(0);
static LOADS: AtomicPtr<AtomicU64> = AtomicPtr::new((&raw const ZERO).cast_mut());
/// A count of loads at which the driver was not among them. Any thread's finding stays true, so no order is needed.
static LOADS_WITHOUT_DRIVER: AtomicU64 = AtomicU64::new(u64::MAX);
static IS_DISABLED: AtomicBool = AtomicBool::new(false);
static DRIVER: OnceLock<Driver> = OnceLock::new();

/// False if no address can be a device's.
#[inline(always)]
pub fn is_possible() -> bool {
    // SAFETY: the pointer is to a static, ours or the loader's.
    unsafe { &*LOADS.load(Relaxed) }.load(Relaxed) != LOADS_WITHOUT_DRIVER.load(Relaxed)
}

/// Takes all memory for the host's from now on.
pub fn disable() {
    IS_DISABLED.store(true, Relaxed);
    LOADS.store((&raw const ZERO).cast_mut(), Relaxed);
    LOADS_WITHOUT_DRIVER.store(0, Relaxed);
}

/// Whether the program has loaded the driver, or the machine has one that it may yet load.
pub fn is_supported() -> bool {
    static HAS_GPU: LazyLock<bool> = LazyLock::new(|| SIGNS_OF_A_GPU.iter().any(|path| Path::new(path).exists()));
    !IS_DISABLED.load(Relaxed) && (is_possible() && driver().is_some() || *HAS_GPU)
}

/// The driver, if the program has loaded it.
pub(crate) fn driver() -> Option<&'static Driver> {
    if IS_DISABLED.load(Relaxed) { None } else { DRIVER.get().or_else(look_for_driver) }
}

fn look_for_driver() -> Option<&'static Driver> {
    static COUNTER: OnceLock<Option<&AtomicU64>> = OnceLock::new();
    let (mut loads, mut found) = (0, None);
    for_each_library(|library| {
        loads = library.dlpi_adds;
        // SAFETY: the loader gives each library a name.
        let path = unsafe { CStr::from_ptr(library.dlpi_name) };
        let name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
        found = name.is_some_and(|name| name.starts_with(b"libcuda.so")).then(|| CString::from(path));
        found.is_none() && loads != LOADS_WITHOUT_DRIVER.load(Relaxed)
    });
    if let Some(path) = found {
        // SAFETY: this runs no code of the library's. It waits until its loading has ended, and keeps it for good.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        // Not inside `get_or_init`: a thread that holds the loader's lock may be waiting there.
        let driver = (!library.is_null()).then(|| Driver::bind(library))?;
        return Some(DRIVER.get_or_init(|| driver));
    }
    if COUNTER.get().is_none()
        && COUNTER.set(find_counter()).is_ok()
        && let Some(&Some(counter)) = COUNTER.get()
    {
        LOADS.store(std::ptr::from_ref(counter).cast_mut(), Relaxed);
    }
    LOADS_WITHOUT_DRIVER.store(loads, Relaxed);
    None
}

/// glibc keeps the count in `_rtld_global`, just after the mutex that it holds while it lists the libraries.
fn find_counter() -> Option<&'static AtomicU64> {
    const RTLD_DL_SYMENT: c_int = 1;
    /// The rest of that mutex and at most two others lie between its owner and the count.
    const MOST_WORDS_BETWEEN: usize = 20;
    // SAFETY: the symbol is a structure of aligned words that lives as long as the process, and is only read.
    let words = unsafe {
        let start = libc::dlsym(libc::RTLD_DEFAULT, c"_rtld_global".as_ptr());
        let (mut info, mut symbol) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::dladdr1(start, &raw mut info, &raw mut symbol, RTLD_DL_SYMENT);
        let size = symbol.cast::<libc::Elf64_Sym>().as_ref()?.st_size as usize;
        std::slice::from_raw_parts(start.cast::<AtomicU64>(), size / size_of::<u64>())
    };
    // A mutex has its owner and its number of users side by side.
    // SAFETY: this system call only returns a number.
    let held_by_us = unsafe { libc::syscall(libc::SYS_gettid) } as u64 | 1 << 32;
    let mut counter = None;
    for_each_library(|library| {
        let after_owner = words.iter().skip_while(|word| word.load(Relaxed) != held_by_us);
        counter = after_owner.take(MOST_WORDS_BETWEEN).find(|word| word.load(Relaxed) == library.dlpi_adds);
        false
    });
    counter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_loading_of_a_library_causes_another_look() {
        for name in [c"libBrokenLocale.so.1", c"libanl.so.1", c"libBrokenLocale.so.1"] {
            assert!(driver().is_none());
            assert!(!is_possible(), "the loader's count was not found");
            // SAFETY: these parts of glibc do nothing when they are loaded.
            assert_eq!(unsafe { libc::dlclose(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY)) }, 0);
            assert!(is_possible());
        }
    }
}
