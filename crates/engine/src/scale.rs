//! Holds the costs of large simulated jobs against their formulas.
//!
//! A step is a message on the longest chain of messages. The ranks of a node use messages here too, where a real job
//! takes one step on its desks. `cargo test -p volley-engine --release scale -- --ignored --nocapture` prints a table.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use volley_datatype::{Op, Predefined};

use crate::Comm;
use crate::coll::{Allreduce, Bcast, Reduction};
use crate::sim::{Conditions, Sim, Traffic, buffer};

const RANKS_A_NODE: u32 = 64;

thread_local!(static HEAP: Cell<isize> = const { Cell::new(0) });

/// Counts each thread's bytes. A simulated job has one thread.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set(HEAP.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HEAP.set(HEAP.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

/// The most that any rank has sent, and the heap that a rank holds on average when the last one ends.
fn cost(ranks: u32, operation: impl AsyncFn(&Arc<Comm>)) -> (Traffic, u64) {
    let nodes = (0..ranks).map(|rank| rank / RANKS_A_NODE).collect();
    let sim = Sim {
        conditions: Conditions { max_payload: 1 << 20, ..Conditions::CALM },
        nodes,
        is_in_lockstep: true,
        ..Sim::new(ranks, 1)
    };
    let (before, held) = (HEAP.get(), Cell::new(0));
    let ranks = sim.run_counting(async |world| {
        operation(&world).await;
        held.set(HEAP.get() - before);
        world
    });
    let most = |of: fn(&Traffic) -> u64| ranks.iter().map(|(_, traffic)| of(traffic)).max().unwrap_or(0);
    let traffic = Traffic {
        steps: most(|it| it.steps),
        frames: most(|it| it.frames),
        payload_bytes: most(|it| it.payload_bytes),
    };
    (traffic, held.get() as u64 / ranks.len() as u64)
}

fn check(ranks: u32) {
    let (p, log) = (u64::from(ranks), u64::from(ranks.ilog2()));
    let hold = |name: &str, (traffic, heap): (Traffic, u64), steps: u64, bytes: u64| {
        let Traffic { frames, payload_bytes, .. } = traffic;
        println!("| {ranks} | {name} | {} | {frames} | {payload_bytes} | {} |", traffic.steps, heap / 1024);
        assert!(traffic.steps <= steps && frames <= 3 * log && payload_bytes <= bytes, "{name}: {traffic:?}");
        // A rank has a word for each peer up to the highest that it has met, and some state for each that it has.
        assert!(heap <= (16 << 10) + 2048 * log + 12 * p, "{name}: {heap} bytes");
    };
    let layout = volley_bootstrap::protocol::Layout {
        nodes: (0..ranks).map(|rank| rank / RANKS_A_NODE).collect(),
        ..volley_bootstrap::protocol::Layout::default()
    };
    let start_up = volley_bootstrap::protocol::frame(&layout).len() as u64;
    println!("| {ranks} | start-up | | | {start_up} | |");
    assert!(start_up <= 16 + 2 * p);
    // Up and down within a node, and once across the nodes.
    let tiered = log + u64::from(RANKS_A_NODE.ilog2());
    hold("barrier", cost(ranks, async |world| world.barrier().await.unwrap()), tiered, 0);
    let allreduce = async |world: &Arc<Comm>| {
        let (mut sum, reduction) = ([1u64], Reduction::predefined(Op::Sum, &Predefined::Uint64.into()).unwrap());
        world.performing(&Allreduce { input: buffer(&mut sum), output: buffer(&mut sum), reduction }).await.unwrap();
        assert_eq!(sum[0], p);
    };
    hold("allreduce", cost(ranks, allreduce), tiered, 8 * log);
    let bcast = async |world: &Arc<Comm>| {
        let mut root = [u64::from(world.rank())];
        world.performing(&Bcast { data: buffer(&mut root), root: ranks as i32 - 1 }).await.unwrap();
        assert_eq!(root[0], p - 1);
    };
    hold("bcast", cost(ranks, bcast), tiered, 8 * log);
    hold("dup", cost(ranks, async |world| assert_eq!(world.dup().size(), ranks)), 0, 0);
    let split = async |world: &Arc<Comm>| {
        assert_eq!(world.split(Some(world.rank() % 8), 0).await.unwrap().unwrap().size(), ranks / 8);
    };
    // Past the eager limit, a round has a handshake.
    hold("split", cost(ranks, split), log + 2, 8 * p);
    let agree = async |world: &Arc<Comm>| world.collective().agree("job", Ok(())).await.unwrap();
    hold("agreement", cost(ranks, agree), 2 * log, 4 * log);
}

#[test]
fn costs_grow_as_their_formulas_say() {
    [64, 512].into_iter().for_each(check);
}

#[test]
#[ignore = "takes several gigabytes"]
fn costs_grow_as_their_formulas_say_up_to_16384_ranks() {
    [64, 1024, 16384].into_iter().for_each(check);
}
