//! What Open MPI's parameters mean here.

use crate::fabric::FABRICS;
use crate::value::Value;

/// A choice of components: `a,b` allows only these, `^a,b` all but these, and the empty list all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    excluding: bool,
    names: Vec<String>,
}

impl Selection {
    /// Whether a component that goes by any of `names` may be used.
    pub fn allows(&self, names: &[&str]) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| names.contains(&name.as_str())) != self.excluding
    }

    /// Whether one of `names` is asked for, and not merely allowed.
    pub(crate) fn names(&self, names: &[&str]) -> bool {
        self.is_a_list() && self.allows(names)
    }

    pub(crate) fn is_a_list(&self) -> bool {
        !self.excluding && !self.names.is_empty()
    }

    /// What is asked for, best first.
    pub(crate) fn listed(&self) -> &[String] {
        if self.excluding { &[] } else { &self.names }
    }

    pub(crate) fn allows_shared_memory(&self) -> bool {
        self.allows(&["sm", "vader"]) || !self.excluding && self.allows(&["smcuda"])
    }

    /// Whether it asks for something outside `names`.
    fn asks_beyond(&self, names: &[&str]) -> bool {
        !self.excluding && self.names.iter().any(|name| !names.contains(&name.as_str()))
    }
}

impl Value for Selection {
    const KIND: &'static str = "list";

    fn parse(text: &str) -> Result<Self, String> {
        let excluding = text.starts_with('^');
        if !excluding && text.contains('^') {
            return Err("either list what to use (a,b) or what to leave out (^a,b)".into());
        }
        let names = text.split(',').map(|name| name.trim().trim_start_matches('^')).filter(|name| !name.is_empty());
        Ok(Self { excluding, names: names.map(str::to_ascii_lowercase).collect() })
    }

    fn show(&self) -> String {
        format!("{}{}", if self.excluding { "^" } else { "" }, self.names.join(","))
    }
}

fn require(available: bool, instead: &str) -> Result<(), String> {
    if available {
        return Ok(());
    }
    Err(format!(
        "Volley's only transports are self, shared memory (sm), tcp, ofi and ucx; remove the setting, or use '{instead}'"
    ))
}

pub(crate) fn check_transports(choice: &Selection) -> Result<(), String> {
    // Those who exclude them all count on a `pml` that needs none.
    let needs_none = !choice.asks_beyond(&["self"]);
    require(
        needs_none || choice.allows_shared_memory() || choice.allows(&["tcp"]) || choice.names(&FABRICS),
        "self,sm,tcp",
    )
}

pub(crate) fn check_pml(choice: &Selection) -> Result<(), String> {
    require(["ob1", "ucx", "cm"].iter().any(|name| choice.allows(&[name])), "ob1")
}

pub(crate) fn check_mtl(choice: &Selection) -> Result<(), String> {
    require(!choice.is_a_list() || choice.names(&["ofi", "psm2"]), "ofi")
}

pub(crate) fn check_providers(choice: &Selection) -> Result<(), String> {
    if choice.excluding {
        Err("list the providers to use; to leave some out, set FI_PROVIDER=^a,b".into())
    } else {
        Ok(())
    }
}

pub(crate) fn check_osc(choice: &Selection) -> Result<(), String> {
    require(["sm", "rdma", "ucx", "pt2pt"].iter().any(|name| choice.allows(&[name])), "sm")
}

pub(crate) fn single_copy(text: &str) -> Result<&str, String> {
    let choice = Selection::parse(text)?;
    if choice.allows(&["cma"]) {
        Ok("true")
    } else if choice.asks_beyond(&["none", "emulated"]) {
        Err("Volley's only single-copy method is cross-memory attach; use 'cma' or 'none'".into())
    } else {
        Ok("false")
    }
}

/// The first words of the parameters of Open MPI 4 and 5 and of their launchers.
const FRAMEWORKS: &str = "accelerator allocator async backtrace bml btl coll common compress crs dl errmgr ess event \
    fbtl fcoll filem fs gds grpcomm hook hwloc if initial installdirs io iof mca memchecker memcpy memheap memory mpi \
    mpool mtl num odls ompi oob op opal orte osc oshmem part patcher pcompress plm pmix pml pnet preg prte psec pstat \
    ptl ras rcache reachable regx rmaps rml routed rtc schizo scoll sharedfp shmem smsc spml sshmem state threads \
    timer topo vprotocol";

/// Whether `name` is one of Open MPI's frameworks, or has the form of a parameter of one.
pub(crate) fn is_parameter(name: &str) -> bool {
    let first_word = name.split('_').next();
    FRAMEWORKS.split(' ').any(|framework| first_word == Some(framework))
}
