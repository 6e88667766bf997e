//! Graph topologies: whole on every rank, or distributed.

use std::collections::BTreeMap;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::topology::Topology;
use super::{Comm, Neighbors, Shape};
use crate::{Error, ErrorClass, Result};

/// A whole graph, in the standard's form: the edges of node `i` end at `index[i]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    index: Vec<u32>,
    edges: Vec<i32>,
}

impl Graph {
    /// `edges` has as many entries as the last of `index` says.
    pub fn new(index: Vec<u32>, edges: Vec<i32>) -> Result<Graph> {
        assert_eq!(edges.len(), index.last().map_or(0, |&count| count as usize));
        if let Some(node) = index.windows(2).position(|pair| pair[0] > pair[1]) {
            let cause = format!("index falls from {} to {} at node {}", index[node], index[node + 1], node + 1);
            return Err(Error::new(ErrorClass::Arg, cause).with_cure("give the running total of the nodes' degrees"));
        }
        if let Some(at) = edges.iter().position(|&node| node as usize >= index.len()) {
            let cause = format!("edge {at} leads to node {}, but the graph has {} nodes", edges[at], index.len());
            return Err(Error::new(ErrorClass::Arg, cause).with_cure("number the nodes from 0"));
        }
        Ok(Graph { index, edges })
    }

    pub fn index(&self) -> &[u32] {
        &self.index
    }

    pub fn edges(&self) -> &[i32] {
        &self.edges
    }

    pub fn neighbors_of(&self, node: u32) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        &self.edges[start as usize..self.index[node as usize] as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Edge {
    pub source: u32,
    pub destination: u32,
    pub weight: u32,
}

/// The weights of a rank's edges, in the order of its [`Neighbors`].
#[derive(Debug, PartialEq, Eq)]
pub struct Weights {
    pub sources: Vec<u32>,
    pub destinations: Vec<u32>,
}

impl Comm {
    /// The communicator of as many ranks as the graph has nodes.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Arc<Comm>>> {
        self.lay_out(graph.index.len() as u32, |rank| {
            let sources = graph.neighbors_of(rank).to_vec();
            let neighbors = Neighbors { destinations: sources.clone(), sources, crossed: false };
            Topology { shape: Shape::Graph(graph), neighbors }
        })
    }

    pub fn graph(&self) -> Result<&Graph> {
        match self.shape() {
            Some(Shape::Graph(graph)) => Ok(graph),
            _ => Err(self.lacks("a graph", "MPI_Graph_create")),
        }
    }

    /// A distributed graph, from each rank's own edges.
    pub fn with_adjacent(&self, incoming: &[Edge], outgoing: &[Edge], weighted: bool) -> Result<Arc<Comm>> {
        self.require_intra()?;
        let sources = incoming.iter().map(|edge| edge.source as i32).collect();
        let destinations = outgoing.iter().map(|edge| edge.destination as i32).collect();
        let weights_of = |edges: &[Edge]| edges.iter().map(|edge| edge.weight).collect();
        let weights = weighted.then(|| Weights { sources: weights_of(incoming), destinations: weights_of(outgoing) });
        let neighbors = Neighbors { sources, destinations, crossed: false };
        Ok(self.next_litter().twin(Some(Arc::new(Topology { shape: Shape::Distributed(weights), neighbors }))))
    }

    /// A distributed graph, of which any rank may give any edges. Both ends list parallel edges in the same order.
    pub async fn with_edges(&self, edges: &[Edge], weighted: bool) -> Result<Arc<Comm>> {
        self.require_intra()?;
        let mut letters: BTreeMap<u32, Vec<Edge>> = BTreeMap::new();
        for &edge in edges {
            letters.entry(edge.source).or_default().push(edge);
            if edge.destination != edge.source {
                letters.entry(edge.destination).or_default().push(edge);
            }
        }
        let own = self.post_letters(&Vec::from_iter(letters)).await?;
        let ending_here =
            |end: fn(&Edge) -> u32| Vec::from_iter(own.iter().copied().filter(|edge| end(edge) == self.rank));
        self.with_adjacent(&ending_here(|edge| edge.destination), &ending_here(|edge| edge.source), weighted)
    }

    /// This rank's part of a distributed graph.
    pub fn adjacent(&self) -> Result<(&Neighbors, Option<&Weights>)> {
        match self.topology.as_deref() {
            Some(Topology { shape: Shape::Distributed(weights), neighbors }) => Ok((neighbors, weights.as_ref())),
            _ => Err(self.lacks("a distributed graph", "MPI_Dist_graph_create or MPI_Dist_graph_create_adjacent")),
        }
    }
}
