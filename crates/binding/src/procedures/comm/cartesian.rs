//! Cartesian topologies. Ranks are never reordered.

use volley_engine::comm::{Grid, fill_dims};

use crate::prelude::*;

pub fn dims_create(nnodes: u32, ndims: i32, dims: Later<Array<i32>>) -> Result {
    check_ndims(ndims)?;
    let dims = dims.get()?;
    let size = |(index, size): (usize, Result<i32>)| {
        let size = size?;
        ensure!(size >= 0, ERR_DIMS, "dimension {index} has the size {size}"; "pass a size, or 0 to have one chosen");
        Ok(size as u32)
    };
    let mut sizes: Vec<u32> = dims.iter().enumerate().map(size).collect::<Result<_>>()?;
    fill_dims(nnodes, &mut sizes)?;
    dims.write(sizes.into_iter().map(u32::cast_signed))
}

fn check_ndims(ndims: i32) -> Result {
    ensure!(ndims >= 0, ERR_DIMS, "ndims is {ndims}, which is negative");
    Ok(())
}

fn grid(ndims: i32, dims: Later<Vec<i32>>, periods: Later<Vec<bool>>) -> Result<Grid> {
    check_ndims(ndims)?;
    Ok(Grid::new(dims.get()?.into_iter().zip(periods.get()?))?)
}

pub fn cart_create(
    comm_old: &Comm,
    ndims: i32,
    dims: Later<Vec<i32>>,
    periods: Later<Vec<bool>>,
    comm_cart: Out<Handle>,
) -> Result {
    comm_old.give_child(&comm_cart, comm_old.inner.with_grid(grid(ndims, dims, periods)?)?, CommHints::default())
}

pub fn cart_map(
    comm: &Comm,
    ndims: i32,
    dims: Later<Vec<i32>>,
    periods: Later<Vec<bool>>,
    newrank: Out<Option<u32>>,
) -> Result {
    newrank.set(comm.inner.place_among(grid(ndims, dims, periods)?.size())?)
}

pub fn cart_sub(comm: &Comm, remain_dims: Array<bool>, newcomm: Out<Handle>) -> Result {
    let remain = remain_dims.read(comm.inner.grid()?.dimensions().len())?;
    comm.give_child(&newcomm, Some(comm.inner.subgrid(&remain)?), CommHints::default())
}

pub fn cartdim_get(comm: &Comm, ndims: Out<usize>) -> Result {
    ndims.set(comm.inner.grid()?.dimensions().len())
}

pub fn cart_get(comm: &Comm, dims: Array<u32>, periods: Array<bool>, coords: Array<u32>) -> Result {
    cart_coords(comm, comm.inner.rank().into(), coords)?;
    let dimensions = comm.inner.grid()?.dimensions();
    dims.write(dimensions.iter().map(|dimension| dimension.size))?;
    periods.write(dimensions.iter().map(|dimension| dimension.periodic))
}

pub fn cart_coords(comm: &Comm, rank: i64, coords: Array<u32>) -> Result {
    let (dimensions, rank) = (comm.inner.grid()?.dimensions(), comm.inner.group().check_rank(rank)?);
    ensure!(coords.len() >= dimensions.len(), ERR_ARG,
        "maxdims is {}, but the grid has {} dimensions", coords.len(), dimensions.len();
        "size the arrays with MPI_Cartdim_get");
    coords.write(dimensions.iter().map(|dimension| dimension.coordinate(rank)))
}

pub fn cart_rank(comm: &Comm, coords: Array<i32>, rank: Out<u32>) -> Result {
    let grid = comm.inner.grid()?;
    rank.set(grid.rank_at(&coords.read(grid.dimensions().len())?)?)
}

pub fn cart_shift(comm: &Comm, direction: i32, disp: i64, rank_source: Out<i32>, rank_dest: Out<i32>) -> Result {
    let dimensions = comm.inner.grid()?.dimensions();
    let dimension = dimensions.get(direction as usize).ok_or_else(|| {
        error!(ERR_DIMS, "direction is {direction}, but the grid has {} dimensions", dimensions.len();
            "number the dimensions from 0")
    })?;
    rank_source.set(dimension.shift(comm.inner.rank(), -disp))?;
    rank_dest.set(dimension.shift(comm.inner.rank(), disp))
}
