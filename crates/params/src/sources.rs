//! Where values come from, and which of them wins.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Alias, Error, REGISTRY, Settings, open_mpi, text};

/// Where a value was written.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    CommandLine,
    Variable(String),
    File(PathBuf, usize),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => write!(f, "--mca"),
            Self::Variable(name) => write!(f, "{name}"),
            Self::File(path, line) => write!(f, "{}, line {line}", path.display()),
        }
    }
}

/// One `name = value`, as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub name: String,
    pub value: String,
    pub origin: Origin,
}

/// The places to read settings from.
#[derive(Default)]
pub struct Sources {
    /// The installation, whose `etc` may hold parameter files.
    pub prefix: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// Files named by `--tune`. Unlike the others, they must exist.
    pub tune_files: Vec<PathBuf>,
    pub environment: Vec<(String, String)>,
    pub command_line: Vec<(String, String)>,
}

/// Settings, with the story of how they got their values.
pub struct Resolved {
    pub settings: Settings,
    /// For each entry of [`REGISTRY`], where its value was written, unless it is the default.
    pub origins: Vec<Option<Origin>>,
    /// Parameters of Open MPI that have no effect here.
    pub ignored: Vec<Assignment>,
}

/// The installation that this library was loaded from.
pub fn library_prefix() -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, which `dladdr` only writes to. The name that it gives is a C string
    // that lives as long as this code is loaded.
    let library = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(library_prefix as *const libc::c_void, &mut info);
        (!info.dli_fname.is_null()).then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())))
    };
    let folder = library.and_then(Path::parent).filter(|folder| folder.ends_with("lib"));
    folder.and_then(Path::parent).map(Path::to_owned)
}

/// Weakest first.
const VARIABLE_PREFIXES: [&str; 3] = ["PRTE_MCA_", "OMPI_MCA_", "VOLLEY_"];

impl Sources {
    /// This process's environment and home folder, and the installation at `prefix`.
    pub fn of_process(prefix: Option<PathBuf>) -> Self {
        let mut sources = Self { prefix, home: std::env::var_os("HOME").map(PathBuf::from), ..Self::default() };
        std::env::vars_os().for_each(|(name, value)| sources.set_variable(&name, &value));
        sources
    }

    /// Adds an environment variable, if it can hold a setting.
    pub fn set_variable(&mut self, name: &OsStr, value: &OsStr) {
        if VARIABLE_PREFIXES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes())) {
            self.environment.push((name.to_string_lossy().into(), value.to_string_lossy().into()));
        }
    }

    /// The same for a rank, whose installation is the one that this library was loaded from.
    pub fn of_library() -> Self {
        Self::of_process(library_prefix())
    }

    /// Every assignment, weakest first.
    fn assignments(&self) -> Result<Vec<Assignment>, Error> {
        let optional =
            |folder: &Option<PathBuf>, name| match folder.as_ref().map(|folder| read_file(&folder.join(name))) {
                Some(Err(Error::Unreadable { source, .. }))
                    if matches!(
                        source.kind(),
                        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                    ) =>
                {
                    Ok(Vec::new())
                }
                found => found.unwrap_or(Ok(Vec::new())),
            };
        let mut all = optional(&self.prefix, "etc/openmpi-mca-params.conf")?;
        all.extend(optional(&self.prefix, "etc/volley.conf")?);
        all.extend(optional(&self.home, ".openmpi/mca-params.conf")?);
        all.extend(optional(&self.home, ".config/volley.conf")?);
        for path in &self.tune_files {
            all.extend(read_file(path)?);
        }
        for prefix in VARIABLE_PREFIXES {
            all.extend(self.environment.iter().filter_map(|(variable, value)| {
                Some(Assignment::new(variable.strip_prefix(prefix)?, value, Origin::Variable(variable.clone())))
            }));
        }
        all.extend(self.command_line.iter().map(|(name, value)| Assignment::new(name, value, Origin::CommandLine)));
        all.extend(optional(&self.prefix, "etc/openmpi-mca-params-override.conf")?);
        Ok(all)
    }

    /// Gives each setting its strongest value. Values that lose are not checked, so a bad one can be overridden.
    pub fn resolve(&self) -> Result<Resolved, Error> {
        let mut resolved =
            Resolved { settings: Settings::default(), origins: vec![None; REGISTRY.len()], ignored: Vec::new() };
        for assignment in self.assignments()?.into_iter().rev() {
            match names().find(|&(name, ..)| name == assignment.name) {
                Some((_, index, _)) if resolved.origins[index].is_some() => {}
                Some((_, index, alias)) => {
                    assignment.apply(index, alias, &mut resolved.settings)?;
                    resolved.origins[index] = Some(assignment.origin);
                }
                None => {
                    assignment.check_spelling()?;
                    if !assignment.is_own_variable() && resolved.ignored.iter().all(|seen| seen.name != assignment.name)
                    {
                        resolved.ignored.push(assignment);
                    }
                }
            }
        }
        Ok(resolved)
    }
}

