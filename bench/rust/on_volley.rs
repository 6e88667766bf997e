//! Some cases of `bench.c`, with the same steps and output, for the Rust API.
//!
//! Usage: mpirun -n 2 bench CASE:BYTES...

mod steps;

use std::time::Instant;

use steps::*;
use volley::op::{Max, Sum};
use volley::{Comm, Result, Window};

#[inline(never)]
fn measure(world: &mut Comm, mut step: impl FnMut(&mut Comm, u64) -> Result<()>) -> Result<f64> {
    median(|stamps| {
        world.barrier()?;
        let start = Instant::now();
        for stamp in stamps {
            step(world, stamp)?;
        }
        let mut seconds = start.elapsed().as_secs_f64();
        world.allreduce_in_place(&mut seconds, Max).map(|()| seconds)
    })
}

fn pingpong(world: &mut Comm, len: usize) -> Result<f64> {
    let (rank, words) = (world.rank(), buffer(len, 1));
    measure(world, |world, stamp| {
        if rank == 1 {
            world.recv(words, 0, 0)?;
            check(words, len, stamp);
            fill(words, len, !stamp);
            return world.send(words, 0, 0);
        }
        fill(words, len, stamp);
        world.send(words, 1, 0)?;
        world.recv(words, 1, 0).map(|_| check(words, len, !stamp))
    })
}

fn stream(world: &mut Comm, len: usize) -> Result<f64> {
    let (rank, words) = (world.rank(), buffer(len, WINDOW));
    measure(world, |world, stamp| {
        volley::scope(|scope| {
            for (message, value) in words.chunks_mut(len).zip(stamp..) {
                if rank == 0 {
                    fill(message, WORDS_IN_A_LINE, value);
                    scope.isend(world, message, 1, 0)?;
                } else {
                    scope.irecv(world, message, 0, 0)?;
                }
            }
            Ok(())
        })?;
        if rank == 0 {
            return world.recv(&mut [0u8; 0], 1, 1).map(drop);
        }
        words.chunks(len).zip(stamp..).for_each(|(message, value)| check(message, WORDS_IN_A_LINE, value));
        world.send(&[0u8; 0], 0, 1)
    })
}

fn allreduce(world: &mut Comm, len: usize) -> Result<f64> {
    let (rank, ranks) = (world.rank() as i64, world.size() as i64);
    let (values, sums) = (buffer::<f64>(len, 1), buffer::<f64>(len, 1));
    measure(world, |world, stamp| {
        fill_summands(values, stamp, rank);
        world.allreduce(values, sums, Sum).map(|()| check_sums(sums, stamp, ranks))
    })
}

fn put_get(world: &mut Comm, len: usize) -> Result<f64> {
    let (peer, (sent, fetched)) = ((world.rank() + 1) % world.size(), buffer(len, 2).split_at_mut(len));
    Window::new(world, len, 0)?.lock_all(|epoch| {
        measure(world, |_, stamp| {
            fill(sent, WORDS_IN_A_LINE, stamp);
            epoch.put(sent, peer, 0)?;
            epoch.flush(peer)?;
            epoch.get(fetched, peer, 0)?;
            epoch.flush(peer).map(|()| check(fetched, WORDS_IN_A_LINE, stamp))
        })
    })
}

fn main() {
    volley::run(|world| {
        for request in std::env::args().skip(1) {
            let (name, bytes) = request.split_once(':').ok_or("usage: bench CASE:BYTES...")?;
            let case = match name {
                "pingpong" => pingpong,
                "stream" => stream,
                "allreduce" => allreduce,
                "put_get" => put_get,
                _ => return Err(format!("unknown case {name}").into()),
            };
            let microseconds = case(world, bytes.parse::<usize>()?.div_ceil(8).max(1))?;
            if world.rank() == 0 {
                println!("{request} {microseconds:.4}");
            }
        }
        Ok(())
    })
}
