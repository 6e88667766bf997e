//! Where the ranks' output is to go, and how its lines are labelled.

use std::path::PathBuf;

use super::Parsed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    pub fn name(self) -> &'static str {
        ["stdout", "stderr"][self as usize]
    }
}

/// Open MPI's files, one for each rank and channel.
#[derive(Debug, Default, PartialEq)]
pub enum Files {
    #[default]
    None,
    Prefix(PathBuf),
    Folder(PathBuf),
}

#[derive(Debug, Default, PartialEq)]
pub struct OutputOptions {
    /// A pattern that starts each line.
    pub label: String,
    pub timestamps: bool,
    /// Sends standard error where standard output goes.
    pub merge: bool,
    pub files: Files,
    only_files: bool,
    /// Hydra's files, a pattern for each channel. Ranks whose names come out the same share a file.
    pub redirections: [Option<String>; 2],
}

impl OutputOptions {
    /// Applies the value of `--output`.
    pub fn apply(&mut self, text: &str) -> Parsed<()> {
        for directive in text.split([',', ':']) {
            let (name, value) = directive.split_once('=').unwrap_or((directive, ""));
            match (&*name.to_ascii_lowercase(), value.is_empty()) {
                ("tag", true) => self.label = "[1,%r]<%s>: ".into(),
                ("rank", true) => self.label = "[%r]<%s>: ".into(),
                ("timestamp", true) => self.timestamps = true,
                ("merge" | "merge-stderr-to-stdout", true) => self.merge = true,
                ("file", false) => self.files = Files::Prefix(value.into()),
                ("dir" | "directory", false) => self.files = Files::Folder(value.into()),
                ("copy", true) => self.only_files = false,
                ("nocopy", true) => self.only_files = true,
                _ => return Err("give tag, rank, timestamp, merge, file=PREFIX or dir=FOLDER, joined by commas".into()),
            }
        }
        Ok(())
    }

    /// The files that a rank's channel goes to, where `None` is `mpirun`'s own channel.
    pub fn destinations(&self, job: &str, rank: u32, channel: Channel) -> Vec<Option<PathBuf>> {
        let file = match &self.files {
            Files::None => None,
            Files::Prefix(prefix) => Some(format!("{}.{job}.{rank}.{}", prefix.display(), &channel.name()[3..]).into()),
            Files::Folder(folder) => Some(folder.join(format!("{job}/rank.{rank}/{}", channel.name()))),
        };
        let redirection =
            self.redirections[channel as usize].as_ref().map(|pattern| expand(pattern, rank, channel).into());
        let usual = (file.is_none() || !self.only_files).then_some(redirection);
        usual.into_iter().chain(file.map(Some)).collect()
    }
}

/// Fills in `%r` (rank), `%h` (host) and `%s` (channel), and Hydra's `%g` and `%p` (its group and proxy, both 0).
pub fn expand(pattern: &str, rank: u32, channel: Channel) -> String {
    let fill = |part: &str| {
        let part =
            part.replace("%r", &rank.to_string()).replace("%s", channel.name()).replace("%g", "0").replace("%p", "0");
        if part.contains("%h") { part.replace("%h", &super::host_name()) } else { part }
    };
    pattern.split("%%").map(fill).collect::<Vec<_>>().join("%")
}
