//! Dividing a communicator by the hardware that its members share.

use std::sync::Arc;

use volley_bootstrap::topology::{Level, Topology, allowed_cpus};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Comm;
use crate::{Engine, Process, Result};

/// The colour of a process that joins no new communicator.
const NO_COLOR: u64 = u64::MAX;

/// A kind of hardware that processes can share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The name that programs know from hwloc.
    pub name: &'static str,
    /// A whole node has none.
    level: Option<Level>,
}

const PROVIDER: &str = "hwloc://";

impl Resource {
    pub const NODE: Resource = Resource { name: "mpi_shared_memory", level: None };

    /// From the largest to the smallest.
    pub const ALL: [Resource; 8] = [
        Resource { name: "hwloc://Machine", level: None },
        Resource { name: "hwloc://Package", level: Some(Level::Package) },
        Resource { name: "hwloc://NUMANode", level: Some(Level::Numa) },
        Resource { name: "hwloc://L3Cache", level: Some(Level::L3Cache) },
        Resource { name: "hwloc://L2Cache", level: Some(Level::L2Cache) },
        Resource { name: "hwloc://L1Cache", level: Some(Level::L1Cache) },
        Resource { name: "hwloc://Core", level: Some(Level::Core) },
        Resource { name: "hwloc://PU", level: Some(Level::HwThread) },
    ];

    /// Takes the spellings of other MPIs too: in any case, and without the provider.
    pub fn named(name: &str) -> Option<Resource> {
        let bare = |name: &str| name.to_ascii_lowercase().trim_start_matches(PROVIDER).to_owned();
        let name = bare(name);
        let name = match name.as_str() {
            "host" => "machine",
            "socket" => "package",
            "hwthread" => "pu",
            name => name,
        };
        Resource::ALL.into_iter().chain([Resource::NODE]).find(|resource| bare(resource.name) == name)
    }

    /// The first CPU of the one instance to which the calling thread is confined, if it is.
    pub fn instance(self) -> Option<u32> {
        let Some(level) = self.level else { return Some(0) };
        let allowed = allowed_cpus().ok()?;
        let domain = Topology::of_this_machine().domain(level, *allowed.first()?)?;
        domain.first().copied().filter(|_| allowed.is_subset(&domain))
    }

    fn color(self, engine: &Engine) -> u64 {
        let node = engine.node_of(engine.process());
        self.instance().map_or(NO_COLOR, |cpu| node.fingerprint() ^ u64::from(cpu))
    }
}

/// What the members of a new communicator have in common.
#[derive(Clone, Copy, Debug)]
pub enum Criterion {
    Sharing(Resource),
    /// The largest resource that the parent's members do not all share.
    Unguided,
    /// A process set, by its first member.
    Led(Process),
}

/// A colour for each resource, so that one exchange serves every criterion.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Wish {
    colors: [u64; Resource::ALL.len()],
    key: i64,
}

impl Comm {
    /// Like [`split`](Self::split). It also tells which resource the new communicator's members share.
    pub async fn split_by(
        &self,
        criterion: Option<Criterion>,
        key: i32,
    ) -> Result<Option<(Arc<Comm>, Option<Resource>)>> {
        let litter = self.next_litter();
        let colors = match criterion {
            Some(Criterion::Sharing(resource)) => [resource.color(self.engine()); _],
            Some(Criterion::Unguided) => Resource::ALL.map(|resource| resource.color(self.engine())),
            Some(Criterion::Led(leader)) => [u64::from(leader.job.0) << 32 | u64::from(leader.rank); _],
            None => [NO_COLOR; _],
        };
        let wishes = self.gather_from_all(Wish { colors, key: key.into() }).await?;
        let divides = |&index: &usize| {
            wishes.local.iter().chain(&wishes.remote).any(|other| other.colors[index] != colors[index])
        };
        let (index, resource) = match criterion {
            Some(Criterion::Sharing(resource)) => (0, Some(resource)),
            Some(Criterion::Unguided) => match (0..colors.len()).find(divides) {
                Some(index) => (index, Some(Resource::ALL[index])),
                None => return Ok(None),
            },
            Some(Criterion::Led(_)) | None => (0, None),
        };
        let color = colors[index];
        let key = |other: &Wish| (color != NO_COLOR && other.colors[index] == color).then_some(other.key as i32);
        Ok(litter.child_of(&wishes, key).map(|comm| (comm, resource)))
    }
}
