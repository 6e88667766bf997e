//! Debian's packages for tests, unpacked under `target` and not installed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{output, run, target};

/// A folder with the files of some packages, and of those that they need, which the machine lacks.
pub fn unpacked(name: &str, packages: &str) -> Result<PathBuf> {
    let folder = target().join(name);
    let (archives, files, stamp) = (folder.join("archives"), folder.join("files"), folder.join("packages"));
    if fs::read_to_string(&stamp).is_ok_and(|unpacked| unpacked == packages) {
        return Ok(files);
    }
    for folder in [archives.join("partial"), files.join("etc"), files.join("usr")] {
        fs::create_dir_all(folder)?;
    }
    output(Command::new("apt-get").args(["update", "-qq"]))?;
    output(
        Command::new("apt-get")
            .args(["install", "-qq", "--download-only", "--no-install-recommends", "-o", "APT::Sandbox::User=root"])
            .arg(format!("-oDir::Cache::archives={}", archives.display()))
            .args(packages.split(' ')),
    )?;
    for archive in fs::read_dir(&archives)? {
        let archive = archive?.path();
        if archive.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&files))?;
        }
    }
    // Debian links /lib to /usr/lib.
    if files.join("lib").exists() {
        run(Command::new("cp").args(["-a", "lib", "usr"]).current_dir(&files))?;
    }
    fs::remove_dir_all(archives)?;
    fs::write(stamp, packages)?;
    Ok(files)
}
