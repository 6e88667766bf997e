use volley::op::{And, Commutative, Max, Min, Or, Product, Sum, Xor};
use volley::{Comm, Data, ErrorClass, Result, Shape};

use crate::{Particle, class, ring};

/// Runs an operation in its three forms, each of which must turn `into` into `expected`.
macro_rules! check {
    ($comm:ident.$name:ident / $start:ident($data:expr, $into:expr $(, $argument:expr)*) == $expected:expr) => {
        let (data, mut blocking, expected) = (Vec::from_iter($data), Vec::from_iter($into), Vec::from_iter($expected));
        let mut scoped = blocking.clone();
        let (_, owned) = $comm.$start(data.clone(), blocking.clone() $(, $argument)*)?.wait()?;
        volley::scope(|scope| scope.$start($comm, &data, &mut scoped $(, $argument)*).map(drop))?;
        $comm.$name(&data, &mut blocking $(, $argument)*)?;
        assert_eq!([blocking, owned, scoped], [(); 3].map(|()| expected.clone()), stringify!($name));
    };
}

fn move_data<T: Data + PartialEq + std::fmt::Debug>(world: &mut Comm, item: fn(usize) -> T) -> Result<()> {
    let (rank, size, root) = (world.rank(), world.size(), world.size() - 1);
    let (blank, on_root) = (|len| vec![item(9999); len], |len| if rank == root { len } else { 0 });
    let items = |range: std::ops::Range<usize>| range.map(item);
    let (own, all) = (2 * rank..2 * rank + 2, 2 * size);
    check!(world.gather / igather(items(own.clone()), blank(on_root(all)), root) == items(0..on_root(all)));
    check!(world.scatter / iscatter(items(0..on_root(all)), blank(2), root) == items(own.clone()));
    check!(world.allgather / iallgather(items(own.clone()), blank(all)) == items(0..all));
    let transposed = (0..size).map(|from| item(from * size + rank));
    check!(world.alltoall / ialltoall(items(rank * size..(rank + 1) * size), blank(size)) == transposed);

    let (counts, before) = (Vec::from_iter(0..size), |rank| (0..rank).sum::<usize>());
    let (own, all) = (before(rank)..before(rank + 1), before(size));
    check!(world.gatherv / igatherv(items(own.clone()), blank(on_root(all)), &counts, root) == items(0..on_root(all)));
    check!(world.scatterv / iscatterv(items(0..on_root(all)), blank(rank), &counts, root) == items(own.clone()));
    check!(world.allgatherv / iallgatherv(items(own.clone()), blank(all), &counts) == items(0..all));
    let (sent, repeated) = (vec![rank; size], items(own).cycle().take(rank * size));
    check!(world.alltoallv / ialltoallv(repeated, blank(all), &sent, &counts) == items(0..all));

    let mut long = Vec::from_iter(items(rank..rank + 20_000));
    world.bcast(&mut long, root)?;
    assert!(long.into_iter().eq(items(root..root + 20_000)));
    assert_eq!(*world.ibcast(Box::new([item(rank)]), root)?.wait()?, [item(root)]);
    world.ibarrier()?.wait()
}

#[volley::test(ranks = [1, 2, 5])]
fn data_moves_in_every_form(world: &mut Comm) -> Result<()> {
    move_data(world, |number| number as u32)?;
    move_data(world, Particle::number)
}

#[volley::test(ranks = [1, 2, 5])]
fn predefined_operations_reduce(world: &mut Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let sum = |ranks| (0..ranks).sum::<usize>();
    check!(world.allreduce / iallreduce([rank, 1], [0, 0], Sum) == [sum(size), size]);
    check!(world.allreduce / iallreduce([2.0], [0.0], Product) == [2f64.powi(size as i32)]);
    check!(world.allreduce / iallreduce([-(rank as i8)], [9], Min) == [1 - size as i8]);
    check!(world.allreduce / iallreduce([rank > 0, true], [true, false], And) == [false, true]);
    check!(world.allreduce / iallreduce([1u8 << rank], [0], Or) == [(1 << size) - 1]);
    check!(world.allreduce / iallreduce([true], [false], Xor) == [size % 2 == 1]);
    check!(world.reduce / ireduce([rank], [99], Max, 0) == [if rank == 0 { size - 1 } else { 99 }]);
    check!(world.scan / iscan([rank], [99], Sum) == [sum(rank + 1)]);
    check!(world.exscan / iexscan([rank], [99], Sum) == [if rank == 0 { 99 } else { sum(rank) }]);
    check!(world.reduce_scatter / ireduce_scatter(0..size, [0], Sum) == [rank * size]);
    let (counts, own) = (Vec::from_iter(0..size), (sum(rank)..sum(rank + 1)).map(|item| item * size));
    check!(world.reduce_scatterv / ireduce_scatterv(0..sum(size), vec![0; rank], &counts, Sum) == own);

    let mut grid = [1; 6];
    world.allreduce_in_place(&mut Shape::strided(1, 2, 1, 3)?.of(&mut grid)?, Sum)?;
    assert_eq!(grid, [1, size, 1, 1, size, 1]);
    Ok(())
}

