//! Installs the Fortran side, for which a C compiler is enough.

use std::path::Path;

use anyhow::Result;

use crate::install::{Built, link, put, shared_library};
use crate::read;

/// For each ABI: the macro that selects it, its C library, and the names of its Fortran library, the soname first.
const LIBRARIES: [(&str, &str, &[&str]); 3] = [
    ("STANDARD", "libmpi_abi.so.1", &["libmpifort_abi.so.1", "libmpifort_abi.so"]),
    ("MPICH", "libmpi.so.12", &["libmpifort.so.12", "libmpichfort.so.12"]),
    ("OPEN_MPI", "libmpi.so.40", &["libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"]),
];

pub fn install(built: &Built, prefix: &Path) -> Result<()> {
    for name in ["mpifort", "mpif90", "mpif77"] {
        link(&prefix.join("bin").join(name), "volley")?;
    }
    for name in ["mpif.h", "mpi.f90"] {
        put(&prefix.join("include").join(name), &read(&built.generated.join(name))?, 0o644)?;
    }
    let lib = prefix.join("lib");
    for (abi, c_library, names) in LIBRARIES {
        let sources = ["fortran_jumps.S", "fortran.c"].map(|name| built.generated.join(name));
        // The binding keeps the library's list of sentinels.
        let flags = [&format!("-D{abi}"), "-Wl,--no-as-needed,-z,nodelete"];
        shared_library(built, &lib, names, |cc| {
            cc.args(flags).args(sources).arg(lib.join(c_library)).arg(&built.library)
        })?;
    }
    Ok(())
}
