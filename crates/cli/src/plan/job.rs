//! A job as it is asked for, on the command line or by a rank that spawns, before its ranks have hosts.

use std::ffi::OsStr;

use volley_bootstrap::SpawnCommand;

use super::hosts::{HostId, Hosts};
use super::mapping::{Demand, Mapper, Place, Room};
use super::options::Input;
use super::policy::{Binding, Mapping, Policy, Spread};
use super::program::Program;
use super::share::MappedJob;
use super::{Options, hostfile, rankfile};
use crate::failure::{Context, Failure, Result};

pub struct Job {
    programs: Vec<Program>,
    demands: Vec<Demand>,
    pub policy: Policy,
    /// The host of each rank, where that is given.
    fixed: Option<Vec<HostId>>,
    cores: Vec<String>,
    universe_size: Option<u32>,
    input: Input,
    parent_port: Option<String>,
}

impl Job {
    pub(super) fn new(options: &Options, programs: Vec<Program>, policy: Policy, hosts: &mut Hosts) -> Result<Self> {
        let demands = options
            .programs
            .iter()
            .map(|own| Demand { ranks: own.ranks, hosts: hosts.candidates(&own.hosts) })
            .collect();
        let (ranks, cores) = policy.rankfile.as_ref().map(|path| rankfile::read(path, hosts)).transpose()?.unzip();
        let fixed = ranks.or_else(|| {
            (policy.spread == Spread::Sequence && !hosts.sequence.is_empty()).then(|| hosts.sequence.clone())
        });
        let Options { universe_size, input, .. } = *options;
        Ok(Self {
            programs,
            demands,
            policy,
            fixed,
            cores: cores.unwrap_or_default(),
            universe_size,
            input,
            parent_port: None,
        })
    }

    /// What the rank `rank` of `parent` asks for from its working folder `here`.
    pub fn spawned(
        parent: &MappedJob,
        rank: u32,
        commands: Vec<SpawnCommand>,
        here: &OsStr,
        parent_port: String,
        hosts: &mut Hosts,
    ) -> Result<Self> {
        let (mut programs, mut demands) = (Vec::new(), Vec::new());
        for command in commands.into_iter().filter(|command| command.count > 0) {
            let list =
                hostfile::parse_list(command.host.as_deref().unwrap_or_default()).context("the info key 'host'")?;
            demands.push(Demand { ranks: Some(command.count), hosts: hosts.candidates(&list) });
            programs.push(parent.programs[parent.places[rank as usize].appnum as usize].spawned(command, here)?);
        }
        if programs.is_empty() {
            return Err(Failure::new("no process was asked for"));
        }
        // The parent's pattern and lists of CPUs were made for its own ranks. What confines it holds for its children.
        let Policy { ref binding, ref only_cores, threads_as_cores, no_local, .. } = parent.policy;
        let (binding, only_cores) =
            (binding.clone().filter(|binding| *binding == Binding::Unbound), only_cores.clone());
        let policy = Policy { binding, only_cores, threads_as_cores, no_local, ..Policy::default() };
        let (universe_size, parent_port) = (Some(parent.universe_size), Some(parent_port));
        Ok(Self {
            programs,
            demands,
            policy,
            fixed: None,
            cores: Vec::new(),
            universe_size,
            input: Input::Nobody,
            parent_port,
        })
    }

    /// The hosts that must be asked what they hold before the job can be mapped.
    pub fn hosts_to_measure(&self, hosts: &Hosts) -> Vec<HostId> {
        let counts_objects =
            matches!(self.policy.mapping, Some(Mapping { object: Some(_), ranks_per_object: Some(_) }));
        hosts.listed.iter().copied().filter(|&id| counts_objects || hosts.all[id as usize].slots.is_none()).collect()
    }

    /// The room on each host, as far as it is known without asking.
    pub fn rooms(&self, hosts: &Hosts) -> Vec<Room> {
        let pattern = self.policy.mapping.and_then(|mapping| mapping.ranks_per_object);
        hosts.all.iter().map(|host| Room { slots: host.slots.unwrap_or(1), pattern, used: 0 }).collect()
    }

    pub(super) fn place(&self, hosts: &Hosts, rooms: Vec<Room>) -> Result<Vec<Place>> {
        Mapper { hosts, policy: &self.policy, rooms, fixed: self.fixed.as_deref() }.place(&self.demands)
    }

    pub fn map(self, hosts: &Hosts, rooms: Vec<Room>) -> Result<MappedJob> {
        let slots = rooms.iter().map(|room| room.slots).fold(0, u32::saturating_add);
        let places = self.place(hosts, rooms)?;
        let size = places.len() as u32;
        let reader = match self.input {
            Input::FirstRank => Some(0),
            Input::Rank(rank) if rank < size => Some(rank),
            Input::Rank(rank) => {
                return Err(Failure::usage(format!("--stdin {rank}: the job's last rank is {}", size - 1)));
            }
            Input::Nobody => None,
        };
        let Self { programs, policy, cores, universe_size, parent_port, .. } = self;
        let universe_size = universe_size.unwrap_or(slots).max(size);
        Ok(MappedJob { programs, places, policy, cores, universe_size, reader, parent_port })
    }
}
