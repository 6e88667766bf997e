//! The messages and the reduction of `on_volley.rs`, for the crate `mpi`.

mod steps;

use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::request::{RequestCollection, multiple_scope};
use mpi::topology::SimpleCommunicator as Comm;
use mpi::traits::*;
use steps::*;

#[inline(never)]
fn measure(world: &Comm, mut step: impl FnMut(u64)) -> f64 {
    let Ok(microseconds) = median::<std::convert::Infallible>(|stamps| {
        world.barrier();
        let (start, mut seconds) = (Instant::now(), 0.0);
        stamps.for_each(&mut step);
        world.all_reduce_into(&start.elapsed().as_secs_f64(), &mut seconds, SystemOperation::max());
        Ok(seconds)
    });
    microseconds
}

fn pingpong(world: &Comm, len: usize) -> f64 {
    let (rank, peer, words) = (world.rank(), world.process_at_rank(1 - world.rank()), buffer(len, 1));
    measure(world, |stamp| {
        if rank == 1 {
            peer.receive_into_with_tag(words, 0);
            check(words, len, stamp);
            fill(words, len, !stamp);
            return peer.send(words);
        }
        fill(words, len, stamp);
        peer.send(words);
        peer.receive_into_with_tag(words, 0);
        check(words, len, !stamp);
    })
}

fn stream(world: &Comm, len: usize) -> f64 {
    let (rank, peer, words) = (world.rank(), world.process_at_rank(1 - world.rank()), buffer(len, WINDOW));
    measure(world, |stamp| {
        multiple_scope(WINDOW, |scope, requests: &mut RequestCollection<[u64]>| {
            for (message, value) in words.chunks_mut(len).zip(stamp..) {
                if rank == 0 {
                    fill(message, WORDS_IN_A_LINE, value);
                    requests.add(peer.immediate_send(scope, &*message));
                } else {
                    requests.add(peer.immediate_receive_into_with_tag(scope, message, 0));
                }
            }
            requests.wait_all(&mut Vec::with_capacity(WINDOW));
        });
        if rank == 0 {
            peer.receive_into_with_tag(&mut [0u8; 0][..], 1);
            return;
        }
        words.chunks(len).zip(stamp..).for_each(|(message, value)| check(message, WORDS_IN_A_LINE, value));
        peer.send_with_tag(&[0u8; 0][..], 1);
    })
}

fn allreduce(world: &Comm, len: usize) -> f64 {
    let (rank, ranks, values, sums) = (world.rank().into(), world.size().into(), buffer(len, 1), buffer(len, 1));
    measure(world, |stamp| {
        fill_summands(values, stamp, rank);
        world.all_reduce_into(values, sums, SystemOperation::sum());
        check_sums(sums, stamp, ranks);
    })
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    for request in std::env::args().skip(1) {
        let (name, bytes) = request.split_once(':').expect("usage: bench CASE:BYTES...");
        let case = match name {
            "pingpong" => pingpong,
            "stream" => stream,
            "allreduce" => allreduce,
            _ => continue,
        };
        let microseconds = case(&world, bytes.parse::<usize>().expect("a size").div_ceil(8).max(1));
        if world.rank() == 0 {
            println!("{request} {microseconds:.4}");
        }
    }
}
