//! Ranks that another launcher started. It lends them a store of keys and a barrier, and the rest is built on those.

mod mapping;
mod pmi;
mod pmix;
mod unknown;

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::protocol::{Layout, Ticket};
use crate::{Error, Result, stdio, topology};

const TICKET_KEY: &str = "volley-ticket";
const ADDRESS_KEY: &str = "volley-address";
/// So many bytes, in hexadecimal, fit a line of PMI-1.
const ADDRESS_PART: usize = 320;
const HOST_KEY: &str = "volley-host";

/// What the launcher says about this process.
struct Facts {
    rank: u32,
    size: u32,
    appnum: Option<u32>,
    universe_size: Option<u32>,
    /// A number for the host of each rank.
    hosts: Option<Vec<u32>>,
}

/// The calls that PMI and PMIx have in common. Any thread may make them.
pub(crate) trait Service: Send + Sync {
    /// Others can `get` the value after the next `barrier`.
    fn put(&self, key: &str, value: &[u8]) -> Result<()>;
    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>>;
    fn barrier(&self) -> Result<()>;
    fn publish_name(&self, service: &str, port: &str) -> Result<()>;
    fn unpublish_name(&self, service: &str) -> Result<()>;
    fn lookup_name(&self, service: &str) -> Result<String>;
    fn abort(&self, status: u8);
    fn finalize(&self);
}

pub(crate) struct Foreign {
    pub service: Box<dyn Service>,
    pub active: AtomicBool,
    rank: u32,
    size: u32,
    /// A forked child must not speak for the rank.
    owner: u32,
}

static JOINED: OnceLock<Foreign> = OnceLock::new();

/// Joins the job of the launcher that the environment shows. `None` means that the process may run alone.
pub(crate) fn join() -> Result<Option<(Ticket, Layout, &'static Foreign)>> {
    let variable = |name: &str| std::env::var(name).ok();
    let connected = match (variable("PMI_FD"), variable("PMIX_NAMESPACE")) {
        (Some(descriptor), _) => pmi::connect(&descriptor),
        (None, Some(_)) => pmix::connect(),
        (None, None) => return unknown::refuse_launchers(variable).map(|()| None),
    };
    let (service, facts) = connected?;
    if facts.rank >= facts.size {
        return Err(Error::Foreign(format!("it calls this process rank {} of {}", facts.rank, facts.size)));
    }
    if facts.rank == 0 {
        service.put(TICKET_KEY, Ticket::for_new_job().map_err(Error::NoRandomness)?.to_text().as_bytes())?;
    }
    if facts.hosts.is_none() {
        service.put(HOST_KEY, rustix::system::uname().nodename().to_bytes())?;
    }
    service.barrier()?;
    let ticket = Ticket::from_text(&String::from_utf8_lossy(&service.get(0, TICKET_KEY)?));
    let ticket = ticket.ok_or_else(|| Error::Foreign("rank 0 is of another version of Volley".into()))?;
    let nodes = match facts.hosts {
        Some(hosts) => number_nodes(hosts),
        None => number_nodes((0..facts.size).map(|rank| service.get(rank, HOST_KEY)).collect::<Result<Vec<_>>>()?),
    };
    let neighbors = nodes.iter().filter(|&&node| node == nodes[facts.rank as usize]).count();
    let layout = Layout {
        appnum: facts.appnum.unwrap_or(0),
        universe_size: facts.universe_size.unwrap_or(0).max(facts.size),
        // The launcher may have bound this rank, so its own mask says nothing about the others.
        crowded: neighbors > topology::online_cpus() as usize,
        nodes,
        reports: false,
        parent_port: None,
    };
    let (rank, size, owner) = (facts.rank, facts.size, std::process::id());
    let foreign = JOINED.get_or_init(|| Foreign { service, active: AtomicBool::new(false), rank, size, owner });
    // The linker keeps the hook only if something refers to it.
    std::hint::black_box(&AT_EXIT);
    Ok(Some((ticket.for_rank(rank), layout, foreign)))
}

/// Counts the hosts from 0, in the order of their first ranks.
pub fn number_nodes<T: Eq + std::hash::Hash>(hosts: impl IntoIterator<Item = T>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |host| {
        let next = numbers.len() as u32;
        *numbers.entry(host).or_insert(next)
    };
    hosts.into_iter().map(number).collect()
}

impl Foreign {
    pub fn publish_address(&self, record: &[u8]) -> Result<()> {
        // The last part is short, if need be empty.
        (0..=record.len() / ADDRESS_PART).try_for_each(|part| {
            let rest = &record[part * ADDRESS_PART..];
            self.service.put(&format!("{ADDRESS_KEY}{part}"), &rest[..rest.len().min(ADDRESS_PART)])
        })
    }

    pub fn address_of(&self, rank: u32) -> Result<Vec<u8>> {
        let mut record = Vec::new();
        for part in 0.. {
            record.extend(self.service.get(rank, &format!("{ADDRESS_KEY}{part}"))?);
            if record.len() != (part + 1) * ADDRESS_PART {
                break;
            }
        }
        Ok(record)
    }

    pub fn abort(&self, status: u8) {
        if self.owner == std::process::id() {
            self.service.abort(status);
        }
    }
}

/// Sessions may start MPI again until the process ends, so only then is the launcher left. Unlike an `atexit` handler,
/// this runs after all of the program's, one of which may call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = leave;

extern "C" fn leave() {
    let Some(foreign) = JOINED.get().filter(|foreign| foreign.owner == std::process::id()) else { return };
    if !foreign.active.load(Relaxed) {
        return foreign.service.finalize();
    }
    // Slurm would let the other ranks wait for ever, and Hydra would report success.
    stdio::flush();
    let (rank, size, host) =
        (foreign.rank, foreign.size, rustix::system::uname().nodename().to_string_lossy().into_owned());
    stdio::print_error(&format!(
        "volley: rank {rank} of {size} ({host}, pid {}) exited without calling MPI_Finalize",
        foreign.owner
    ));
    foreign.service.abort(1);
}
