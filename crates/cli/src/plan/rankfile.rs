//! Open MPI's rankfiles, with lines such as `rank 0=n1 slot=0-3` and `rank 1=n2 slot=1:0,2`.

use std::collections::BTreeMap;
use std::path::Path;

use volley_bootstrap::topology::{CpuSet, Level};
use volley_params::text;

use super::hosts::{HostId, Hosts};
use super::machine::{self, Seat};
use super::policy::cpu_list;
use super::{Parsed, binding, hostfile};
use crate::failure::{Context, Failure, Result};

/// The host of each rank, from rank 0 on, and its `slot=`, which only that host can interpret.
pub fn read(path: &Path, hosts: &mut Hosts) -> Result<(Vec<HostId>, Vec<String>)> {
    let text = text::read(path).context(format_args!("cannot read the rankfile {}", path.display()))?;
    let mut ranks = BTreeMap::new();
    for (number, line) in text::lines(&text) {
        let place = format!("{}, line {number}", path.display());
        let words: Vec<_> =
            line.split(|c: char| c == '=' || c.is_whitespace()).filter(|word| !word.is_empty()).collect();
        let ["rank", rank, host, "slot", slot] = words[..] else {
            return Err("write it as 'rank N=HOST slot=CORES' or 'rank N=HOST slot=PACKAGE:CORES'").context(place);
        };
        let host = match host.strip_prefix("+n") {
            Some(index) => (index.parse().ok().and_then(|index: usize| hosts.listed.get(index).copied()))
                .ok_or_else(|| format!("there is no host {host}; the last is +n{}", hosts.listed.len() - 1)),
            None => hostfile::parse_host(host).map(|mention| hosts.id_of(&mention)),
        };
        let rank: usize = rank.parse().map_err(|_| format!("'{rank}' is not a rank")).context(&place)?;
        if ranks.insert(rank, (host.context(&place)?, slot.into())).is_some() {
            return Err(format!("rank {rank} has a line already")).context(place);
        }
    }
    match (0..ranks.len().max(1)).find(|rank| !ranks.contains_key(rank)) {
        Some(rank) => Err(Failure::new(format!("the rankfile {} has no line for rank {rank}", path.display()))),
        None => Ok(ranks.into_values().unzip()),
    }
}

pub fn cpus(slot: &str, seats: &[Seat]) -> Parsed<CpuSet> {
    let (objects, index, cores) = match slot.split_once(':') {
        Some((package, cores)) => (machine::objects(seats, Some(Level::Package)), package, cores),
        None => (machine::objects(seats, None), "0", slot),
    };
    let object = index.parse().ok().and_then(|index: usize| objects.get(index));
    let object = object.ok_or_else(|| format!("there is no package {index}; the last is {}", objects.len() - 1))?;
    Ok(machine::cpus(if cores == "*" { object.clone() } else { binding::select(object, &cpu_list(cores)?)? }))
}
