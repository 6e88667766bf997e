//! Some cases of `bench.c`, with the same steps and output, for the Rust API.
//!
//! Usage: mpirun -n 2 bench CASE:BYTES...

use std::time::Instant;

use volley::op::{Max, Sum};
use volley::{Comm, Result, Window};

const WINDOW: usize = 64;
const WORDS_IN_A_LINE: usize = 8;
const BATCHES: usize = 5;
const SECONDS: f64 = 0.15;

/// Room for some messages of `len` words, in a block as large as in `bench.c`, so that the pages are alike.
fn buffer<T: Copy + Default>(len: usize, messages: usize) -> &'static mut [T] {
    &mut vec![T::default(); len * (WINDOW + 2) + (1 << 19)].leak()[..len * messages]
}

/// Writes every `stride`-th word and the last one.
#[inline(always)]
fn fill(words: &mut [u64], stride: usize, value: u64) {
    let (last, mut at) = (words.len() - 1, 0);
    while at < last {
        words[at] = value.wrapping_add(at as u64);
        at += stride;
    }
    words[last] = value.wrapping_add(last as u64);
}

#[inline(always)]
fn check(words: &[u64], stride: usize, value: u64) {
    let (last, mut at) = (words.len() - 1, 0);
    let mut wrong = words[last] ^ value.wrapping_add(last as u64);
    while at < last {
        wrong |= words[at] ^ value.wrapping_add(at as u64);
        at += stride;
    }
    assert!(wrong == 0, "wrong result");
}

/// The microseconds of a step, which gets a number that grows: the median of some batches on the slowest rank.
#[inline(never)]
fn measure(world: &mut Comm, mut step: impl FnMut(&mut Comm, u64) -> Result<()>) -> Result<f64> {
    let mut stamp = 0;
    let mut batch = |steps: u64| -> Result<f64> {
        world.barrier()?;
        let start = Instant::now();
        for _ in 0..steps {
            stamp += 1;
            step(world, stamp)?;
        }
        let mut seconds = start.elapsed().as_secs_f64();
        world.allreduce_in_place(&mut seconds, Max).map(|()| seconds)
    };
    let mut steps = 1;
    batch(2)?;
    while batch(steps)? < SECONDS / (2 * BATCHES) as f64 {
        steps *= 2;
    }
    let mut times = (0..BATCHES).map(|_| batch(steps)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2] / steps as f64 * 1e6)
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
        let lines = || (0..len.div_ceil(WORDS_IN_A_LINE)).map(|line| line * WORDS_IN_A_LINE);
        lines().for_each(|at| values[at] = (stamp as i64 + rank + at as i64) as f64);
        world.allreduce(values, sums, Sum)?;
        let first = stamp as i64 * ranks + ranks * (ranks - 1) / 2;
        assert!(lines().all(|at| sums[at] == (first + at as i64 * ranks) as f64), "wrong result");
        Ok(())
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
