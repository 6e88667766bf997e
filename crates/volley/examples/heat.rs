//! Heat spreads along a ring-shaped rod, of which each rank holds a stretch.

use volley::op::{Max, Sum};
use volley::{Comm, Result};

const CELLS: usize = 1000;
const STEPS: usize = 2000;

/// Gives the sum of all temperatures, and the highest.
fn simulate(world: &mut Comm) -> Result<(f64, f64)> {
    let ring = world.cartesian([0], [true])?;
    let (left, right) = ring.shift(0, 1);
    let mut rod = vec![0.0; CELLS + 2];
    rod[1] = if world.rank() == 0 { 100.0 } else { 0.0 };

    for _ in 0..STEPS {
        let [west, first, .., last, east] = &mut rod[..] else { unreachable!("the rod has four cells or more") };
        volley::scope(|scope| {
            scope.irecv(&ring, west, left, 0)?;
            scope.irecv(&ring, east, right, 1)?;
            scope.isend(&ring, last, right, 0)?;
            scope.isend(&ring, first, left, 1)?;
            Ok(())
        })?;
        let inner = rod.windows(3).map(|cells| (cells[0] + 2.0 * cells[1] + cells[2]) / 4.0);
        rod = [0.0].into_iter().chain(inner).chain([0.0]).collect();
    }

    let (mut heat, mut peak) = (rod.iter().sum(), rod.iter().copied().fold(0.0, f64::max));
    world.allreduce_in_place(&mut heat, Sum)?;
    world.allreduce_in_place(&mut peak, Max)?;
    Ok((heat, peak))
}

fn main() {
    volley::run(|world| {
        let (heat, peak) = simulate(world)?;
        if world.rank() == 0 {
            println!("after {STEPS} steps on {} ranks, the heat is {heat:.3} and its peak {peak:.3}", world.size());
        }
        Ok(())
    })
}

#[volley::test(ranks = [1, 4])]
fn no_heat_is_lost(world: &mut Comm) -> Result<()> {
    let (heat, peak) = simulate(world)?;
    assert!((heat - 100.0).abs() < 1e-9 && (peak - 1.2615).abs() < 1e-3, "{heat} {peak}");
    Ok(())
}
