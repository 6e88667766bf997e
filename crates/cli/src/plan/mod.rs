//! From `mpirun`'s command line to a plan of the job. Every mistake that can be found before a rank starts is found here.
//!
//! `mpirun` makes a [`Plan`], and maps its [`Job`] to hosts. Each host then works out its own [`Share`].

mod binding;
mod claims;
#[cfg(test)]
mod damage_tests;
mod hostfile;
pub mod hosts;
mod job;
pub mod login;
mod machine;
mod mapping;
mod options;
pub mod output;
mod policy;
mod program;
mod rankfile;
mod share;
mod slurm;
mod spellings;

use std::path::PathBuf;
use std::time::Duration;

use volley_bootstrap::MAX_RANKS;
use volley_params::Settings;

use crate::failure::{Context, Result};
use hosts::Hosts;
pub use job::Job;
use login::Login;
pub use mapping::Room;
pub use options::{Options, Query};
use output::OutputOptions;
pub use policy::Policy;
pub use program::Environment;
use program::Program;
pub use share::{Capacity, Machine, MappedJob, Share};

/// The error is a reason, which the caller puts after the option or the line that it is about.
type Parsed<T> = Result<T, String>;

pub struct Plan {
    pub hosts: Hosts,
    pub job: Job,
    pub login: Login,
    pub report_bindings: bool,
    pub reports: Vec<PathBuf>,
    pub output: OutputOptions,
    pub timeout: Option<Duration>,
    /// The setting of that name.
    pub deadlock: String,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let resolved = (0..options.programs.len()).map(|index| options.sources(index).resolve());
        let resolved = resolved.collect::<Result<Vec<_>, _>>()?;
        let programs = resolved.iter().enumerate().map(|(index, resolved)| Program::new(&options, index, resolved));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let settings = &resolved[0].settings;
        options.reports.iter().try_for_each(|path| crate::report::check_path(path))?;
        let mut hosts = Hosts::new(&options, &settings.hostfile)?;
        Ok(Self {
            job: Job::new(&options, programs, policy(&options, settings)?, &mut hosts)?,
            hosts,
            login: Login::new(settings, options.remote_prefix.as_deref()),
            report_bindings: options.report_bindings,
            timeout: timeout(&options)?,
            deadlock: settings.deadlock.clone(),
            output: options.output,
            reports: options.reports,
        })
    }
}

/// The command line's policy, with the settings for what it leaves open.
fn policy(options: &Options, settings: &Settings) -> Result<Policy> {
    let mut policy = options.policy.clone();
    if policy.mapping.is_none() {
        policy.map_by(&settings.map_by).context(format_args!("map_by cannot be '{}'", settings.map_by))?;
    }
    if policy.binding.is_none() && !settings.bind_to.is_empty() {
        policy.bind_to(&settings.bind_to).context(format_args!("bind_to cannot be '{}'", settings.bind_to))?;
    }
    Ok(policy)
}

fn timeout(options: &Options) -> Result<Option<Duration>> {
    match std::env::var("MPIEXEC_TIMEOUT") {
        Ok(text) if options.timeout.is_none() && !text.is_empty() => {
            spellings::seconds(&text).context(format_args!("MPIEXEC_TIMEOUT cannot be '{text}'"))
        }
        _ => Ok(options.timeout),
    }
}
