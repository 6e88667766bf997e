//! Text that people write: configuration files, and names that may be misspelt.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a configuration file of up to 16 MiB, whatever its line ends and byte-order mark.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, 16)
}

pub fn read_up_to(path: &Path, mebibytes: u64) -> io::Result<String> {
    let (file, limit, mut bytes) = (File::open(path)?, mebibytes << 20, Vec::new());
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {mebibytes} MiB")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The lines that say something, trimmed and numbered from 1. A `#` that starts a word starts a comment.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(|line| without_comment(line).trim())).filter(|(_, line)| !line.is_empty())
}

fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let mut starts_word = true;
    for (at, character) in line.char_indices() {
        match character {
            '#' if starts_word && quote.is_none() => return &line[..at],
            '"' | '\'' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
        starts_word = character.is_whitespace();
    }
    line
}

/// The candidate that the fewest edits turn `word` into, and how many that takes.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    candidates.into_iter().map(|name| (name, strsim::osa_distance(word, name))).min_by_key(|&(_, edits)| edits)
}
