use std::collections::BTreeMap;

use volley::{Any, Comm, Data, ErrorClass, Result, Shape};

use crate::{Kind, Particle, class, ring};

#[volley::test(ranks = [1, 3])]
fn structs_of_any_number_arrive_whole(world: &mut Comm) -> Result<()> {
    let (left, right) = ring(world);
    for len in [0, 1, 100, 50_000] {
        let of = |rank| (rank..rank + len).map(Particle::number).collect::<Vec<_>>();
        let sending = world.isend(of(world.rank()), right, 5)?;
        assert_eq!(world.probe::<Particle>(Any, Any)?.len, len);
        let (received, status) = world.recv_vec::<Particle>(Any, 5)?;
        assert_eq!((received, status.source, status.tag), (of(left), Some(left), 5));
        sending.wait()?;
    }
    assert_eq!(world.try_probe::<u8>(Any, Any)?, None);
    Ok(())
}

#[volley::test(ranks = 1)]
fn fields_travel_in_their_order_without_padding(world: &mut Comm) -> Result<()> {
    #[derive(Clone, Copy, Data)]
    #[repr(C, packed)]
    struct Tight(u8, u32);
    #[derive(Clone, Copy, Data)]
    #[repr(align(64))]
    struct Wide<T, const N: usize>([T; N], (u8, char), Nothing);
    #[derive(Clone, Copy, Data)]
    struct Nothing;

    fn bytes<T: Data>(world: &Comm, data: &impl volley::Buffer<T>) -> Result<Vec<u8>> {
        world.send(data, 0, 0)?;
        Ok(world.recv_vec(0, 0)?.0)
    }
    let expected = [&[1][..], &6f64.to_ne_bytes(), &(-1f64).to_ne_bytes(), &300u16.to_ne_bytes()].concat();
    assert_eq!(bytes(world, &Particle::number(6))?, expected);
    let wide = Wide([Tight(1, u32::MAX); 2], (2, '\0'), Nothing);
    assert_eq!(bytes(world, &[wide; 2])?, [1, 255, 255, 255, 255, 1, 255, 255, 255, 255, 2, 0, 0, 0, 0].repeat(2));
    assert!(bytes(world, &[Nothing; 9])?.is_empty());
    world.send(&Nothing, 0, 0)?;
    assert_eq!(world.recv(&mut Nothing, 0, 0)?.len, 0);
    Ok(())
}

#[volley::test(ranks = 1)]
fn invalid_bytes_fail_and_are_never_seen(world: &mut Comm) -> Result<()> {
    let mut flags = [true; 3];
    world.send(&[1u8, 2, 1], 0, 0)?;
    assert_eq!(class(world.recv(&mut flags, 0, 0)), ErrorClass::Type);
    assert_eq!(flags.map(u8::from), [1, 0, 1]);

    world.send(&[9u8; 4], 0, 0)?;
    assert_eq!(class(world.recv(&mut flags, 0, 0)), ErrorClass::Truncate);
    assert_eq!(flags.map(u8::from), [0; 3]);

    // Half of a new value and half of the old one make a surrogate.
    let mut letter = 'a';
    world.send(&0xD800u16, 0, 0)?;
    assert_eq!(class(world.recv(&mut letter, 0, 0)), ErrorClass::Type);
    assert_eq!(letter, char::REPLACEMENT_CHARACTER);

    world.send(&4u16, 0, 0)?;
    assert_eq!(class(world.recv_vec::<Kind>(0, 0)), ErrorClass::Type);
    world.send(&[0u8; 7], 0, 0)?;
    assert_eq!(class(world.recv_vec::<u32>(0, 0)), ErrorClass::Type);
    world.send(&2u8, 0, 0)?;
    assert_eq!(class(world.irecv(vec![false], 0, 0)?.wait()), ErrorClass::Type);

    let mut grid = [true; 4];
    world.send(&[1u8, 7], 0, 0)?;
    assert_eq!(class(world.recv(&mut Shape::strided(0, 2, 1, 3)?.of(&mut grid)?, 0, 0)), ErrorClass::Type);
    assert_eq!(grid.map(u8::from), [1, 1, 1, 0]);
    Ok(())
}

