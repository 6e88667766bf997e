//! The Fortran modules. A `.mod` file fits only some versions of gfortran, so each compiler makes its own on first use.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use crate::failure::{Context, Failure, Result};

/// Set for the compiler, which may be a script that calls this wrapper again.
const BUSY: &str = "VOLLEY_MAKING_MODULES";

/// The folder of the modules for this compiler. There is none unless it is gfortran.
pub fn folder(prefix: &Path, compiler: &[OsString]) -> Result<Option<PathBuf>> {
    let command = || {
        let mut command = Command::new(&compiler[0]);
        command.args(&compiler[1..]).env(BUSY, "1").env("LC_ALL", "C").stdin(Stdio::null());
        command
    };
    if env::var_os(BUSY).is_some() {
        return Ok(None);
    }
    let version = command().arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    if !version.starts_with(b"GNU Fortran") {
        return Ok(None);
    }
    let source = prefix.join("include/mpi.f90");
    let mut hasher = DefaultHasher::new();
    (version, fs::read(&source).context(format_args!("cannot read {}", source.display()))?).hash(&mut hasher);
    let name = format!("gfortran-{:016x}", hasher.finish());

    let user_cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let user_cache = user_cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let caches = [Some(prefix.join("lib")), user_cache].into_iter().flatten();
    let folders: Vec<_> = caches.map(|cache| cache.join("volley").join(&name)).collect();
    if let Some(ready) = folders.iter().find(|folder| folder.is_dir()) {
        return Ok(Some(ready.clone()));
    }
    let Some((folder, _lock)) = folders.iter().find_map(|folder| Some((folder, lock(folder).ok()?))) else {
        let places: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        return Err(Failure::new(format!(
            "cannot write the Fortran modules to {}; set XDG_CACHE_HOME to a writable folder",
            places.join(" or ")
        )));
    };
    if !folder.is_dir() {
        make(folder, command().args(["-fsyntax-only", "-w"]).arg(&source))?;
    }
    Ok(Some(folder.clone()))
}

/// Makes the other compilers of a parallel build wait.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder.parent().expect("a folder inside a cache"))?;
    let file = File::create(folder.with_extension("lock"))?;
    // Some shared file systems have no locks. There each compiler does the work, and the first to finish wins.
    _ = file.lock();
    Ok(file)
}

/// The folder appears in one step, so it is complete whenever it exists.
fn make(folder: &Path, compiler: &mut Command) -> Result<()> {
    let doing = format!("cannot make the Fortran modules in {}", folder.display());
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
    let draft = folder.with_extension(format!("{host}.{}", std::process::id()));
    fs::create_dir_all(&draft).context(&doing)?;
    let made = compiler.arg("-J").arg(&draft).output().and_then(|output| match output.status.success() {
        true => fs::rename(&draft, folder),
        false => Err(io::Error::other(format!("the compiler failed:\n{}", String::from_utf8_lossy(&output.stderr)))),
    });
    _ = fs::remove_dir_all(&draft);
    if folder.is_dir() { Ok(()) } else { made.context(&doing) }
}
