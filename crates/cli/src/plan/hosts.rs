//! The hosts of a job, and their slots, from host lists, hostfiles and batch allocations.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::hostfile::{self, BareName, Mention};
use super::{Options, slurm};
use crate::failure::Result;

/// Counts hosts in the order that `mpirun` learnt of them.
pub type HostId = u32;
/// `mpirun`'s own host, whether or not it has slots.
pub const HEAD: HostId = 0;

/// How to get to a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub id: HostId,
    pub name: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub in_slurm_allocation: bool,
}

pub struct Host {
    pub destination: Destination,
    /// `None` stands for one a core.
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
}

/// A host that a program may run on, and the most slots that it may fill there.
pub type Candidate = (HostId, Option<u32>);

pub struct Hosts {
    pub all: Vec<Host>,
    /// The hosts with slots, in the order that they were named.
    pub listed: Vec<HostId>,
    /// The host of each mention.
    pub sequence: Vec<HostId>,
    /// Hydra goes round the hosts again when the slots run out. Open MPI makes each host's block of ranks longer.
    pub wraps: bool,
    ids: HashMap<String, HostId>,
    allocation: HashSet<String>,
    /// The hosts whose slots come from lists, where a bare name is one.
    counted_by_lists: HashSet<HostId>,
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Whether two names are equal, or one is the other's first label.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let is_short_for =
        |short: &str, long: &str| long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short));
    a.eq_ignore_ascii_case(b) || is_short_for(a, b) || is_short_for(b, a)
}

pub fn own_addresses() -> &'static [IpAddr] {
    static ALL: LazyLock<Vec<IpAddr>> =
        LazyLock::new(|| if_addrs::get_if_addrs().iter().flatten().map(if_addrs::Interface::ip).collect());
    &ALL
}

/// Decided without a name lookup, which can hang or fail on the very machines that need none.
fn is_this_machine(name: &str, own_name: &str) -> bool {
    match name.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || own_addresses().contains(&address),
        Err(_) => is_same_name(name, "localhost") || is_same_name(name, own_name),
    }
}

