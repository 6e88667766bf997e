//! One host's share of a job: its ranks, their CPUs and their programs' files.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde::{Deserialize, Serialize};
use volley_bootstrap::topology::{self, CpuSet, Topology};

use super::binding::Binder;
use super::claims::Claims;
use super::hosts::HostId;
use super::machine::{self, Seat};
use super::mapping::Place;
use super::policy::{Binding, Policy};
use super::program::{Environment, Located, Program};
use super::rankfile;
use crate::failure::{Context, Failure, Result};

/// A job whose ranks have their hosts. Every host gets the same one.
#[derive(Clone, Serialize, Deserialize)]
pub struct MappedJob {
    pub programs: Vec<Program>,
    pub places: Vec<Place>,
    pub policy: Policy,
    /// The rankfile's `slot=` for each rank, if there is one.
    pub cores: Vec<String>,
    pub universe_size: u32,
    /// The rank that gets standard input.
    pub reader: Option<u32>,
    pub parent_port: Option<String>,
}

/// How many ranks fill a host, and how many a mapping of so many to each object makes there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub slots: u32,
    pub pattern: Option<u32>,
}

/// The CPUs that this process may use.
pub struct Machine {
    cores: Vec<Seat>,
    usable_cpus: u32,
}

pub struct Share {
    /// In ascending order, each with its CPUs if it is bound.
    pub ranks: Vec<(u32, Option<CpuSet>)>,
    /// By appnum, for the programs that run here.
    pub programs: HashMap<u32, Located>,
    pub crowded: bool,
    /// Held for as long as the job runs.
    _claims: Claims,
}

impl Machine {
    pub fn read() -> Result<Self> {
        let allowed = topology::allowed_cpus().context("cannot learn which CPUs may be used")?;
        Ok(Self { cores: machine::cores(&Topology::of_this_machine(), &allowed), usable_cpus: topology::usable_cpus() })
    }

    fn binder<'a>(&self, policy: &'a Policy) -> Result<Binder<'a>> {
        Binder::new(policy, self.cores.clone(), self.usable_cpus).map_err(Failure::new)
    }

    pub fn capacity(&self, policy: &Policy) -> Result<Capacity> {
        self.binder(policy).map(|binder| Capacity { slots: binder.slots(), pattern: binder.ranks_of_pattern() })
    }

    /// The share of `host`, which is this one, and has `others` ranks of other jobs.
    pub fn share(&self, job: &MappedJob, host: HostId, others: u32, inherited: &Environment) -> Result<Share> {
        let (mut ranks, mut programs) = (Vec::new(), HashMap::new());
        for (rank, &Place { appnum, .. }) in (0..).zip(&job.places).filter(|(_, place)| place.host == host) {
            ranks.push(rank);
            if let Entry::Vacant(entry) = programs.entry(appnum) {
                entry.insert(job.programs[appnum as usize].locate(inherited)?);
            }
            job.programs[appnum as usize].check_output(&programs[&appnum], rank)?;
        }
        let mut policy = job.policy.clone();
        if !job.cores.is_empty() {
            let binder = self.binder(&job.policy)?;
            let cpus = |&rank: &u32| {
                rankfile::cpus(&job.cores[rank as usize], binder.seats())
                    .context(format_args!("the rankfile's line for rank {rank}"))
            };
            policy.binding = Some(Binding::Listed(ranks.iter().map(cpus).collect::<Result<_>>()?));
        }
        let (binder, count, mut claims) = (self.binder(&policy)?, ranks.len() as u32, Claims::default());
        let bindings = binder.bind(count, |cpu| claims.take(cpu)).context("cannot bind the ranks")?;
        claims.keep_only(&bindings.claimed);
        let mut cpus = bindings.cpus.into_iter();
        let ranks = ranks.into_iter().map(|rank| (rank, cpus.next())).collect();
        Ok(Share { ranks, programs, crowded: binder.is_crowded(count + others), _claims: claims })
    }
}
