//! One program of a job: its file, its folder and its environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use volley_bootstrap::SpawnCommand;
use volley_params::{Origin, REGISTRY, Resolved};

use super::Options;
use crate::failure::{Context, Failure, Result};
use crate::locate;

pub type Environment = BTreeMap<OsString, OsString>;

/// A program as it was asked for, which each host finds for itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// The name as it was typed, and the arguments.
    pub command: Vec<OsString>,
    /// The working folder of whoever asked.
    here: OsString,
    folder: Option<OsString>,
    search_path: Option<OsString>,
    /// If given, only these variables are inherited.
    inherit_only: Option<Vec<String>>,
    /// The variables that are set on top of those.
    variables: Environment,
    /// The start of the names of the `.prof` files that its ranks will write.
    prof_prefix: Option<String>,
}

/// A program as this host will start it.
pub struct Located {
    pub path: PathBuf,
    /// `None` is this process's own.
    pub folder: Option<PathBuf>,
    /// All that its ranks have in common.
    pub environment: Environment,
}

/// The ways into the job of an outer launcher, which are not for these ranks.
const OUTER_LAUNCHER: [&str; 3] = ["PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"];

/// A folder that has been removed can still be run in.
pub fn working_folder() -> PathBuf {
    std::env::current_dir().unwrap_or(".".into())
}

impl Program {
    pub fn new(options: &Options, index: usize, resolved: &Resolved) -> Result<Self> {
        let own = &options.programs[index];
        if own.command.is_empty() {
            return Err(Failure::usage("no program was named; write mpirun -n 4 ./program, or see mpirun --help"));
        }
        let inherit_only = own.environment.inherit_only.clone().or(options.environment.inherit_only.clone());
        Ok(Self {
            command: own.command.clone(),
            here: working_folder().into(),
            folder: own.folder.clone().map(Into::into),
            search_path: own.search_path.clone(),
            variables: variables(options, index, resolved, inherit_only.is_some()),
            inherit_only,
            prof_prefix: resolved.settings.prof_prefix().map(Into::into),
        })
    }

    /// A program that a rank of this one spawns from the folder `here`. It gets the same environment.
    pub fn spawned(&self, command: SpawnCommand, here: &OsStr) -> Result<Self> {
        if command.argv.is_empty() {
            return Err(Failure::new("no program was named"));
        }
        let search_path = command.path.or(self.search_path.clone());
        // Its files get other names, and it tries those itself.
        let parent = Self { prof_prefix: None, ..self.clone() };
        Ok(Self { command: command.argv, here: here.into(), folder: command.wdir, search_path, ..parent })
    }

    /// Refuses a rank whose counts would have nowhere to go.
    pub fn check_output(&self, located: &Located, rank: u32) -> Result<()> {
        let folder = located.folder.as_deref().unwrap_or(Path::new(""));
        let checked = self.prof_prefix.iter().try_for_each(|prefix| volley_prof::check_writable(folder, prefix, rank));
        checked.map_err(Failure::new)
    }

    pub fn locate(&self, inherited: &Environment) -> Result<Located> {
        let own_folder = working_folder();
        // A host that lacks the folder uses the one that it logged in to.
        let here = Some(Path::new(&self.here)).filter(|here| here.is_dir()).unwrap_or(&own_folder);
        let folder =
            self.folder.as_ref().map(|folder| enterable(&Path::new(&self.here).join(folder), folder)).transpose()?;
        let start = folder.as_deref().unwrap_or(here);

        let is_inherited = |name: &OsString| {
            self.inherit_only.as_ref().is_none_or(|names| names.iter().any(|kept| name == &**kept))
                && OUTER_LAUNCHER.iter().all(|outer| name != outer)
        };
        let mut environment = inherited.clone();
        environment.retain(|name, _| is_inherited(name));
        // Python holds output back from a pipe, and would lose it when the job fails.
        environment.entry("PYTHONUNBUFFERED".into()).or_insert("1".into());
        environment.extend(self.variables.clone());

        let (name, arguments) = self.command.split_first().expect("a program has a name");
        let path_variable = environment.get(OsStr::new("PATH")).cloned().unwrap_or_else(locate::search_path);
        let search_path: Vec<_> = self.search_path.iter().cloned().chain([path_variable]).collect();
        let path = locate::program(name, &search_path.join(":".as_ref()), &[start, here])?;

        let mut set = |name: &str, value: &OsStr| environment.insert(name.into(), value.into());
        set("OMPI_COMMAND", path.file_name().unwrap_or_default());
        set("OMPI_MCA_initial_wdir", start.as_ref());
        // The kernel refuses a variable of more than 128 KiB, though it takes as many arguments.
        let arguments = arguments.join(" ".as_ref());
        set("OMPI_ARGV", if arguments.len() < 64 << 10 { &arguments } else { "".as_ref() });
        let folder = (start != own_folder).then(|| start.to_owned());
        if folder.is_some() || here != self.here {
            set("PWD", start.as_ref());
        }
        Ok(Located { path, folder, environment })
    }
}

fn enterable(folder: &Path, typed: &OsStr) -> Result<PathBuf> {
    let checked = folder.join(".").metadata().and_then(|_| folder.canonicalize());
    checked.context(format_args!("cannot start in the folder '{}' that wdir names", typed.display()))
}

fn variables(options: &Options, index: usize, resolved: &Resolved, inherits_little: bool) -> Environment {
    let mut environment = Environment::new();
    for entry in resolved.settings.env_list.split_terminator(';') {
        let pair = entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
        environment.extend(pair.or_else(|| Some((entry.into(), std::env::var_os(entry)?))));
    }
    environment.extend(options.variables(index).cloned());
    environment
        .extend(options.parameters.iter().map(|(name, value)| (format!("OMPI_MCA_{name}").into(), value.into())));
    // A rank cannot see the command line, so each value that won is passed in the strongest form that it can see.
    for (setting, origin) in REGISTRY.iter().zip(&resolved.origins) {
        if origin.as_ref().is_some_and(|origin| inherits_little || !matches!(origin, Origin::Variable(_))) {
            environment.insert(setting.variable().into(), (setting.get)(&resolved.settings).into());
        }
    }
    environment
}