impl Hosts {
    /// The hosts that the command line, a hostfile or the batch system gives, in that order; or else this one.
    pub fn new(options: &Options, default_hostfile: &str) -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let allocation = slurm::allocation()?;
        // Slurm imitates PBS on some clusters.
        let pbs = || variable("PBS_NODEFILE").filter(|_| allocation.is_empty());
        let file = (options.hostfile.clone())
            .or_else(|| (!default_hostfile.is_empty()).then(|| (default_hostfile.into(), BareName::AllCores)))
            .or_else(|| Some((variable("HYDRA_HOST_FILE").or_else(pbs)?, BareName::OneSlot)));
        let (available, bare) = match file {
            Some((path, bare)) => (hostfile::read(&path)?, bare),
            None => (allocation.clone(), BareName::AllCores),
        };
        let chosen: Vec<_> = options.programs.iter().flat_map(|program| &program.hosts).cloned().collect();
        let mut hosts = Self::of(&available, bare, &chosen, &allocation);
        if let Some(slots) = options.slots_per_host {
            hosts.listed.iter().for_each(|&id| hosts.all[id as usize].slots = Some(slots));
            hosts.wraps = true;
        }
        Ok(hosts)
    }

    pub(super) fn of(available: &[Mention], bare: BareName, chosen: &[Mention], allocation: &[Mention]) -> Self {
        let head = Destination { id: HEAD, name: host_name(), user: None, port: None, in_slurm_allocation: false };
        let mut hosts = Self {
            all: vec![Host { destination: head, slots: Some(0), max_slots: None }],
            listed: Vec::new(),
            sequence: Vec::new(),
            counted_by_lists: HashSet::new(),
            wraps: bare == BareName::OneSlot,
            ids: std::env::var("SLURMD_NODENAME").map(|name| (name.to_ascii_lowercase(), HEAD)).into_iter().collect(),
            allocation: allocation.iter().map(|node| node.name.to_ascii_lowercase()).collect(),
        };
        let mut group = |mentions| {
            let mut groups: HashMap<_, Vec<&Mention>> = HashMap::new();
            let ids: Vec<_> = <[_]>::iter(mentions).map(|mention| hosts.id_of(mention)).collect();
            ids.iter().zip(mentions).for_each(|(&id, mention)| groups.entry(id).or_default().push(mention));
            (ids, groups)
        };
        let ((file_order, mut in_file), (list_order, mut in_list)) = (group(available), group(chosen));
        hosts.sequence = if chosen.is_empty() { file_order } else { list_order };
        if hosts.sequence.is_empty() {
            (hosts.listed, hosts.all[HEAD as usize].slots) = (vec![HEAD], None);
        }
        for &id in &hosts.sequence {
            let (mentions, bare) = match (in_list.remove(&id), in_file.remove(&id)) {
                (None, None) => continue,
                // Bare names select from the hostfile, which has the counts.
                (Some(list), Some(file)) if list.iter().all(|mention| mention.slots.is_none()) => (file, bare),
                (Some(list), _) => {
                    hosts.counted_by_lists.insert(id);
                    (list, BareName::OneSlot)
                }
                (None, Some(file)) => (file, bare),
            };
            let total = |count: fn(&Mention) -> Option<u32>| {
                mentions.iter().try_fold(0u32, |sum, mention| Some(sum.saturating_add(count(mention)?)))
            };
            let has_all_cores = matches!(mentions[..], [Mention { slots: None, .. }]) && bare == BareName::AllCores;
            let host = &mut hosts.all[id as usize];
            host.slots = total(|mention| mention.slots.or(Some(1))).filter(|_| !has_all_cores);
            host.max_slots = total(|mention| mention.max_slots);
            hosts.listed.push(id);
        }
        hosts
    }

    /// Adds the host, with no slots, if it is new.
    pub fn id_of(&mut self, mention: &Mention) -> HostId {
        let key = mention.name.to_ascii_lowercase();
        let in_slurm_allocation = self.allocation.contains(&key);
        let id = *self.ids.entry(key).or_insert_with(|| {
            if is_this_machine(&mention.name, &self.all[HEAD as usize].destination.name) {
                return HEAD;
            }
            let (id, name) = (self.all.len() as HostId, mention.name.clone());
            let destination = Destination { id, name, user: None, port: None, in_slurm_allocation };
            self.all.push(Host { destination, slots: Some(0), max_slots: None });
            id
        });
        let destination = &mut self.all[id as usize].destination;
        destination.user = mention.user.clone().or(destination.user.take());
        destination.port = mention.port.or(destination.port);
        id
    }

    /// The hosts of one program's list, each once.
    pub fn candidates(&mut self, list: &[Mention]) -> Vec<Candidate> {
        let (mut candidates, mut places) = (Vec::<Candidate>::new(), HashMap::new());
        for mention in list {
            let id = self.id_of(mention);
            let place = *places.entry(id).or_insert_with(|| {
                candidates.push((id, Some(0)));
                candidates.len() - 1
            });
            let share = &mut candidates[place].1;
            let slots = mention.slots.or(self.counted_by_lists.contains(&id).then_some(1));
            *share = share.zip(slots).map(|(sum, slots)| sum.saturating_add(slots));
        }
        candidates
    }

    pub fn name(&self, id: HostId) -> &str {
        &self.all[id as usize].destination.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_add_up_and_a_lone_name_depends_on_the_launcher() {
        let count = |text, bare| {
            let hosts = Hosts::of(&hostfile::parse_file(text).unwrap(), bare, &[], &[]);
            assert_eq!(hosts.listed.len(), 1);
            hosts.all[hosts.listed[0] as usize].slots
        };
        assert_eq!(count("a", BareName::AllCores), None);
        assert_eq!(count("a", BareName::OneSlot), Some(1));
        assert_eq!(count("a\nA\nme@a:3\na slots=2", BareName::AllCores), Some(7));
        assert_eq!(count("::1\n[::1]\n[::1]:4", BareName::AllCores), Some(6));
    }

    #[test]
    fn this_machine_has_several_names() {
        for name in ["localhost", "localhost.localdomain", "127.0.0.1", "::1", "N7", "n7.cluster.example"] {
            assert!(is_this_machine(name, "n7.cluster.example"), "{name}");
        }
        for name in ["n70", "n7.other.example", "192.0.2.77"] {
            assert!(!is_this_machine(name, "n7.cluster.example"), "{name}");
        }
    }
}
