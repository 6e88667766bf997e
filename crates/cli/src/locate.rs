//! Finds the installation and other programs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::failure::{Context, Failure, NO_PROGRAM, Result};

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find Volley's installation through /proc/self/exe")
}

/// The folder that holds `bin`, `include` and `lib`, wherever it has been moved.
pub fn prefix() -> Result<PathBuf> {
    Ok(this_program()?.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned())
}

/// Finds a program: a bare name in the folders of `search_path` first, and any name from each of `bases`.
pub fn program(name: &OsStr, search_path: &OsStr, bases: &[&Path]) -> Result<PathBuf> {
    let is_bare = !name.as_bytes().contains(&b'/');
    let searched = std::env::split_paths(search_path).filter(|_| is_bare);
    let searched = searched.map(|folder| bases.first().map_or(folder.clone(), |base| base.join(&folder)));
    let mut obstacle = None;
    for path in searched.chain(bases.iter().map(PathBuf::from)).map(|folder| folder.join(name)) {
        let Ok(metadata) = path.metadata() else { continue };
        if metadata.is_dir() {
            obstacle.get_or_insert("it is a folder; name the program in it");
        } else if rustix::fs::access(&path, Access::EXEC_OK).is_err() {
            obstacle.get_or_insert("it is not executable; use chmod +x, or put its interpreter before it");
        } else {
            return Ok(path);
        }
    }
    let missing = match is_bare {
        true => "there is no such program in PATH or the working folder; check the name, or give its path",
        false => "there is no such file; check the path, and that the program has been built",
    };
    Err(Failure::with_status(NO_PROGRAM, format!("cannot run '{}': {}", name.display(), obstacle.unwrap_or(missing))))
}

/// The value of `PATH`, or what the C library searches without one.
pub fn search_path() -> std::ffi::OsString {
    std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into())
}