#[volley::test(ranks = 1)]
fn random_bytes_leave_valid_structs(world: &mut Comm) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let bytes: Vec<u8> = (0..random.usize(..5 * Particle::PACKED)).map(|_| random.u8(..4)).collect();
        let mut room = [Particle::number(0); 4];
        world.send(&bytes, 0, 0)?;
        _ = world.recv(&mut room, 0, 0);
        world.send(&room, 0, 0)?;
        for item in world.recv_vec::<u8>(0, 0)?.0.chunks(Particle::PACKED) {
            assert!(item[0] <= 1 && [3, 300].contains(&u16::from_ne_bytes([item[17], item[18]])), "{item:?}");
        }
    }
    Ok(())
}

#[volley::test(ranks = 1)]
fn shapes_choose_what_indexing_does(world: &mut Comm) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let sizes = [(); 3].map(|()| random.usize(..6));
        let ranges = sizes.map(|size| random.usize(..=size)).map(|end| random.usize(..=end)..end);
        let inside = |at: &usize| {
            let coords = [at / sizes[2] / sizes[1], at / sizes[2] % sizes[1], at % sizes[2]];
            ranges.iter().zip(coords).all(|(range, coord)| range.contains(&coord))
        };
        let block = (Shape::block(sizes, ranges.clone())?, (0..sizes.iter().product()).filter(inside).collect());
        let [start, count, len, gap] = [(); 4].map(|()| random.usize(..5));
        let runs = (0..count).flat_map(|run| (0..len).map(move |item| start + run * (len + gap) + item));
        for (shape, chosen) in [block, (Shape::strided(start, count, len, len + gap)?, Vec::from_iter(runs))] {
            let (all, mut copy): (Vec<_>, _) = ((0..125).map(Particle::number).collect(), [Particle::number(999); 125]);
            let status = world.sendrecv(&shape.of(&all)?, 0, &mut shape.of(&mut copy)?, 0, 0)?;
            assert_eq!((status.len, shape.len()), (chosen.len(), chosen.len()));
            let expected = (0..125).map(|at| Particle::number(if chosen.contains(&at) { at } else { 999 }));
            assert!(copy.into_iter().eq(expected), "{shape:?}");
        }
    }
    Ok(())
}

#[volley::test(ranks = 1)]
fn bad_arguments_are_errors(world: &mut Comm) -> Result<()> {
    assert_eq!(class(world.send(&0, 1, 0)), ErrorClass::Rank);
    assert_eq!(class(world.recv(&mut 0, usize::MAX, 0)), ErrorClass::Rank);
    assert_eq!(class(world.send(&0, 0, u32::MAX)), ErrorClass::Tag);
    assert_eq!(class(world.split(usize::MAX, 0)), ErrorClass::Arg);
    assert_eq!(class(world.cartesian([2], [false])), ErrorClass::Dims);
    assert_eq!(class(world.neighbor_allgather(&0, &mut 0)), ErrorClass::Topology);
    assert_eq!(class(Shape::<u8>::strided(0, 2, 3, 2)), ErrorClass::Arg);
    assert_eq!(class(Shape::<u64>::strided(1, 1 << 31, 1, 1 << 31)), ErrorClass::Count);
    assert_eq!(class(Shape::<u8>::block([2, 2], [0..1, 1..3])), ErrorClass::Arg);
    assert_eq!(class(Shape::strided(1, 2, 1, 2)?.of(&[0u8; 3])), ErrorClass::Buffer);
    let status = world.sendrecv(&1, None, &mut 0, None, 0)?;
    assert_eq!((status.source, status.len), (None, 0));
    Ok(())
}

#[volley::test(ranks = 3)]
fn serde_values_travel(world: &mut Comm) -> Result<()> {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    enum Task {
        Rest,
        Count(BTreeMap<String, usize>),
    }
    let task = |rank| if rank == 0 { Task::Rest } else { Task::Count([("x".repeat(rank * 100), rank)].into()) };
    let ((left, right), rank, all) = (ring(world), world.rank(), Vec::from_iter((0..3).map(task)));
    world.send_value(&task(rank), right, 0)?;
    assert_eq!(world.recv_value::<Task>(left, 0)?.0, task(left));
    world.send_value(&(1u8, 2u8), right, 0)?;
    assert_eq!(class(world.recv_value::<u8>(left, 0)), ErrorClass::Conversion);
    assert_eq!(world.allgather_values(&task(rank))?, all);
    assert_eq!(world.gather_values(&task(rank), 1)?, all[..if rank == 1 { 3 } else { 0 }]);
    assert_eq!(world.scatter_values(if rank == 2 { &all } else { &[][..] }, 2)?, task(rank));
    let mut value = task(rank);
    world.bcast_value(&mut value, 1)?;
    assert_eq!(value, task(1));
    Ok(())
}
