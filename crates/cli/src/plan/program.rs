//! One program of a job: its file, its folder and its environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use volley_params::{Origin, REGISTRY, Resolved};

use super::Options;
use crate::failure::{Context, Failure, Result};
use crate::locate;

pub struct Program {
    pub path: PathBuf,
    /// The name as it was typed, and the arguments.
    pub command: Vec<OsString>,
    /// `None` is `mpirun`'s own.
    pub folder: Option<PathBuf>,
    /// All that its ranks have in common.
    pub environment: BTreeMap<OsString, OsString>,
}

/// The ways into the job of an outer launcher, which are not for these ranks.
const OUTER_LAUNCHER: [&str; 3] = ["PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"];

impl Program {
    pub fn new(options: &Options, index: usize, resolved: &Resolved) -> Result<Self> {
        let own = &options.programs[index];
        let Some((name, arguments)) = own.command.split_first() else {
            return Err(Failure::usage("no program was named; write mpirun -n 4 ./program, or see mpirun --help"));
        };
        // A folder that has been removed can still be run in.
        let here = std::env::current_dir().unwrap_or(".".into());
        let folder = own.folder.as_deref().map(enterable).transpose()?;
        let start = folder.as_ref().unwrap_or(&here);

        let mut environment = environment(options, index, resolved);
        let path_variable = environment.get(OsStr::new("PATH")).cloned().unwrap_or_else(locate::search_path);
        let search_path: Vec<_> = own.search_path.iter().cloned().chain([path_variable]).collect();
        let path = locate::program(name, &search_path.join(":".as_ref()), &[start, &here])?;

        let mut set = |name: &str, value: &OsStr| environment.insert(name.into(), value.into());
        set("OMPI_COMMAND", path.file_name().unwrap_or_default());
        set("OMPI_MCA_initial_wdir", start.as_ref());
        // The kernel refuses a variable of more than 128 KiB, though it takes as many arguments.
        let arguments = arguments.join(" ".as_ref());
        set("OMPI_ARGV", if arguments.len() < 64 << 10 { &arguments } else { "".as_ref() });
        if let Some(folder) = &folder {
            set("PWD", folder.as_ref());
        }
        Ok(Self { path, command: own.command.clone(), folder, environment })
    }
}

fn enterable(folder: &Path) -> Result<PathBuf> {
    let checked = folder.join(".").metadata().and_then(|_| folder.canonicalize());
    checked.context(format_args!("cannot start in the folder '{}' that --wdir names", folder.display()))
}

fn environment(options: &Options, index: usize, resolved: &Resolved) -> BTreeMap<OsString, OsString> {
    let only = options.programs[index].environment.inherit_only.as_ref().or(options.environment.inherit_only.as_ref());
    let is_inherited = |name: &OsString| {
        only.is_none_or(|names| names.iter().any(|kept| name == &**kept))
            && OUTER_LAUNCHER.iter().all(|outer| name != outer)
    };
    let mut environment: BTreeMap<_, _> = std::env::vars_os().filter(|(name, _)| is_inherited(name)).collect();
    // Python holds output back from a pipe, and would lose it when the job fails.
    environment.entry("PYTHONUNBUFFERED".into()).or_insert("1".into());
    for entry in resolved.settings.env_list.split_terminator(';') {
        let pair = entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
        environment.extend(pair.or_else(|| Some((entry.into(), std::env::var_os(entry)?))));
    }
    environment.extend(options.variables(index).cloned());
    environment
        .extend(options.parameters.iter().map(|(name, value)| (format!("OMPI_MCA_{name}").into(), value.into())));
    // A rank cannot see the command line, so each value that won is passed in the strongest form that it can see.
    for (setting, origin) in REGISTRY.iter().zip(&resolved.origins) {
        if origin.as_ref().is_some_and(|origin| only.is_some() || !matches!(origin, Origin::Variable(_))) {
            environment.insert(setting.variable().into(), (setting.get)(&resolved.settings).into());
        }
    }
    environment
}
