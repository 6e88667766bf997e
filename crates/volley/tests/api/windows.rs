use volley::op::{Max, Replace, Sum};
use volley::{Comm, ErrorClass, Result, Shape, Window};

use crate::{Particle, class, ring};

#[volley::test(ranks = [1, 3])]
fn puts_and_gets_reach_every_rank(world: &mut Comm) -> Result<()> {
    const LEN: usize = 20_000;
    let ((left, right), rank) = (ring(world), world.rank());
    let of = |rank| Vec::from_iter((rank..rank + LEN).map(Particle::number));
    let mut window = Window::new(world, LEN + 1, Particle::number(7))?;
    window.fence(|epoch| epoch.put(&of(rank), right, 1))?;
    window.with_local(|own| assert_eq!((own[0], &own[1..]), (Particle::number(7), &of(left)[..])))?;

    let (mut all, mut even, mut first) = (of(0), [Particle::number(9); 3], Particle::number(9));
    window.lock_all(|epoch| {
        epoch.get(&mut all, right, 1)?;
        epoch.get(&mut Shape::strided(0, 2, 1, 2)?.of(&mut even)?, right, 1)?;
        volley::scope(|scope| scope.iget(epoch, &mut first, right, 0).map(drop))
    })?;
    assert_eq!((all, even, first), (of(rank), [rank, 9, rank + 1].map(Particle::number), Particle::number(7)));

    let mut words = Window::new(world, 2, 0)?;
    words.fence(|epoch| volley::scope(|scope| scope.iput(epoch, &[4, 5], right, 0).map(drop)))?;
    assert_eq!(words.with_local(|own| own.to_vec())?, [4, 5]);
    Ok(())
}

#[volley::test(ranks = 4)]
fn atomics_and_locks_lose_no_update(world: &mut Comm) -> Result<()> {
    let (rank, mut window) = (world.rank(), Window::new(world, 5, 0)?);
    for _ in 0..100 {
        window.lock_shared(0, |epoch| {
            epoch.fetch_and_op(1, 0, 0, Sum)?;
            epoch.accumulate(&[1, 2], 0, 1, Sum)?;
            let mut seen = epoch.load(0, 3)?;
            while let old = epoch.compare_and_swap(seen, seen + 1, 0, 3)?
                && old != seen
            {
                seen = old;
            }
            epoch.flush(0)
        })?;
        if rank == 0 {
            window.with_local(|own| own[4] = (own[4], std::thread::yield_now()).0 + 1)?;
        } else {
            let mut count = 0;
            window.lock(0, |epoch| epoch.get(&mut count, 0, 4).and_then(|()| epoch.put(&(count + 1), 0, 4)))?;
        }
    }
    window.fence(|epoch| epoch.accumulate(&(rank as i32), 1, 0, Max))?;
    let expected = [[400, 400, 800, 400, 400], [3, 0, 0, 0, 0], [0; 5], [0; 5]][rank];
    assert_eq!(window.with_local(|own| own.to_vec())?, expected);
    let mut flag = Window::new(world, 1, false)?;
    let mut first = [u8::from(!flag.lock_all(|epoch| epoch.fetch_and_op(true, 0, 0, Replace))?)];
    world.allreduce_in_place(&mut first, Sum)?;
    assert_eq!(first, [1]);
    Ok(())
}

#[volley::test]
fn misuse_is_an_error(world: &mut Comm) -> Result<()> {
    let made =
        if world.rank() == 0 { Window::new(world, 1, 7u8).map(drop) } else { Window::new(world, 1, true).map(drop) };
    assert_eq!(class(made), ErrorClass::Type);
    // Types of one name and size, of which each has data where the other has padding.
    let made = if world.rank() == 0 {
        #[derive(Clone, Copy, volley::Data)]
        #[repr(C)]
        struct Pair(u8, u32);
        Window::new(world, 1, Pair(0, 0)).map(drop)
    } else {
        #[derive(Clone, Copy, volley::Data)]
        #[repr(C)]
        struct Pair(u32, u8);
        Window::new(world, 1, Pair(0, 0)).map(drop)
    };
    assert_eq!(class(made), ErrorClass::Type);
    assert_eq!(class(Window::new(world, usize::MAX, 0u32)), ErrorClass::NoMem);
    let mut window = Window::new(world, world.rank(), 0u32)?;
    assert_eq!(class(window.lock(1, |epoch| epoch.put(&[0; 2], 1, 0))), ErrorClass::RmaRange);
    assert_eq!(class(window.lock(1, |epoch| epoch.get(&mut 0, 1, usize::MAX))), ErrorClass::RmaRange);
    assert_eq!(class(window.lock(0, |epoch| epoch.put(&0, 1, 0))), ErrorClass::RmaSync);
    assert_eq!(class(window.lock(2, |_| Ok(()))), ErrorClass::Rank);
    assert_eq!(window.with_local(|own| own.len())?, world.rank());
    Ok(())
}

#[volley::test]
fn memory_stays_until_every_rank_has_dropped_the_window(world: &mut Comm) -> Result<()> {
    let rank = world.rank();
    let mut old = Some(Window::new(world, 100, 0u8)?).filter(|_| rank == 0);
    let mut new = Window::new(world, 100, true)?;
    if let Some(old) = &mut old {
        old.lock(1, |epoch| epoch.put(&[9; 100], 1, 0))?;
    }
    world.barrier()?;
    assert!(new.with_local(|own| own.iter().all(|&flag| flag))?);
    Ok(())
}