#[volley::test(ranks = [2, 5])]
fn closures_reduce_in_rank_order(world: &mut Comm) -> Result<()> {
    /// Decimal digits in a row. It has padding, and needs more alignment than the engine's scratch memory has.
    #[derive(Clone, Copy, Debug, PartialEq, Data)]
    #[repr(align(64))]
    struct Digits(u8, u64);
    let join = |a: Digits, b: Digits| Digits(a.0 + b.0, a.1 * 10u64.pow(b.0.into()) + b.1);
    let of = |ranks: std::ops::Range<usize>| ranks.map(|rank| Digits(1, rank as u64 + 1)).reduce(join).unwrap();
    let (rank, size) = (world.rank(), world.size());
    for len in [1, 9, 10_000] {
        let (own, blank) = (vec![of(rank..rank + 1); len], vec![Digits(0, 0); len]);
        check!(world.allreduce / iallreduce(own.clone(), blank.clone(), join) == vec![of(0..size); len]);
        check!(world.scan / iscan(own, blank, join) == vec![of(0..rank + 1); len]);
        let highest = Commutative(f64::max);
        check!(
            world.allreduce / iallreduce(vec![rank as f64; len], vec![0.0; len], highest)
                == vec![size as f64 - 1.0; len]
        );
    }
    Ok(())
}

#[volley::test]
fn ranks_that_disagree_get_errors_and_valid_values(world: &mut Comm) -> Result<()> {
    let mut flags = [true; 2];
    let unreached = |_: bool, _: bool| -> bool { panic!("the closure has seen an invalid operand") };
    if world.rank() == 0 {
        world.dup()?.bcast(&mut [1u8, 5], 0)?;
        world.dup()?.bcast(&mut [1u8; 3], 0)?;
        _ = world.dup()?.allreduce_in_place(&mut [7u8; 2], |a: u8, _: u8| a);
    } else {
        assert_eq!(class(world.dup()?.bcast(&mut flags, 0)), ErrorClass::Type);
        assert_eq!(flags.map(u8::from), [1, 0]);
        assert_eq!(class(world.dup()?.bcast(&mut flags, 0)), ErrorClass::Truncate);
        assert_eq!(class(world.dup()?.allreduce_in_place(&mut flags, unreached)), ErrorClass::Type);
        assert!(flags.map(u8::from).iter().all(|&bits| bits <= 1));
    }
    assert_eq!(class(world.allgather(&0, &mut [0; 3])), ErrorClass::Count);
    assert_eq!(class(world.alltoall(&[0; 3], &mut [0; 3])), ErrorClass::Count);
    assert_eq!(class(world.allgatherv(&0, &mut [0; 2], &[usize::MAX, 3])), ErrorClass::Count);
    assert_eq!(class(world.allgatherv(&0, &mut [0; 2], &[2])), ErrorClass::Count);
    assert_eq!(class(world.allreduce(&[0; 3], &mut [0; 2], Sum)), ErrorClass::Count);
    assert_eq!(class(world.bcast(&mut 0, 2)), ErrorClass::Rank);
    Ok(())
}

#[volley::test(ranks = 6)]
fn communicators_and_topologies(world: &mut Comm) -> Result<()> {
    let (rank, (left, right)) = (world.rank(), ring(world));
    let third = &mut world.split(rank % 3, -(rank as i32))?;
    check!(third.allgather / iallgather([rank], [0; 2]) == [rank % 3 + 3, rank % 3]);
    assert_eq!(third.group().translate(1, &world.group()), Some(rank % 3));
    let is_over_tcp = std::env::var_os("VOLLEY_TRANSPORTS").is_some();
    assert_eq!(world.split_shared()?.size(), if is_over_tcp { 1 } else { 6 });
    let (low, odd) = (world.group().include([2, 1, 0])?, world.group().include([1, 3, 5])?);
    assert_eq!([low.union(&odd), low.intersection(&odd), low.difference(&odd)].map(|group| group.size()), [5, 1, 2]);
    assert_eq!(world.create(&low)?.map(|comm| comm.rank()), 2usize.checked_sub(rank));

    let mut grid = world.cartesian([0, 2], [true, false])?;
    assert_eq!((grid.dims(), grid.coords()), ([3, 2], [rank / 2, rank % 2]));
    assert_eq!((grid.rank_at([-1, 1]), grid.rank_at([0, 2])), (Some(5), None));
    let (up, down, beside) = ((rank + 4) % 6, (rank + 2) % 6, [(None, Some(rank + 1)), (Some(left), None)][rank % 2]);
    assert_eq!([grid.shift(0, 1), grid.shift(1, 1)], [(Some(up), Some(down)), beside]);
    assert_eq!(grid.sub([true, false])?.rank(), rank / 2);
    let (grid, neighbors) = (&mut *grid, [Some(up), Some(down), beside.0, beside.1]);
    check!(grid.neighbor_allgather / ineighbor_allgather([rank], [99; 4]) == neighbors.map(|at| at.unwrap_or(99)));
    let opposite = (0..4).map(|side| neighbors[side].map_or(99, |at| 4 * at + (side ^ 1)));
    check!(grid.neighbor_alltoall / ineighbor_alltoall(4 * rank..4 * rank + 4, [99; 4]) == opposite);

    let graph = &mut world.graph(&[left], &[right])?;
    let (sent, received) = (vec![rank; rank], vec![left; left]);
    check!(graph.neighbor_alltoallv / ineighbor_alltoallv(sent, vec![0; left], &[rank], &[left]) == received);
    Ok(())
}
