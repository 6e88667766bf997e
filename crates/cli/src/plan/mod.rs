//! From `mpirun`'s command line to a plan of the job. Every mistake that can be found before a rank starts is found here.

mod binding;
mod claims;
mod hosts;
mod machine;
mod options;
pub mod output;
mod policy;
mod program;
mod rankfile;
mod spellings;

use std::time::Duration;

use volley_bootstrap::topology::{self, CpuSet, Topology};
use volley_params::Settings;

use crate::failure::{Context, Failure, Result};
use binding::Binder;
use claims::Claims;
pub use hosts::host_name;
use options::Input;
pub use options::{Options, Query};
use output::OutputOptions;
use policy::{Binding, Policy};
pub use program::Program;

/// The error is a reason, which the caller puts after the option or the line that it is about.
type Parsed<T> = Result<T, String>;

const MAX_RANKS: u32 = 1 << 20;

pub struct Plan {
    pub programs: Vec<Program>,
    pub ranks: Vec<Rank>,
    pub universe_size: u32,
    pub crowded: bool,
    pub report_bindings: bool,
    pub output: OutputOptions,
    /// The rank that gets standard input.
    pub reader: Option<u32>,
    pub timeout: Option<Duration>,
    /// Held for as long as the job runs.
    _claims: Claims,
}

pub struct Rank {
    /// Its place in [`Plan::programs`].
    pub appnum: u32,
    /// `None` leaves it with `mpirun`'s own.
    pub cpus: Option<CpuSet>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let resolved = (0..options.programs.len()).map(|index| options.sources(index).resolve());
        let resolved = resolved.collect::<Result<Vec<_>, _>>()?;
        let programs = resolved.iter().enumerate().map(|(index, resolved)| Program::new(&options, index, resolved));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let settings = &resolved[0].settings;

        let allowed = topology::allowed_cpus().context("cannot learn which CPUs may be used")?;
        let cores = machine::cores(&Topology::of_this_machine(), &allowed);
        let usable_cpus = topology::usable_cpus();
        let mut policy = policy(&options, settings)?;
        let mut ranks_of_file = None;
        if let Some(path) = &policy.rankfile {
            let sets =
                rankfile::read(path, Binder::new(&policy, cores.clone(), usable_cpus).map_err(Failure::new)?.seats())?;
            ranks_of_file = Some(sets.len() as u32);
            policy.binding = Some(Binding::Listed(sets));
        }
        let binder = Binder::new(&policy, cores, usable_cpus).map_err(Failure::new)?;

        let granted = hosts::slots(&options, &settings.hostfile)?;
        let slots = options.slots_per_host.or(granted.count).unwrap_or(binder.slots());
        let mapped = ranks_of_file.or(binder.ranks_of_pattern());
        let appnums = appnums(&options, mapped.unwrap_or(slots))?;
        let size = appnums.len() as u32;
        let limits = [
            (mapped, "the mapping (-N, ppr or the rankfile)"),
            (granted.limit, "the hostfile's max_slots"),
            (policy.refuse_oversubscription.then_some(slots), "NOOVERSUBSCRIBE"),
        ];
        if let Some((Some(limit), what)) = limits.iter().find(|(limit, _)| limit.is_some_and(|limit| size > limit)) {
            let cure = "start fewer, or lift that limit";
            return Err(Failure::new(format!(
                "the job has {size} ranks, but {what} allows {limit} on this machine; {cure}"
            )));
        }

        let mut claims = Claims::default();
        let bindings = binder.bind(size, |cpu| claims.take(cpu)).context("cannot bind the ranks")?;
        claims.keep_only(&bindings.claimed);
        let mut cpus = bindings.cpus.into_iter();
        Ok(Self {
            programs,
            ranks: appnums.into_iter().map(|appnum| Rank { appnum, cpus: cpus.next() }).collect(),
            universe_size: options.universe_size.unwrap_or(slots).max(size),
            crowded: binder.is_crowded(size),
            report_bindings: options.report_bindings,
            reader: reader(options.input, size)?,
            timeout: timeout(&options)?,
            output: options.output,
            _claims: claims,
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

/// The program of each rank. Programs without `-n` share the slots that the others leave, and get at least one.
fn appnums(options: &Options, slots: u32) -> Result<Vec<u32>> {
    let counts = || options.programs.iter().map(|program| program.ranks);
    let left = slots.saturating_sub(counts().flatten().fold(0, u32::saturating_add));
    let share = (left / counts().filter(Option::is_none).count().max(1) as u32).max(1);
    let appnums =
        (0..).zip(counts()).flat_map(|(appnum, ranks)| std::iter::repeat_n(appnum, ranks.unwrap_or(share) as usize));
    let appnums: Vec<_> = appnums.take(MAX_RANKS as usize + 1).collect();
    if appnums.len() > MAX_RANKS as usize {
        return Err(Failure::new(format!("a job can have at most {MAX_RANKS} ranks; give a smaller -n")));
    }
    Ok(appnums)
}

fn reader(input: Input, size: u32) -> Result<Option<u32>> {
    match input {
        Input::FirstRank => Ok(Some(0)),
        Input::Rank(rank) if rank < size => Ok(Some(rank)),
        Input::Rank(rank) => Err(Failure::usage(format!("--stdin {rank}: the job's last rank is {}", size - 1))),
        Input::Nobody => Ok(None),
    }
}

fn timeout(options: &Options) -> Result<Option<Duration>> {
    match std::env::var("MPIEXEC_TIMEOUT") {
        Ok(text) if options.timeout.is_none() && !text.is_empty() => {
            spellings::seconds(&text).context(format_args!("MPIEXEC_TIMEOUT cannot be '{text}'"))
        }
        _ => Ok(options.timeout),
    }
}
