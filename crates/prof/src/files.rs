//! The names of `.prof` files, and whether they can be written.

use std::fs::{self, File};
use std::io::ErrorKind;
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

/// Tries whether a rank that runs in `folder` could write its file, and leaves all as it was.
pub fn check_writable(folder: &Path, prefix: &str, rank: u32) -> Result<(), String> {
    let name = file_name(prefix, rank);
    let path = folder.join(&name);
    let tried = match File::create_new(&path) {
        Ok(_) => fs::remove_file(&path),
        // To open a pipe and close it again would end its reader.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && !path.is_file() && !path.is_dir() => Ok(()),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => File::options().append(true).open(&path).map(drop),
        Err(error) => Err(error),
    };
    tried.map_err(|error| {
        format!("cannot write '{name}': {error}; create its folder, or change pml_monitoring_filename")
    })
}
