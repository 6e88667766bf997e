//! Installs OpenSHMEM's headers and `liboshmem.so`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::install::{Built, put, shared_library};
use crate::{read, run};

pub fn install(built: &Built, prefix: &Path) -> Result<()> {
    for name in ["shmem.h", "shmemx.h", "pshmem.h"] {
        put(&prefix.join("include").join(name), &read(&built.openshmem.join(name))?, 0o644)?;
    }
    for name in ["shmem.h", "shmemx.h"] {
        // Where SGI's and Cray's programs look for them.
        put(&prefix.join("include/mpp").join(name), format!("#include \"../{name}\"\n").as_bytes(), 0o644)?;
    }

    // It takes seconds to compile, so it is kept until its source is generated again.
    let (source, object) = (built.openshmem.join("oshmem.c"), built.openshmem.join("oshmem.o"));
    let changed = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if changed(&object) <= changed(&source) {
        let new = object.with_added_extension(std::process::id().to_string());
        let mut cc = Command::new("cc");
        // Under C11 the generic names would hide the few routines that share them.
        cc.args(["-c", "-std=gnu99", "-fPIC", "-O1", "-fno-plt", "-fno-stack-protector", "-I"]).arg(&built.openshmem);
        run(cc.arg(&source).arg("-o").arg(&new))?;
        fs::rename(new, &object)?;
    }
    let names = ["liboshmem.so.1", "liboshmem.so"];
    shared_library(built, &prefix.join("lib"), &names, |cc| cc.arg("-Wl,-z,nodelete").args([&object, &built.library]))
}
