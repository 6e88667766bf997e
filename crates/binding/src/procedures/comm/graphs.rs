//! Graph and distributed graph topologies. Ranks are never reordered.

use volley_engine::comm::{Edge, Graph};

use crate::prelude::*;

fn graph(index: Vec<u32>, edges: Array<i32>) -> Result<Graph> {
    let edges = edges.read(index.last().map_or(0, |&count| count as usize))?;
    Ok(Graph::new(index, edges)?)
}

pub fn graph_create(comm_old: &Comm, index: Vec<u32>, edges: Array<i32>, comm_graph: Out<Handle>) -> Result {
    comm_old.give_child(&comm_graph, comm_old.inner.with_graph(graph(index, edges)?)?, CommHints::default())
}

pub fn graph_map(comm: &Comm, index: Vec<u32>, edges: Array<i32>, newrank: Out<Option<u32>>) -> Result {
    newrank.set(comm.inner.place_among(graph(index, edges)?.index().len() as u32)?)
}

pub fn graphdims_get(comm: &Comm, nnodes: Out<usize>, nedges: Out<usize>) -> Result {
    let graph = comm.inner.graph()?;
    nnodes.set(graph.index().len())?;
    nedges.set(graph.edges().len())
}

pub fn graph_get(comm: &Comm, index: Array<u32>, edges: Array<i32>) -> Result {
    let graph = comm.inner.graph()?;
    index.write(graph.index().iter().copied())?;
    edges.write(graph.edges().iter().copied())
}

fn neighbors_of(comm: &Comm, rank: i64) -> Result<&[i32]> {
    Ok(comm.inner.graph()?.neighbors_of(comm.inner.group().check_rank(rank)?))
}

pub fn graph_neighbors_count(comm: &Comm, rank: i64, nneighbors: Out<usize>) -> Result {
    nneighbors.set(neighbors_of(comm, rank)?.len())
}

pub fn graph_neighbors(comm: &Comm, rank: i64, neighbors: Array<i32>) -> Result {
    neighbors.write(neighbors_of(comm, rank)?.iter().copied())
}

fn is_weighted(weights: Array<u32>) -> bool {
    weights.address() != consts::UNWEIGHTED
}

/// The edges between pairs of ranks, each with its weight.
fn edges(comm: &Comm, ends: Vec<(i64, i64)>, weights: Array<u32>) -> Result<Vec<Edge>> {
    let weights = if is_weighted(weights) { weights.read(ends.len())? } else { vec![1; ends.len()] };
    let group = comm.inner.group();
    let edge = |((source, destination), weight)| {
        Ok(Edge { source: group.check_rank(source)?, destination: group.check_rank(destination)?, weight })
    };
    ends.into_iter().zip(weights).map(edge).collect()
}

pub fn dist_graph_create_adjacent(
    comm_old: &Comm,
    sources: Vec<i64>,
    sourceweights: Array<u32>,
    destinations: Vec<i64>,
    destweights: Array<u32>,
    info: Option<&Info>,
    comm_dist_graph: Out<Handle>,
) -> Result {
    let me = i64::from(comm_old.inner.rank());
    let incoming = edges(comm_old, sources.into_iter().map(|source| (source, me)).collect(), sourceweights)?;
    let outgoing = edges(comm_old, destinations.into_iter().map(|dest| (me, dest)).collect(), destweights)?;
    let weighted = is_weighted(sourceweights) && is_weighted(destweights);
    let child = comm_old.inner.with_adjacent(&incoming, &outgoing, weighted)?;
    comm_old.give_child(&comm_dist_graph, Some(child), CommHints::new(info))
}

pub fn dist_graph_create(
    comm_old: &Comm,
    sources: Vec<i64>,
    degrees: Vec<usize>,
    destinations: Array<i64>,
    weights: Array<u32>,
    info: Option<&Info>,
    comm_dist_graph: Out<Handle>,
) -> Result {
    let destinations = destinations.read(degrees.iter().sum())?;
    let sources = sources.into_iter().zip(degrees).flat_map(|(source, degree)| std::iter::repeat_n(source, degree));
    let edges = edges(comm_old, sources.zip(destinations).collect(), weights)?;
    let child = runtime::engine().block_on(comm_old.inner.with_edges(&edges, is_weighted(weights)))?;
    comm_old.give_child(&comm_dist_graph, Some(child), CommHints::new(info))
}

pub fn dist_graph_neighbors_count(
    comm: &Comm,
    indegree: Out<usize>,
    outdegree: Out<usize>,
    weighted: Out<bool>,
) -> Result {
    let (neighbors, weights) = comm.inner.adjacent()?;
    indegree.set(neighbors.sources.len())?;
    outdegree.set(neighbors.destinations.len())?;
    weighted.set(weights.is_some())
}

pub fn dist_graph_neighbors(
    comm: &Comm,
    sources: Array<i32>,
    sourceweights: Array<u32>,
    destinations: Array<i32>,
    destweights: Array<u32>,
) -> Result {
    let (neighbors, weights) = comm.inner.adjacent()?;
    sources.write(neighbors.sources.iter().copied())?;
    destinations.write(neighbors.destinations.iter().copied())?;
    let Some(weights) = weights else { return Ok(()) };
    [(sourceweights, sources.len(), &weights.sources), (destweights, destinations.len(), &weights.destinations)]
        .into_iter()
        .filter(|&(array, ..)| is_weighted(array))
        .try_for_each(|(array, room, weights)| array.with_len(room.min(weights.len()))?.write(weights.iter().copied()))
}