/// Every name of a setting, with the setting's place in the registry.
fn names() -> impl Iterator<Item = (&'static str, usize, Option<&'static Alias>)> {
    REGISTRY.iter().enumerate().flat_map(|(index, setting)| {
        let aliases = setting.aliases.iter().map(move |alias| (alias.name, index, Some(alias)));
        std::iter::once((setting.name, index, None)).chain(aliases)
    })
}

impl Assignment {
    fn new(name: &str, value: &str, origin: Origin) -> Self {
        Self { name: name.trim().to_ascii_lowercase(), value: value.trim().into(), origin }
    }

    fn is_own_variable(&self) -> bool {
        matches!(&self.origin, Origin::Variable(name) if name.starts_with("VOLLEY_"))
    }

    /// An empty value stands for the default.
    fn apply(&self, index: usize, alias: Option<&Alias>, settings: &mut Settings) -> Result<(), Error> {
        if self.value.is_empty() {
            return Ok(());
        }
        let value =
            alias.and_then(|alias| alias.translate).map_or(Ok(&*self.value), |translate| translate(&self.value));
        value.and_then(|value| (REGISTRY[index].set)(settings, value)).map_err(|reason| Error::BadValue {
            origin: self.origin.clone(),
            name: self.name.clone(),
            value: self.value.clone(),
            reason,
        })
    }

    /// Refuses an unknown name unless it can be meant for somebody else. Open MPI has thousands of parameters, and
    /// the environment is shared with other programs, so there only a near miss counts as a mistake.
    fn check_spelling(&self) -> Result<(), Error> {
        let Some((nearest, edits)) = text::nearest(&self.name, names().map(|(name, ..)| name)) else { return Ok(()) };
        let mistaken = if open_mpi::is_parameter(&self.name) {
            edits == 1 && self.name.contains('_')
        } else {
            !matches!(self.origin, Origin::Variable(_)) || edits <= (self.name.len() / 4).min(2)
        };
        if !mistaken {
            return Ok(());
        }
        let spell = |name: &str| match self.is_own_variable() {
            true => format!("VOLLEY_{}", name.to_ascii_uppercase()),
            false => name.to_owned(),
        };
        Err(Error::UnknownName { origin: self.origin.clone(), name: spell(&self.name), nearest: spell(nearest) })
    }
}

fn read_file(path: &Path) -> Result<Vec<Assignment>, Error> {
    let text = text::read(path).map_err(|source| Error::Unreadable { path: path.into(), source })?;
    let mut assignments = Vec::new();
    for (number, line) in text::lines(&text) {
        let origin = Origin::File(path.into(), number);
        let Some(pairs) = parse_line(line) else { return Err(Error::BadLine { origin, line: line.into() }) };
        assignments
            .extend(pairs.iter().map(|(name, value)| Assignment::new(name, unquote(value.trim()), origin.clone())));
    }
    Ok(assignments)
}

/// A line is `name = value`, or `--mca name value` any number of times, as in Open MPI's tune files.
fn parse_line(line: &str) -> Option<Vec<(&str, &str)>> {
    if !line.starts_with('-') {
        return line.split_once('=').filter(|(name, _)| name.split_whitespace().count() == 1).map(|pair| vec![pair]);
    }
    let words: Vec<_> = line.split_whitespace().collect();
    let pairs = words.chunks(3).map(|option| match *option {
        ["--mca" | "-mca", name, value] => Some((name, value)),
        _ => None,
    });
    pairs.collect()
}

fn unquote(value: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}
