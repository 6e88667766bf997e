//! What all kinds of virtual topology have in common.

use std::sync::Arc;

use super::{Comm, Graph, Grid, Group, Weights};
use crate::{Error, ErrorClass, Result};

pub enum Shape {
    Cartesian(Grid),
    Graph(Graph),
    /// A graph of which each rank knows its own edges, with their weights if it has any.
    Distributed(Option<Weights>),
}

/// The ranks that a neighbourhood collective receives from and sends to, in the order of its blocks.
/// Beyond the border of a grid they are `PROC_NULL`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Neighbors {
    pub sources: Vec<i32>,
    pub destinations: Vec<i32>,
    /// Whether block `i` arrives as block `i ^ 1`: on a grid, what goes to the left comes from the right.
    pub crossed: bool,
}

impl Neighbors {
    /// The order in which to send the blocks, so that receives posted in their own order get the right ones even
    /// where two ranks are neighbours twice, as on a periodic dimension of size 1 or 2.
    pub fn send_order(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let swap = usize::from(self.crossed);
        (0..self.destinations.len()).map(move |block| block ^ swap)
    }
}

pub(super) struct Topology {
    pub shape: Shape,
    pub neighbors: Neighbors,
}

impl Comm {
    pub fn shape(&self) -> Option<&Shape> {
        Some(&self.topology.as_ref()?.shape)
    }

    pub fn neighbors(&self) -> Option<&Neighbors> {
        Some(&self.topology.as_ref()?.neighbors)
    }

    /// This process's rank in a topology of `size` processes, which takes the first ranks and keeps their order.
    pub fn place_among(&self, size: u32) -> Result<Option<u32>> {
        self.require_intra()?;
        if size > self.size() {
            let cause = format!("the topology needs {size} ranks, but the communicator has {}", self.size());
            return Err(Error::new(ErrorClass::Arg, cause).with_cure("start more ranks, or make the topology smaller"));
        }
        Ok(Some(self.rank).filter(|&rank| rank < size))
    }

    /// The child of the first `size` ranks.
    pub(super) fn lay_out(&self, size: u32, topology: impl FnOnce(u32) -> Topology) -> Result<Option<Arc<Comm>>> {
        let litter = self.next_litter();
        Ok(self.place_among(size)?.and_then(|rank| {
            let group: Group = if size == self.size() { self.group.clone() } else { self.group.select(0..size) };
            litter.child(group, None, Some(Arc::new(topology(rank))))
        }))
    }

    /// The error for a communicator that lacks the kind of topology that `constructor` gives.
    #[cold]
    pub(super) fn lacks(&self, wanted: &str, constructor: &str) -> Error {
        let has = match self.shape() {
            None => "no topology",
            Some(Shape::Cartesian(_)) => "a Cartesian topology",
            Some(Shape::Graph(_)) => "a graph topology",
            Some(Shape::Distributed(_)) => "a distributed graph topology",
        };
        Error::new(ErrorClass::Topology, format!("this call needs {wanted} topology, but the communicator has {has}"))
            .with_cure(format!("pass a communicator from {constructor}"))
    }
}
