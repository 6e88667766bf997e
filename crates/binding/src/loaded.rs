//! The one public library of the process.
//!
//! Two MPI libraries define the same names, so the loader would hand one library's handles to the other.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::abi::Abi;
use crate::{Kind, consts, runtime};

static ABI: OnceLock<&'static dyn Abi> = OnceLock::new();

/// Fixes the process's ABI, or ends the job if it holds another MPI. Each public library calls this as it is loaded.
pub fn load(abi: &'static dyn Abi) {
    ABI.get_or_init(|| abi);
    let libraries = mpi_libraries();
    let Some([first, second]) = libraries.array_windows().find(|[first, second]| !are_one_mpi(first, second)) else {
        return;
    };
    let message = format!(
        "the program has loaded two MPI libraries\n  cause: both {} and {} are loaded, and neither knows the other's \
         handles.\n  cure:  build the program and all its libraries for one MPI; `ldd` shows which of them needs which.",
        first.display(),
        second.display()
    );
    runtime::abort(consts::ERR_OTHER, &message)
}

pub(crate) fn mpi_version() -> (i32, i32) {
    ABI.get().map_or((consts::VERSION, consts::SUBVERSION), |abi| abi.mpi_version())
}

pub(crate) fn extra_error_class(code: i32) -> Option<&'static str> {
    ABI.get()?.extra_error_class(code)
}

/// A constant that the program reads from memory of ours, as the process's ABI numbers it.
pub(crate) fn export_code(kind: Kind, code: i32) -> i32 {
    ABI.get().map_or(code, |abi| abi.export_code(kind, code))
}

/// `MPI_ERR_ARG`, for the extensions that have no error handler.
pub fn argument_error() -> i32 {
    export_code(Kind::Error, consts::ERR_ARG)
}

/// The major version in the name of an MPI's C library, which tells the ABIs apart. It is empty for a linker's name.
fn abi_number(path: &Path) -> Option<&str> {
    let (stem, version) = path.file_name()?.to_str()?.split_once(".so")?;
    ["libmpi", "libmpich", "libmpi_abi"].contains(&stem).then(|| version.split('.').nth(1).unwrap_or_default())
}

/// A package without symbolic links has a copy of the library for each of its names.
fn are_one_mpi(first: &Path, second: &Path) -> bool {
    let folder = |path: &Path| Some(path.canonicalize().ok()?.parent()?.to_owned());
    let numbers = [abi_number(first), abi_number(second)];
    folder(first) == folder(second) && (numbers[0] == numbers[1] || numbers.contains(&Some("")))
}

fn mpi_libraries() -> Vec<PathBuf> {
    let mut found = Vec::new();
    volley_bootstrap::for_each_library(|library| {
        // SAFETY: the loader's name for it is a C string.
        let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(library.dlpi_name) }.to_bytes()));
        found.extend(abi_number(path).map(|_| path.to_owned()));
        true
    });
    found
}
