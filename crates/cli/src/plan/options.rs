//! `mpirun`'s command line, in Open MPI's and Hydra's spellings.
//!
//! It is read from a table of its own, because no general parser takes its grammar: long options with one dash,
//! options with two values, and options again after each `:`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use volley_params::{Sources, text};

use super::hostfile::{BareName, Mention};
use super::output::OutputOptions;
use super::policy::Policy;
use super::spellings::{self, SPELLINGS};
use crate::failure::{Context, Failure, Result};
use crate::locate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    Help,
    Version,
}

/// Changes to the environment that the ranks inherit.
#[derive(Debug, Default, PartialEq)]
pub struct EnvironmentOptions {
    pub set: Vec<(OsString, OsString)>,
    /// If given, only these variables are inherited.
    pub inherit_only: Option<Vec<String>>,
}

/// What lies between two colons.
#[derive(Debug, Default, PartialEq)]
pub struct ProgramOptions {
    pub ranks: Option<u32>,
    pub hosts: Vec<Mention>,
    pub folder: Option<PathBuf>,
    pub search_path: Option<OsString>,
    pub environment: EnvironmentOptions,
    pub command: Vec<OsString>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub query: Option<Query>,
    /// Never empty. While parsing, options go to the last.
    pub programs: Vec<ProgramOptions>,
    pub program_file: Option<PathBuf>,
    pub environment: EnvironmentOptions,
    pub parameters: Vec<(String, String)>,
    pub tune_files: Vec<PathBuf>,
    pub hostfile: Option<(PathBuf, BareName)>,
    /// Hydra's `-ppn`, which unlike Open MPI's `-N` is no upper limit.
    pub slots_per_host: Option<u32>,
    /// Where Volley is installed on the other hosts.
    pub remote_prefix: Option<PathBuf>,
    pub universe_size: Option<u32>,
    pub policy: Policy,
    pub report_bindings: bool,
    pub reports: Vec<PathBuf>,
    pub output: OutputOptions,
    pub input: Input,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Input {
    #[default]
    FirstRank,
    Rank(u32),
    Nobody,
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let mut options = Self::default();
        options.add_programs(words)?;
        if let Some(path) = options.program_file.take() {
            options.read_program_file(&path)?;
        }
        Ok(options)
    }

    pub(super) fn program(&mut self) -> &mut ProgramOptions {
        self.programs.last_mut().expect("a program is added before its options are read")
    }

    fn add_programs(&mut self, words: &[OsString]) -> Result<()> {
        for mut words in words.split(|word| word == ":") {
            // Options with no program, such as those before `--app`, belong to the program that follows.
            if self.programs.last().is_none_or(|last| !last.command.is_empty() || last.ranks.is_some()) {
                self.programs.push(ProgramOptions::default());
            }
            while let Some(word) = words.split_off_first() {
                if word == "--" {
                    break;
                } else if word.as_bytes().starts_with(b"-") {
                    self.apply(word, &mut words)?;
                } else {
                    self.program().command.push(word.clone());
                    break;
                }
            }
            self.program().command.extend_from_slice(words);
        }
        Ok(())
    }

    /// Applies the option `word`, taking its values from `rest`.
    fn apply(&mut self, word: &OsStr, rest: &mut &[OsString]) -> Result<()> {
        let (typed, attached) = split_option(word);
        let name = typed.trim_start_matches('-');
        let Some(spelling) = SPELLINGS.iter().find(|spelling| spelling.names().any(|known| known == name)) else {
            let nearest = text::nearest(name, SPELLINGS.iter().flat_map(spellings::Spelling::names));
            let cure = match nearest.filter(|&(_, edits)| edits <= name.len().div_ceil(3) && name.len() > 1) {
                Some((nearest, _)) if nearest.len() <= 2 => format!("did you mean -{nearest}?"),
                Some((nearest, _)) => format!("did you mean --{nearest}?"),
                None => "`mpirun --help` lists the options".into(),
            };
            return Err(Failure::usage(format!("there is no option {typed}; {cure}")));
        };
        let mut values = Vec::from_iter(attached);
        // Hydra also takes `-env NAME=VALUE`.
        let is_pair =
            |values: &[&OsStr]| spelling.values == "NAME VALUE" && matches!(values, [one] if split_pair(one).is_some());
        while values.len() < spelling.arity() && !is_pair(&values) {
            let missing = || Failure::usage(format!("{typed} lacks a value; write {typed} {}", spelling.values));
            values.push(rest.split_off_first().ok_or_else(missing)?);
        }
        if is_pair(&values) {
            values = split_pair(values[0]).map_or(Vec::new(), |pair| <[_; 2]>::from(pair).into());
        }
        let applied = match values.len() > spelling.arity() {
            true => Err("this option takes no value".into()),
            false => (spelling.apply)(self, &values),
        };
        applied.map_err(|reason| Failure::usage(format!("{typed} {}: {reason}", values.join(" ".as_ref()).display())))
    }

