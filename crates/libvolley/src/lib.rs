//! `libvolley.so`, the private library that holds the engine, the binding and every face.
//!
//! It exports one table of entry points for each ABI. The public libraries jump through those tables.

use std::ffi::{CStr, c_char};

use volley_abi_mpich::Mpich;
use volley_abi_openmpi::OpenMpi;
use volley_abi_standard::Standard;
use volley_binding::{EntryTable, Handle, Sentinel, Word};
use volley_params::Sources;
// It exports the functions that `liboshmem.so` calls.
use volley_shmem as _;

#[unsafe(export_name = "volley_standard_entries")]
static STANDARD: EntryTable = EntryTable::of::<Standard>();

#[unsafe(export_name = "volley_mpich_entries")]
static MPICH: EntryTable = EntryTable::of::<Mpich>();

#[unsafe(export_name = "volley_openmpi_entries")]
static OPEN_MPI: EntryTable = EntryTable::of::<OpenMpi>();

#[unsafe(no_mangle)]
extern "C" fn volley_standard_load() {
    volley_binding::load(&Standard);
}

#[unsafe(no_mangle)]
extern "C" fn volley_mpich_load() {
    volley_binding::load(&Mpich);
}

#[unsafe(no_mangle)]
extern "C" fn volley_openmpi_load() {
    volley_binding::load(&OpenMpi);
}

#[unsafe(no_mangle)]
extern "C" fn volley_openmpi_define(object: Word, handle: u32) {
    volley_abi_openmpi::define(object, Handle::from_bits(handle));
}

#[unsafe(no_mangle)]
extern "C" fn volley_supports_cuda() -> std::ffi::c_int {
    volley_binding::supports_cuda().into()
}

#[unsafe(no_mangle)]
extern "C" fn volley_argument_error() -> std::ffi::c_int {
    volley_binding::argument_error()
}

/// Exports what each Fortran library calls as it is loaded.
macro_rules! fortran {
    ($($name:ident: $abi:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(table: *mut *const (), sentinels: *const Sentinel, count: usize) {
            // SAFETY: the library passes its own table and list, and is linked so that it is never unloaded.
            unsafe { volley_binding::open_fortran::<$abi>(table, sentinels, count) }
        }
    )*};
}

fortran!(volley_standard_fortran: Standard, volley_mpich_fortran: Mpich, volley_openmpi_fortran: OpenMpi);

/// For `volley info`. `settings` has a line `name=value` for each; the result is from `malloc`.
#[unsafe(no_mangle)]
unsafe extern "C" fn volley_survey(settings: *const c_char) -> *mut c_char {
    // SAFETY: the caller passes a C string.
    let settings = unsafe { CStr::from_ptr(settings) }.to_string_lossy();
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let command_line = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    let resolved = Sources { command_line, ..Sources::default() }.resolve();
    let text = resolved.map_or_else(|error| format!("{error}\n"), |it| volley_engine::survey(&it.settings));
    // SAFETY: it reads no more than the text's bytes.
    unsafe { libc::strndup(text.as_ptr().cast(), text.len()) }
}
