//! The names of `.prof` files, and whether they can be written.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

pub fn file_name(prefix: &str, rank: u32) -> String {
    format!("{prefix}.{rank}.prof")
}

/// The prefix and the rank in a file's name. A file that joins several ranks has no rank.
pub fn split_file_name(name: &str) -> (&str, Option<u32>) {
    let Some(stem) = name.strip_suffix(".prof") else { return (name, None) };
    let of_rank = stem.rsplit_once('.').and_then(|(prefix, rank)| Some((prefix, Some(rank.parse().ok()?))));
    of_rank.unwrap_or((stem, None))
}

/// Tries whether a file for results could be written, and leaves all as it was.
pub fn try_writing(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        // A link to a file that is not there yet.
        Err(_) if !path.exists() => File::create(path).and_then(|_| fs::remove_file(path.canonicalize()?)),
        Err(_) if path.is_file() || path.is_dir() => File::options().append(true).open(path).map(drop),
        // To open a pipe would wait for its reader, and to close it would tell that reader that all is over.
        Err(_) => Ok(()),
    }
}

/// Tries whether a rank that runs in `folder` could write its file.
pub fn check_writable(folder: &Path, prefix: &str, rank: u32) -> Result<(), String> {
    let name = file_name(prefix, rank);
    try_writing(&folder.join(&name)).map_err(|error| {
        format!("cannot write '{name}': {error}; create its folder, or change pml_monitoring_filename")
    })
}