    fn read_program_file(&mut self, path: &Path) -> Result<()> {
        let text = text::read(path).context(format_args!("cannot read {}", path.display()))?;
        for (number, line) in text::lines(&text) {
            let place = format!("{}, line {number}", path.display());
            let words = shlex::split(line).ok_or("a quote is not closed").context(&place)?;
            self.add_programs(&words.into_iter().map(OsString::from).collect::<Vec<_>>())
                .map_err(|failure| Failure::usage(format!("{place}: {}", failure.reason())))?;
            if self.program_file.is_some() {
                return Err(Failure::usage(format!("{place}: one file of programs cannot name another")));
            }
        }
        Ok(())
    }

    /// The variables that the command line sets for a program, weakest first.
    pub(super) fn variables(&self, program: usize) -> impl Iterator<Item = &(OsString, OsString)> {
        self.environment.set.iter().chain(&self.programs[program].environment.set)
    }

    /// Where a program's settings come from.
    pub fn sources(&self, program: usize) -> Sources {
        let mut sources = Sources::of_process(locate::prefix().ok());
        self.variables(program).for_each(|(name, value)| sources.set_variable(name, value));
        Sources { command_line: self.parameters.clone(), tune_files: self.tune_files.clone(), ..sources }
    }
}

/// Separates an option from a value that is attached to it, as in `--bind-to=core` and `-n4`.
fn split_option(word: &OsStr) -> (std::borrow::Cow<'_, str>, Option<&OsStr>) {
    let count = |name: &'static str| {
        let digits = word.as_bytes().strip_prefix(name.as_bytes())?;
        digits.first()?.is_ascii_digit().then_some((name.as_ref(), OsStr::from_bytes(digits)))
    };
    match split_pair(word).or_else(|| count("-np")).or_else(|| count("-n")) {
        Some((name, value)) => (name.to_string_lossy(), Some(value)),
        None => (word.to_string_lossy(), None),
    }
}

/// Splits `NAME=VALUE`.
pub(super) fn split_pair(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let (name, value) = word.as_bytes().split_at(word.as_bytes().iter().position(|&byte| byte == b'=')?);
    Some((OsStr::from_bytes(name), OsStr::from_bytes(&value[1..])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(line: &str) -> Result<Options> {
        Options::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn spellings_of_one_option_agree() {
        let families: [&[&str]; 5] = [
            &["-n 4 a", "-np 4 a", "--np 4 a", "--n=4 a", "-c 4 a", "-n4 a", "-np4 a", "-n 4 -- a"],
            &["--bind-to package a", "-bind-to socket a", "--bind-to=PACKAGE a"],
            &["-x A=b=c a", "-genv A b=c a", "-genv A=b=c a"],
            &["-H h:2,g a", "--host h:2 -host g a", "-hosts h:2,g a"],
            &["-N 1 a", "--pernode a", "--map-by ppr:1:node a", "-npernode 1 --oversubscribe a"],
        ];
        for family in families {
            family.iter().for_each(|line| assert_eq!(parse(line).unwrap(), parse(family[0]).unwrap(), "{line}"));
        }
    }

    #[test]
    fn no_two_options_share_a_name() {
        let mut seen = std::collections::HashSet::new();
        SPELLINGS.iter().flat_map(spellings::Spelling::names).for_each(|name| assert!(seen.insert(name), "{name}"));
    }

    #[test]
    fn the_manual_has_every_option() {
        let manual = include_str!("../../../../docs/running.md");
        let words: Vec<_> = manual.split(['`', ' ']).filter_map(|word| word.strip_prefix('-')).collect();
        let names = SPELLINGS.iter().flat_map(spellings::Spelling::names);
        let missing: Vec<_> =
            names.filter(|&name| words.iter().all(|word| word.trim_start_matches('-') != name)).collect();
        assert_eq!(missing, [""; 0]);
    }

    proptest! {
        #[test]
        fn a_programs_arguments_are_untouched(arguments in prop::collection::vec("-n|--help|--|[^:]{0,6}", 0..6)) {
            let command: Vec<OsString> = ["a".into()].into_iter().chain(arguments).map(OsString::from).collect();
            let words = [&["-n".into(), "2".into()], &command[..], &[":".into()], &command[..]].concat();
            let programs = Options::parse(&words).unwrap().programs;
            prop_assert_eq!(programs.iter().map(|program| &program.command).collect::<Vec<_>>(), [&command; 2]);
        }

        #[test]
        fn any_values_give_options_or_a_message(
            option in 0..SPELLINGS.len(),
            values in prop::collection::vec("(ppr|core|PE|user|pe-list|dir|[0-9]{1,11}|1e99|[-:=,+%é ]){0,6}", 0..3),
        ) {
            let name = format!("--{}", SPELLINGS[option].names().next().unwrap());
            let words: Vec<OsString> = [name].into_iter().chain(values).map(OsString::from).collect();
            if let Err(failure) = Options::parse(&words) {
                prop_assert!(failure.status != 0 && failure.message.starts_with("volley: "));
            }
        }
    }
}
