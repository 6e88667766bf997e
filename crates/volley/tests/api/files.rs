use volley::{Comm, ErrorClass, File, Result, Shape};

use crate::{Particle, class};

fn path(world: &mut Comm) -> Result<String> {
    let mut path = format!("{}/file-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    world.bcast_value(&mut path, 0).map(|()| path)
}

#[volley::test(ranks = [1, 3])]
fn interleaved_structs_are_stored_without_padding(world: &mut Comm) -> Result<(), Box<dyn std::error::Error>> {
    let (rank, size, path) = (world.rank(), world.size(), path(world)?);
    let own = Vec::from_iter((0..1000).map(|index| Particle::number(index * size + rank)));
    let mut file = File::create(world, &path)?;
    if rank == 0 {
        file.write_at(b"head", 0)?;
    }
    file.set_view(4, &Shape::<Particle>::strided(rank, 1, 1, size)?)?;
    file.write_at_all(&own, 0)?;
    file.sync()?;
    let mut again = vec![Particle::number(1); 999];
    assert_eq!((file.read_at_all(&mut again, Particle::PACKED as u64)?, &again[..]), (999, &own[1..]));
    file.close()?;

    let file = File::open(world, &path)?;
    assert_eq!(file.size()?, (4 + 1000 * size * Particle::PACKED) as u64);
    let mut all = vec![Particle::number(1); 5000];
    assert_eq!(file.read_at(&mut all, 4)?, 1000 * size);
    assert!(all.into_iter().take(1000 * size).eq((0..1000 * size).map(Particle::number)));

    let mut flags = [true; 4];
    assert_eq!((class(file.read_at(&mut flags, 0)), flags.map(u8::from)), (ErrorClass::Type, [0; 4]));
    assert_eq!(class(file.write_at(&0, 0)), ErrorClass::ReadOnly);
    assert_eq!(class(file.read_at(&mut 0, u64::MAX)), ErrorClass::Arg);
    drop(file);
    assert_eq!(File::create(world, &path)?.size()?, 0);
    world.barrier()?;
    if rank == 0 {
        std::fs::remove_file(&path)?;
    }
    assert_eq!(class(File::open(world, path + ".missing")), ErrorClass::NoSuchFile);
    Ok(())
}
