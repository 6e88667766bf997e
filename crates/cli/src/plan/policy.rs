//! What `--map-by`, `--bind-to` and `--rank-by` ask for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use volley_bootstrap::topology::{CpuSet, Level, parse_cpu_list};

use super::Parsed;
use super::spellings::count;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub mapping: Option<Mapping>,
    pub binding: Option<Binding>,
    pub cores_per_rank: Option<u32>,
    /// Counts each hardware thread as a core.
    pub threads_as_cores: bool,
    /// Confines the job to these cores, numbered from 0 among those allowed.
    pub only_cores: Option<CpuSet>,
    #[serde(skip)]
    pub rankfile: Option<PathBuf>,
    /// Numbers the ranks of one object consecutively, instead of in the order that they were dealt out.
    pub fill: bool,
    pub bind_when_crowded: bool,
    pub refuse_oversubscription: bool,
    pub spread: Spread,
    /// Whether consecutive ranks are on different hosts. `None` leaves it to `spread`.
    pub interleave: Option<bool>,
    /// Keeps the ranks off `mpirun`'s host.
    pub no_local: bool,
}

/// How many ranks each host gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Spread {
    /// Fills one host before the next.
    #[default]
    Slot,
    /// Gives each host one in turn.
    Node,
    /// Gives one to each line of the hostfile.
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    /// `None` is the whole node.
    pub object: Option<Level>,
    /// Gives each object so many ranks before going on to the next. Otherwise ranks are dealt out in turn.
    pub ranks_per_object: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    Unbound,
    To(Level),
    /// The kernel's CPU numbers for each rank, repeated as needed.
    Listed(Vec<CpuSet>),
}

const OBJECTS: &str = "hwthread, core, l1cache, l2cache, l3cache, numa or package";

fn object(name: &str) -> Parsed<Option<Level>> {
    Ok(Some(match name {
        "hwthread" => Level::HwThread,
        "core" => Level::Core,
        "l1cache" => Level::L1Cache,
        "l2cache" => Level::L2Cache,
        "l3cache" => Level::L3Cache,
        "numa" => Level::Numa,
        "package" | "socket" => Level::Package,
        "node" | "slot" | "seq" | "board" => return Ok(None),
        _ => return Err(format!("there is no '{name}'; give {OBJECTS}")),
    }))
}

pub fn cpu_list(text: &str) -> Parsed<CpuSet> {
    parse_cpu_list(text).filter(|cpus| !cpus.is_empty()).ok_or_else(|| format!("'{text}' is not a list such as 0-3,8"))
}

impl Policy {
    pub fn map_by(&mut self, text: &str) -> Parsed<()> {
        let mut words = text.split(':');
        match &*words.next().unwrap_or_default().to_ascii_lowercase() {
            "" | "rankfile" => {}
            "ppr" => {
                let (Some(ranks), Some(name)) = (words.next(), words.next()) else {
                    return Err("write ppr:N:OBJECT, such as ppr:2:package".into());
                };
                let object = object(&name.to_ascii_lowercase())?;
                self.mapping = Some(Mapping { object, ranks_per_object: Some(count(ranks)?) });
            }
            modifier if modifier.contains('=') => self.modify(modifier)?,
            name => {
                self.mapping = Some(Mapping { object: object(name)?, ranks_per_object: None });
                self.spread = match name {
                    "node" => Spread::Node,
                    "seq" => Spread::Sequence,
                    _ => Spread::Slot,
                };
            }
        }
        for word in words {
            // Open MPI 4 separates modifiers by commas, which two of them also have in their values.
            let has_commas = ["pe-list=", "file="].iter().any(|name| word.to_ascii_lowercase().starts_with(name));
            word.split(|c| c == ',' && !has_commas).try_for_each(|modifier| self.modify(modifier))?;
        }
        if text.to_ascii_lowercase().starts_with("rankfile") && self.rankfile.is_none() {
            return Err("write rankfile:file=FILE".into());
        }
        Ok(())
    }

    fn modify(&mut self, modifier: &str) -> Parsed<()> {
        let (name, value) = modifier.split_once('=').unwrap_or((modifier, ""));
        match &*name.to_ascii_lowercase() {
            "pe" => self.cores_per_rank = Some(count(value)?),
            "pe-list" => self.only_cores = Some(cpu_list(value)?),
            "file" => self.rankfile = Some(value.into()),
            "hwtcpus" => self.threads_as_cores = true,
            "corecpus" => self.threads_as_cores = false,
            "oversubscribe" => self.refuse_oversubscription = false,
            "nooversubscribe" => self.refuse_oversubscription = true,
            "ordered" => self.cores_per_rank = self.cores_per_rank.or(Some(1)),
            "span" => (self.spread, self.interleave) = (Spread::Node, self.interleave.or(Some(false))),
            "inherit" | "noinherit" => {}
            "nolocal" => self.no_local = true,
            _ => return Err(format!("there is no modifier '{name}'; give PE=N, PE-LIST=, HWTCPUS or NOOVERSUBSCRIBE")),
        }
        Ok(())
    }

    pub fn bind_to(&mut self, text: &str) -> Parsed<()> {
        let text = text.to_ascii_lowercase();
        let (name, rest) = text.split_once(':').unwrap_or((&text, ""));
        let binding = match name {
            "user" => {
                let sets = rest.split(',').map(|cpus| cpu_list(&cpus.replace('+', ",")));
                self.binding = Some(Binding::Listed(sets.collect::<Parsed<_>>()?));
                return Ok(());
            }
            "none" => Binding::Unbound,
            "cpu-list" | "rr" => Binding::To(Level::Core),
            _ => object(name).map_err(|reason| reason + ", or none")?.map_or(Binding::Unbound, Binding::To),
        };
        for modifier in rest.split_terminator([':', ',']) {
            match modifier {
                "overload-allowed" | "overload" => self.bind_when_crowded = true,
                "no-overload" | "if-supported" | "ordered" | "1" => {}
                cores if matches!(binding, Binding::To(Level::Core | Level::HwThread)) && count(cores).is_ok() => {
                    self.cores_per_rank = Some(count(cores)?);
                }
                _ => return Err(format!("there is no modifier '{modifier}'; give overload-allowed, or write core:N")),
            }
        }
        self.binding = Some(binding);
        Ok(())
    }

    pub fn rank_by(&mut self, text: &str) -> Parsed<()> {
        self.fill = match &*text.to_ascii_lowercase() {
            "fill" | "slot" | "core" | "hwthread" => true,
            "span" | "node" | "package" | "socket" | "numa" => false,
            _ => return Err("give slot, fill, span or node".into()),
        };
        self.interleave = Some(text.eq_ignore_ascii_case("node"));
        Ok(())
    }
}
