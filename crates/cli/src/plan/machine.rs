//! The cores that a job may use, in an order that keeps neighbours together.

use std::collections::HashMap;

use volley_bootstrap::topology::{CpuSet, Level, Topology};

/// The levels above a core, outermost first.
const BORDERS: [Level; 4] = [Level::Package, Level::Numa, Level::L3Cache, Level::L2Cache];

/// What one rank needs to itself: a core, or one of its hardware threads.
#[derive(Clone, Debug)]
pub struct Seat {
    pub cpus: CpuSet,
    /// Which package, NUMA node, L3 cache, L2 cache and core it is in, each counted across the machine.
    place: [usize; Seat::DEPTH],
}

impl Seat {
    pub const DEPTH: usize = BORDERS.len() + 1;

    pub fn first_cpu(&self) -> u32 {
        *self.cpus.first().expect("a seat has a CPU")
    }

    /// Names the object that holds this seat, `depth` levels in. Past the core, that is the seat itself.
    pub fn object_at(&self, depth: usize) -> usize {
        self.place.get(depth).copied().unwrap_or(self.first_cpu() as usize)
    }

    pub fn object(&self, level: Level) -> usize {
        self.object_at(match level {
            Level::HwThread => Self::DEPTH,
            Level::Core | Level::L1Cache => BORDERS.len(),
            _ => BORDERS.iter().take_while(|&&border| border != level).count(),
        })
    }

    /// A seat for each of its hardware threads.
    pub fn threads(&self) -> impl Iterator<Item = Self> {
        self.cpus.iter().map(|&cpu| Self { cpus: CpuSet::from([cpu]), place: self.place })
    }
}

/// A seat for each core that has a CPU in `allowed`.
pub fn cores(topology: &Topology, allowed: &CpuSet) -> Vec<Seat> {
    let objects = BORDERS.map(|level| {
        let groups = topology.groups(level, allowed).into_iter().enumerate();
        groups.flat_map(|(index, cpus)| cpus.into_iter().map(move |cpu| (cpu, index))).collect::<HashMap<_, _>>()
    });
    let seat = |(core, cpus): (usize, CpuSet)| {
        let first = cpus.first().expect("a group has a CPU");
        Seat { place: std::array::from_fn(|depth| objects.get(depth).map_or(core, |object| object[first])), cpus }
    };
    let mut seats: Vec<_> = topology.groups(Level::Core, allowed).into_iter().enumerate().map(seat).collect();
    seats.sort_by_key(|seat| seat.place);
    seats
}

/// The seats of each object of a level, or of the whole node.
pub fn objects(seats: &[Seat], level: Option<Level>) -> Vec<Vec<&Seat>> {
    let mut places = HashMap::new();
    let mut objects = Vec::new();
    for seat in seats {
        let place = *places.entry(level.map(|level| seat.object(level))).or_insert(objects.len());
        objects.resize(places.len(), Vec::new());
        objects[place].push(seat);
    }
    objects
}

pub fn cpus<'a>(seats: impl IntoIterator<Item = &'a Seat>) -> CpuSet {
    seats.into_iter().flat_map(|seat| &seat.cpus).copied().collect()
}
