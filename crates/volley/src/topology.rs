//! Grids and graphs of ranks.

use std::ops::{Deref, DerefMut};

use volley_engine::comm::{Dimension, Edge, Grid, fill_dims};

use crate::peer::sealed::Rank;
use crate::{Comm, Error, ErrorClass, Result};

/// A communicator whose ranks form a grid of `N` dimensions. The last coordinate runs fastest.
///
/// Its neighbours, for [`Comm::neighbor_alltoall`], are the one before and the one after in each dimension in turn.
///
/// ```
/// volley::run(|world| {
///     let grid = world.cartesian([0, 0], [true, false])?;
///     let (above, below) = grid.shift(0, 1);
///     let mut theirs = [0; 2];
///     grid.sendrecv(&grid.coords(), below, &mut theirs, above, 0)?;
///     assert_eq!((theirs[0] + 1) % grid.dims()[0], grid.coords()[0]);
///     Ok(())
/// })
/// ```
#[derive(Debug)]
pub struct Cartesian<const N: usize>(Comm);

impl Comm {
    /// Arranges all ranks in a grid. Where a size in `dims` is 0, one is chosen that makes the grid most like a cube.
    pub fn cartesian<const N: usize>(&mut self, dims: [usize; N], periodic: [bool; N]) -> Result<Cartesian<N>> {
        let (comm, mut dims) = (self.for_collectives()?, dims.map(|size| size.try_into().unwrap_or(u32::MAX)));
        fill_dims(comm.size(), &mut dims)?;
        let child = comm.with_grid(Grid::new(dims.map(u32::cast_signed).into_iter().zip(periodic))?)?;
        Ok(Cartesian(Comm::new(child.expect("the grid has a place for every rank"))))
    }

    /// A communicator in which this rank's neighbourhood collectives receive from `sources` and send to `dests`.
    ///
    /// ```
    /// volley::run(|world| {
    ///     let (rank, size) = (world.rank(), world.size());
    ///     let mut ring = world.graph(&[(rank + size - 1) % size], &[(rank + 1) % size])?;
    ///     let mut left = [0];
    ///     ring.neighbor_allgather(&rank, &mut left)?;
    ///     assert_eq!((left[0] + 1) % size, rank);
    ///     Ok(())
    /// })
    /// ```
    pub fn graph(&mut self, sources: &[usize], dests: &[usize]) -> Result<Comm> {
        let comm = self.for_collectives()?;
        let edges = |peers: &[usize], edge: fn(u32, u32) -> Edge| -> Result<Vec<Edge>> {
            peers.iter().map(|peer| Ok(edge(peer.among(comm.size())? as u32, comm.rank()))).collect()
        };
        let incoming = edges(sources, |source, destination| Edge { source, destination, weight: 1 })?;
        let outgoing = edges(dests, |destination, source| Edge { source, destination, weight: 1 })?;
        Ok(Comm::new(comm.with_adjacent(&incoming, &outgoing, false)?))
    }

    pub(crate) fn neighbors(&self) -> Result<&volley_engine::comm::Neighbors> {
        self.inner().neighbors().ok_or_else(|| {
            Error::new(ErrorClass::Topology, "the communicator has no topology", "make one with `cartesian` or `graph`")
        })
    }
}

impl<const N: usize> Cartesian<N> {
    fn grid(&self) -> &Grid {
        self.inner().grid().expect("the grid was swapped for another communicator")
    }

    fn each(&self, get: impl Fn(Dimension) -> u32) -> [usize; N] {
        std::array::from_fn(|index| get(self.grid().dimensions()[index]) as usize)
    }

    /// The number of ranks along each dimension.
    pub fn dims(&self) -> [usize; N] {
        self.each(|dimension| dimension.size)
    }

    /// This rank's place.
    pub fn coords(&self) -> [usize; N] {
        self.each(|dimension| dimension.coordinate(self.inner().rank()))
    }

    /// The rank at a place, unless that is beyond a border. Periodic dimensions wrap around.
    pub fn rank_at(&self, coords: [i32; N]) -> Option<usize> {
        self.grid().rank_at(&coords).ok().map(|rank| rank as usize)
    }

    /// The source and the destination for moving data by `distance` along a dimension. Beyond a border there is none.
    ///
    /// # Panics
    /// If `dimension` is not below `N`.
    pub fn shift(&self, dimension: usize, distance: i32) -> (Option<usize>, Option<usize>) {
        let at = |distance| self.grid().dimensions()[dimension].shift(self.inner().rank(), distance).try_into().ok();
        (at(-i64::from(distance)), at(distance.into()))
    }

    /// The row, column or plane through this rank along the dimensions that `remain`.
    pub fn sub(&mut self, remain: [bool; N]) -> Result<Comm> {
        Ok(Comm::new(self.for_collectives()?.subgrid(&remain)?))
    }
}

impl<const N: usize> Deref for Cartesian<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.0
    }
}

impl<const N: usize> DerefMut for Cartesian<N> {
    fn deref_mut(&mut self) -> &mut Comm {
        &mut self.0
    }
}
