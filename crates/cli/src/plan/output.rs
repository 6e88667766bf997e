//! Where the ranks' output is to go, and how its lines are labelled.

use std::path::PathBuf;

use super::Parsed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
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
                ("tag", true) => self.label = "[%j,%r]<%s>: ".into(),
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

    /// The files that a stream goes to, where `None` is `mpirun`'s own channel.
    pub fn destinations(&self, origin: &Origin) -> Vec<Option<PathBuf>> {
        let Origin { rank, channel, .. } = *origin;
        let job = || match origin.job {
            1 => format!("mpirun-{}", std::process::id()),
            spawned => format!("mpirun-{}-{spawned}", std::process::id()),
        };
        let file = match &self.files {
            Files::None => None,
            Files::Prefix(prefix) => {
                Some(format!("{}.{}.{rank}.{}", prefix.display(), job(), &channel.name()[3..]).into())
            }
            Files::Folder(folder) => Some(folder.join(format!("{}/rank.{rank}/{}", job(), channel.name()))),
        };
        let redirection = self.redirections[channel as usize].as_ref().map(|pattern| origin.expand(pattern).into());
        let usual = (file.is_none() || !self.only_files).then_some(redirection);
        usual.into_iter().chain(file.map(Some)).collect()
    }
}

/// Where a stream of output comes from.
pub struct Origin<'a> {
    /// 1 for the job on the command line, and higher for those that are spawned.
    pub job: u32,
    pub rank: u32,
    pub host: &'a str,
    pub node: u32,
    pub channel: Channel,
}

impl Origin<'_> {
    /// Fills in `%j` (job), `%r` (rank), `%h` (host) and `%s` (channel), and Hydra's `%g` and `%p` (job and host from 0).
    pub fn expand(&self, pattern: &str) -> String {
        let numbers = [("%j", self.job), ("%r", self.rank), ("%g", self.job - 1), ("%p", self.node)];
        let fill = |part: &str| {
            let part = part.replace("%s", self.channel.name()).replace("%h", self.host);
            numbers.iter().fold(part, |part, (name, number)| part.replace(name, &number.to_string()))
        };
        pattern.split("%%").map(fill).collect::<Vec<_>>().join("%")
    }
}
