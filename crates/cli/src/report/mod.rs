//! `mpirun --report`: who talked to whom and who waited for whom, as one page or as JSON.
//!
//! Each rank's [`Account`] is folded into a [`Digest`] as it arrives, so memory grows with the ranks and not with
//! their square. When the job is over the digest becomes a [`document`], which the page's script draws.

mod blame;
mod digest;
mod document;
mod findings;
mod matrix;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

pub use digest::Digest;
use document::Document;
use serde::{Deserialize, Serialize};
use volley_figures::Figures;

use crate::failure::{Context, Failure, Result};

/// What a host knows of a rank that has gone.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub rank: u32,
    /// Whether the host has more ranks than CPUs.
    pub is_crowded: bool,
    pub figures: Figures,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}

/// Refuses a path that cannot be written, and leaves the file as it is.
pub fn check_path(path: &Path) -> Result<()> {
    volley_prof::try_writing(path)
        .map_err(|error| format!("{error}; give --report a file in a folder that you can write"))
        .context(cannot_write(path))
}

/// Writes every file that can be written.
pub fn write(digest: &Digest, failure: Option<&Failure>, paths: &[PathBuf]) -> Result<()> {
    let write = |path: &PathBuf| {
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let text = if is_json { json(digest, failure) } else { page(digest, failure) };
        fs::write(path, text).context(cannot_write(path))
    };
    paths.iter().map(write).fold(Ok(()), Result::and)
}

fn json(digest: &Digest, failure: Option<&Failure>) -> String {
    Document::new(digest, failure, document::IN_FULL).to_json() + "\n"
}

fn page(digest: &Digest, failure: Option<&Failure>) -> String {
    // Without a `<`, no name can end the element that holds the data.
    let data = Document::new(digest, failure, document::FOR_A_PAGE).to_json().replace('<', "\\u003c");
    include_str!("page.html")
        .replacen("/*STYLE*/", include_str!("page.css"), 1)
        .replacen("/*SCRIPT*/", include_str!("page.js"), 1)
        .replacen("/*DATA*/", &data, 1)
}
