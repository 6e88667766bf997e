//! Cartesian topologies. Ranks run through the last dimension first.

use std::sync::Arc;

use super::topology::Topology;
use super::{Comm, Neighbors, Shape};
use crate::{Error, ErrorClass, PROC_NULL, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub size: u32,
    pub periodic: bool,
    /// The distance in rank between neighbours.
    stride: u32,
}

impl Dimension {
    pub fn coordinate(self, rank: u32) -> u32 {
        rank / self.stride % self.size
    }

    /// A coordinate within the dimension, if it is there or wraps around.
    fn wrap(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.size.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }

    /// The rank that is `distance` further along, or `PROC_NULL`.
    pub fn shift(self, rank: u32, distance: i64) -> i32 {
        let from = self.coordinate(rank);
        let to = self.wrap(i64::from(from) + distance);
        to.map_or(PROC_NULL, |to| (rank - from * self.stride + to * self.stride) as i32)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    dimensions: Vec<Dimension>,
    size: u32,
}

impl Grid {
    /// From the size of each dimension, and whether it is periodic.
    pub fn new(shape: impl IntoIterator<Item = (i32, bool)>) -> Result<Grid> {
        let dimension = |(index, (size, periodic)): (usize, (i32, bool))| match size {
            1.. => Ok(Dimension { size: size as u32, periodic, stride: 0 }),
            _ => Err(Error::new(ErrorClass::Dims, format!("dimension {index} has the size {size}"))
                .with_cure("give each dimension a size of 1 or more; MPI_Dims_create can choose them")),
        };
        let mut dimensions: Vec<_> = shape.into_iter().enumerate().map(dimension).collect::<Result<_>>()?;
        let mut size = 1u32;
        for dimension in dimensions.iter_mut().rev() {
            dimension.stride = size;
            size = size.checked_mul(dimension.size).ok_or_else(|| {
                Error::new(ErrorClass::Dims, "the product of the dimensions is more than any number of ranks")
            })?;
        }
        Ok(Grid { dimensions, size })
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// The rank at one coordinate for each dimension.
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<u32> {
        let offset = |(index, (dimension, &coordinate)): (usize, (&Dimension, &i32))| {
            dimension.wrap(coordinate.into()).map(|wrapped| wrapped * dimension.stride).ok_or_else(|| {
                let cause = format!("coordinate {index} is {coordinate}, outside a dimension that is not periodic");
                Error::new(ErrorClass::Arg, cause).with_cure(format!("pass 0 to {}", dimension.size - 1))
            })
        };
        self.dimensions.iter().zip(coordinates).enumerate().map(offset).sum()
    }

    fn into_topology(self, rank: u32) -> Topology {
        let both_sides = |dimension: &Dimension| [-1, 1].map(|distance| dimension.shift(rank, distance));
        let sources: Vec<i32> = self.dimensions.iter().flat_map(both_sides).collect();
        let neighbors = Neighbors { destinations: sources.clone(), sources, crossed: true };
        Topology { shape: Shape::Cartesian(self), neighbors }
    }
}

impl Comm {
    /// The communicator of the ranks that the grid has room for.
    pub fn with_grid(&self, grid: Grid) -> Result<Option<Arc<Comm>>> {
        self.lay_out(grid.size, |rank| grid.into_topology(rank))
    }

    pub fn grid(&self) -> Result<&Grid> {
        match self.shape() {
            Some(Shape::Cartesian(grid)) => Ok(grid),
            _ => Err(self.lacks("a Cartesian", "MPI_Cart_create")),
        }
    }

    /// The slice through this rank along the dimensions that `remain`.
    pub fn subgrid(&self, remain: &[bool]) -> Result<Arc<Comm>> {
        let all = self.grid()?.dimensions.iter().zip(remain);
        let kept: Vec<Dimension> = all.filter_map(|(&dimension, &remains)| remains.then_some(dimension)).collect();
        let slice = Grid::new(kept.iter().map(|dimension| (dimension.size as i32, dimension.periodic)))?;
        let convert = |rank: u32, from: &[Dimension], to: &[Dimension]| -> u32 {
            from.iter().zip(to).map(|(from, to)| from.coordinate(rank) * to.stride).sum()
        };
        let corner = self.rank - convert(self.rank, &kept, &kept);
        let group = self.group.select((0..slice.size).map(|rank| corner + convert(rank, &slice.dimensions, &kept)));
        let rank = convert(self.rank, &kept, &slice.dimensions);
        let topology = Arc::new(slice.into_topology(rank));
        Ok(self.next_litter().child(group, None, Some(topology)).expect("this process is a member"))
    }
}
