//! Versions, the host's name and the clock. None of these needs `MPI_Init`.

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use crate::prelude::*;

pub fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result {
    let (major, minor) = crate::loaded::mpi_version();
    version.set(major)?;
    subversion.set(minor)
}

pub fn get_library_version(version: Text, resultlen: Out<usize>) -> Result {
    resultlen.set(version.set(concat!("Volley ", env!("CARGO_PKG_VERSION")))?)
}

pub fn abi_get_version(form: Form, abi_major: Out<i32>, abi_minor: Out<i32>) -> Result {
    let (major, minor) = form.abi().version().unwrap_or((-1, -1));
    abi_major.set(major)?;
    abi_minor.set(minor)
}

pub fn abi_get_info(info: Out<Handle>) -> Result {
    let sizes = Info::default();
    for key in ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"] {
        sizes.set(key, size_of::<Word>().to_string());
    }
    info.create(sizes)
}

pub fn get_processor_name(name: Text, resultlen: Out<usize>) -> Result {
    resultlen.set(name.set(runtime::host())?)
}

pub fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

pub fn wtick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// The standard gives this no meaning; it exists for profilers to override.
pub fn pcontrol() -> Result {
    Ok(())
}
