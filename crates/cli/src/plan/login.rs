//! How agents are started on other hosts.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use volley_bootstrap::protocol::VERSION;
use volley_params::Settings;

use super::hosts::Destination;
use super::program::{Environment, working_folder};
use crate::failure::{Context, Failure, Result};
use crate::locate;

/// The arguments that make `volley` an agent, which talks on its standard streams or calls `mpirun` back. The version
/// follows, so these must never change.
pub const AGENT_ROLE: &str = "--volley-agent";
pub const CALLING_AGENT_ROLE: &str = "--volley-calling-agent";

/// What a login or a step of Slurm sets for its own host. Names that end in `_` stand for all that start so.
const HOST_VARIABLES: &str = "HOSTNAME HOST DISPLAY XAUTHORITY KRB5CCNAME SSH_ XDG_RUNTIME_DIR XDG_SESSION_ PBS_NODENUM \
    SLURMD_ SLURM_NODEID SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID SLURM_STEP_ SLURM_STEPID \
    SLURM_TOPOLOGY_ADDR SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE";
const SLURM_DEVICE_VARIABLES: &str = "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK";
/// `srun` would apply these wishes for the job's ranks to the step of agents.
const SRUN_INPUTS: &str = "SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_NTASKS_PER_ SLURM_GPUS_PER_TASK \
    SLURM_DISTRIBUTION SLURM_CPU_BIND SLURM_CPU_BIND_ SLURM_HOSTFILE SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO \
    SLURM_STDOUTMODE SLURM_STDERRMODE";

fn is_among(list: &str, name: &OsString) -> bool {
    list.split(' ')
        .any(|entry| name == entry || (entry.ends_with('_') && name.as_bytes().starts_with(entry.as_bytes())))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// Empty for the default.
    program: String,
    options: String,
    /// Where a relative `program` is.
    folder: OsString,
    /// Where the other hosts have Volley, if not where this one has.
    prefix: Option<OsString>,
    pub fanout: usize,
    pub timeout: Option<Duration>,
}

impl Login {
    pub(super) fn new(settings: &Settings, prefix: Option<&Path>) -> Self {
        Self {
            program: settings.login_program.trim().into(),
            options: settings.login_options.clone(),
            folder: working_folder().into(),
            prefix: prefix.map(Into::into),
            fanout: if settings.flat_login { usize::MAX } else { settings.login_fanout.max(1) as usize },
            timeout: (settings.host_timeout > 0).then(|| Duration::from_secs(settings.host_timeout.min(1 << 30))),
        }
    }

    pub fn uses_srun(&self, host: &Destination) -> bool {
        host.in_slurm_allocation && self.program.is_empty()
    }

    /// The command that starts an agent on `host`, with its standard streams joined to the command's.
    pub fn shell_command(&self, host: &Destination, environment: &Environment) -> Result<Command> {
        let choices = if self.program.is_empty() { "ssh" } else { &self.program };
        let start = |choice| -> Result<Command> {
            let words = shlex::split(&format!("{choice} {}", self.options)).unwrap_or_default();
            let (name, options) =
                words.split_first().ok_or("a quote is not closed").context("login_program or login_options")?;
            let mut command = self.find(name, environment)?;
            command.args(options);
            Ok(command)
        };
        let mut command = choices.split(" : ").map(start).reduce(Result::or).expect("a split has a part")?;
        if Path::new(command.get_program()).ends_with("ssh") {
            // Nobody could answer the prompts of many logins at once. The user's options come first, and win.
            command.args(["-x", "-T", "-oBatchMode=yes"]).args(host.port.map(|port| format!("-p{port}")));
        }
        command.args(host.user.iter().flat_map(|user| ["-l", user])).arg(&host.name);
        // The login shell reads these words, so all else travels as messages.
        let agent = shlex::bytes::try_quote(self.agent()?.as_bytes()).expect("a path has no zero byte").into_owned();
        command.arg(OsString::from_vec(agent)).args([AGENT_ROLE, VERSION]);
        Ok(command)
    }

    /// The command that starts an agent on each of `hosts`, and gives each a copy of its standard input.
    pub fn srun_command(&self, hosts: &[Destination], environment: &Environment) -> Result<Command> {
        let mut command = self.find("srun", environment)?;
        for name in environment.keys().filter(|name| is_among(SRUN_INPUTS, name)) {
            command.env_remove(name);
        }
        let names: Vec<_> = hosts.iter().map(|host| &*host.name).collect();
        command
            // As variables, because versions of Slurm that lack these options do the same without them.
            .envs([("SLURM_OVERLAP", "1"), ("SLURM_WHOLE", "1")])
            .args([
                format!("--nodes={}", hosts.len()),
                format!("--ntasks={}", hosts.len()),
                format!("--nodelist={}", names.join(",")),
            ])
            .args(["--ntasks-per-node=1", "--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0"])
            .args(["--input=all", "--export=ALL", "--job-name=volley", "--quiet"])
            .arg(self.agent()?)
            .args([CALLING_AGENT_ROLE, VERSION]);
        Ok(command)
    }

    fn find(&self, name: &str, environment: &Environment) -> Result<Command> {
        let search_path =
            environment.get::<std::ffi::OsStr>("PATH".as_ref()).cloned().unwrap_or_else(locate::search_path);
        let path = locate::program(name.as_ref(), &search_path, &[self.folder.as_ref()]);
        let mut command = Command::new(path.map_err(|failure| Failure::new(failure.reason()))?);
        command.env_clear().envs(environment);
        Ok(command)
    }

    /// Where the other hosts must have Volley.
    pub fn agent(&self) -> Result<OsString> {
        self.prefix
            .as_ref()
            .map_or_else(locate::this_program, |prefix| Ok(Path::new(prefix).join("bin/volley")))
            .map(Into::into)
    }
}

/// The environment of an agent's ranks: `mpirun`'s, over the agent's own, less what describes `mpirun`'s host.
pub fn remote_environment(mpiruns: Environment, under_slurm: bool) -> Environment {
    let describes_host =
        |name: &OsString| is_among(HOST_VARIABLES, name) || (under_slurm && is_among(SLURM_DEVICE_VARIABLES, name));
    std::env::vars_os().chain(mpiruns.into_iter().filter(|(name, _)| !describes_host(name))).collect()
}
