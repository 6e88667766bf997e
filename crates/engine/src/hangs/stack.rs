//! A thread's own stack, as files and addresses. The launcher looks those up, so a rank needs no reader of DWARF.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use volley_bootstrap::inquiry::Stack;

const MOST_FRAMES: usize = 48;

type Visitor = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

// The unwinder that panics use.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visitor, data: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

struct Search {
    addresses: Vec<u64>,
    /// For each address, as in [`Stack::frames`].
    found: Vec<Option<(usize, u64)>>,
    files: Vec<PathBuf>,
}

pub(super) fn capture() -> Stack {
    let mut addresses: Vec<u64> = Vec::with_capacity(MOST_FRAMES);
    // SAFETY: the visitor gets the vector that it expects, which outlives the call.
    unsafe { _Unwind_Backtrace(visit_frame, (&raw mut addresses).cast()) };
    let mut search = Search { found: vec![None; addresses.len()], addresses, files: Vec::new() };
    volley_bootstrap::for_each_library(|file| {
        search.look_in(file);
        true
    });
    let whole = |file: PathBuf| match file.as_os_str().is_empty() {
        true => std::env::current_exe().unwrap_or(file),
        false => std::path::absolute(&file).unwrap_or(file),
    };
    Stack {
        files: search.files.into_iter().map(|file| whole(file).into()).collect(),
        frames: search.found.into_iter().flatten().collect(),
    }
}

unsafe extern "C" fn visit_frame(frame: *mut c_void, addresses: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes a frame of its own, and the vector of `capture`.
    let (after_call, addresses) = unsafe { (_Unwind_GetIP(frame), &mut *addresses.cast::<Vec<u64>>()) };
    addresses.push(after_call.wrapping_sub(1) as u64);
    // Anything but 0 ends the walk.
    c_int::from(addresses.len() == MOST_FRAMES)
}

impl Search {
    fn look_in(&mut self, file: &libc::dl_phdr_info) {
        // SAFETY: the loader describes a file with a C string and an array of segments.
        let (name, segments) = unsafe {
            (CStr::from_ptr(file.dlpi_name), std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()))
        };
        let index = self.files.len();
        for (address, found) in self.addresses.iter().zip(&mut self.found) {
            let address = address.wrapping_sub(file.dlpi_addr);
            let holds =
                |it: &libc::Elf64_Phdr| it.p_type == libc::PT_LOAD && address.wrapping_sub(it.p_vaddr) < it.p_memsz;
            if segments.iter().any(holds) {
                *found = Some((index, address));
                self.files.resize(index + 1, OsStr::from_bytes(name.to_bytes()).into());
            }
        }
    }
}
