//! Every operation against its definition, on simulated jobs of many shapes, with and without shared memory.

use std::sync::Arc;

use volley_datatype::{Buffer, Datatype, Op, Predefined};

use super::*;
use crate::sim::{Sim, buffer};
use crate::{ErrorClass, Pending};

/// Runs a program on ranks that are placed as `nodes` says. Those of a node get desks if `shares_memory`.
fn simulate<T>(nodes: &[u32], shares_memory: bool, seed: u64, program: impl AsyncFn(Arc<Comm>) -> T) -> Vec<T> {
    let mut sim = Sim::new(nodes.len() as u32, seed);
    (sim.nodes, sim.shares_memory) = (nodes.to_vec(), shares_memory);
    sim.run(program)
}

fn placements() -> Vec<Vec<u32>> {
    let one_node = [1, 2, 3, 7].map(|ranks| vec![0; ranks]);
    let one_each = [2, 5, 6, 8, 11].map(|ranks| (0..ranks).collect());
    let uneven = [vec![0, 0, 0, 1, 2, 2, 3, 3, 3, 3, 3, 4, 5], vec![1, 0, 1, 2, 0, 1, 1]];
    one_node.into_iter().chain(one_each).chain(uneven).collect()
}

/// Runs a program on each placement, with lengths on both sides of each choice of algorithm.
fn on_all_shapes(lens: &[usize], program: impl AsyncFn(&Arc<Comm>, usize, u32)) {
    for (nodes, seed) in placements().iter().zip(0..) {
        for shares_memory in [false, true] {
            simulate(nodes, shares_memory, 2 * seed + u64::from(shares_memory), async |comm| {
                for (&len, turn) in lens.iter().zip(seed as u32..) {
                    program(&comm, len, turn * 5 % comm.size()).await;
                }
            });
        }
    }
}

/// What `from` has for `to`.
fn values(from: u32, to: u32, len: usize) -> Vec<u64> {
    (0..len as u64).map(|index| (u64::from(from) << 44 | u64::from(to) << 24 | index) * 2 + 1).collect()
}

fn blocks(vectors: &mut [Vec<u64>]) -> Blocks {
    vectors.iter_mut().map(|values| buffer(values)).collect()
}

fn for_each_rank(comm: &Comm, block: impl Fn(u32) -> Vec<u64>) -> Vec<Vec<u64>> {
    (0..comm.size()).map(block).collect()
}

/// Composes maps x -> ax + b, whose halves are a and b. That is associative, and does not commute.
struct Compose(Datatype);

fn compose(left: u64, right: u64) -> u64 {
    let ((a, b), (c, d)) = ((left as u32, (left >> 32) as u32), (right as u32, (right >> 32) as u32));
    u64::from(a.wrapping_mul(c)) | u64::from(a.wrapping_mul(d).wrapping_add(b)) << 32
}

impl UserOp for Compose {
    unsafe fn call(&self, left: *mut u8, right: *mut u8, count: usize) -> Result<()> {
        let (left, right) = (left.cast::<u64>(), right.cast::<u64>());
        // SAFETY: both hold `count` items.
        (0..count).for_each(|at| unsafe { *right.add(at) = compose(*left.add(at), *right.add(at)) });
        Ok(())
    }

    fn datatype(&self) -> &Datatype {
        &self.0
    }

    fn is_commutative(&self) -> bool {
        false
    }
}

fn maps(rank: u32, len: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(rank.into());
    (0..len).map(|_| random.u64(..) | 1).collect()
}

fn composed(ranks: std::ops::Range<u32>, len: usize) -> Vec<u64> {
    let combine = |left: Vec<u64>, right: Vec<u64>| left.into_iter().zip(right).map(|(l, r)| compose(l, r)).collect();
    ranks.map(|rank| maps(rank, len)).reduce(combine).unwrap_or_default()
}

fn composing(input: &mut [u64], output: &mut [u64]) -> Allreduce {
    let reduction = Reduction::user(Arc::new(Compose(Predefined::Uint64.into())));
    Allreduce { input: buffer(input), output: buffer(output), reduction }
}

fn summing(data: Buffer, element: Predefined) -> Allreduce {
    let reduction = Reduction::predefined(Op::Sum, &element.into()).unwrap();
    Allreduce { input: data.clone(), output: data, reduction }
}

#[test]
fn nobody_leaves_a_barrier_before_all_have_come() {
    for (nodes, seed) in placements().iter().zip(0..) {
        let arrivals = std::cell::Cell::new(0);
        simulate(nodes, seed % 2 == 0, seed, async |comm| {
            for round in 1..=20 {
                arrivals.set(arrivals.get() + 1);
                comm.barrier().await.unwrap();
                assert!(arrivals.get() >= round * comm.size());
            }
        });
    }
}

#[test]
fn bcast_reaches_every_rank() {
    on_all_shapes(&[0, 1, 30, 31, 700, 17_001], async |comm, len, root| {
        let mut data = values(comm.rank(), 0, len);
        comm.performing(&Bcast { data: buffer(&mut data), root: root as i32 }).await.unwrap();
        assert!(data == values(root, 0, len));
    });
}

#[test]
fn scatter_undoes_gather() {
    on_all_shapes(&[0, 1, 2, 3, 200, 201, 9001], async |comm, len, root| {
        let (me, is_even) = (comm.rank(), len % 3 != 2);
        let len_of = |rank| if is_even { len } else { len * (rank as usize % 3) };
        let (mut own, mut all) = (values(me, 0, len_of(me)), for_each_rank(comm, |rank| vec![0; len_of(rank)]));
        let all_blocks = (me == root).then(|| blocks(&mut all));
        let gather = Gather { own: Some(buffer(&mut own)), all: all_blocks, root: root as i32, is_even };
        comm.performing(&gather).await.unwrap();
        assert!(me != root || all == for_each_rank(comm, |rank| values(rank, 0, len_of(rank))));
        own.fill(0);
        comm.performing(&Scatter(gather)).await.unwrap();
        assert!(own == values(me, 0, len_of(me)));
    });
}

#[test]
fn allgather_gives_all_blocks_to_all() {
    on_all_shapes(&[0, 1, 2, 3, 1500, 1502], async |comm, len, _| {
        let (me, is_even) = (comm.rank(), len % 3 != 2);
        let block = |rank| values(rank, 0, if is_even { len } else { len * (rank as usize % 3) });
        let (mut own, mut all) = (block(me), for_each_rank(comm, |rank| vec![0; block(rank).len()]));
        let allgather = Allgather { own: Some(buffer(&mut own)), all: blocks(&mut all), is_even };
        comm.performing(&allgather).await.unwrap();
        assert!(all == for_each_rank(comm, block));
    });
}

async fn transpose(comm: &Comm, len: usize, is_even: bool, in_place: bool) {
    let me = comm.rank();
    let block = |from, to| values(from, to, if is_even { len } else { len * ((from + to) as usize % 3) });
    let (mut sent, mut received) = (for_each_rank(comm, |to| block(me, to)), for_each_rank(comm, |to| block(me, to)));
    let alltoall = Alltoall { sent: (!in_place).then(|| blocks(&mut sent)), received: blocks(&mut received), is_even };
    comm.performing(&alltoall).await.unwrap();
    assert!(received == for_each_rank(comm, |from| block(from, me)));
}

#[test]
fn alltoall_transposes() {
    on_all_shapes(&[0, 1, 2, 5, 6, 700, 701], async |comm, len, _| {
        transpose(comm, len, len % 3 != 2, len % 2 == 1).await
    });
    simulate(&(0..70).collect::<Vec<_>>(), false, 1, async |comm| {
        for (len, is_even, in_place) in [(1, true, false), (2, true, true), (1, false, false)] {
            transpose(&comm, len, is_even, in_place).await;
        }
    });
}

async fn reduce_in_order(comm: &Comm, len: usize, root: u32) {
    let (mut input, mut output) = (maps(comm.rank(), len), vec![0; len]);
    let expected = composed(0..comm.size(), len);
    let wanted = if comm.rank() == root { len } else { 0 };
    let reduce = Reduce { operands: composing(&mut input, &mut output[..wanted]), root: root as i32 };
    comm.performing(&reduce).await.unwrap();
    assert!(output[..wanted] == expected[..wanted]);
    output.fill(0);
    comm.performing(&composing(&mut input, &mut output)).await.unwrap();
    assert!(output == expected);
    let mut in_place = composing(&mut input, &mut []);
    in_place.output = in_place.input.clone();
    comm.performing(&in_place).await.unwrap();
    assert!(input == expected);
}

#[test]
fn reductions_keep_rank_order() {
    on_all_shapes(&[0, 1, 3, 200, 1111, 4101], async |comm, len, root| reduce_in_order(comm, len, root).await);
}

#[test]
fn long_data_wraps_round_the_slots() {
    for ranks in [2, 3] {
        simulate(&vec![0; ranks], true, 3, async |comm| {
            reduce_in_order(&comm, 150_001, 1).await;
            transpose(&comm, 70_001, true, true).await;
        });
    }
}

#[test]
fn large_nodes_work_in_tiers() {
    for nodes in [vec![0; 37], [vec![0; 2], vec![1; 35], vec![2]].concat()] {
        simulate(&nodes, true, 4, async |comm| {
            for (len, root) in [(1, 0), (2, 8), (700, 14), (3, 36)] {
                reduce_in_order(&comm, len, root).await;
                let mut data = values(comm.rank(), 0, len);
                comm.performing(&Bcast { data: buffer(&mut data), root: root as i32 }).await.unwrap();
                assert!(data == values(root, 0, len));
                comm.barrier().await.unwrap();
            }
        });
    }
}

#[test]
fn scans_and_reduce_scatter_keep_rank_order() {
    on_all_shapes(&[0, 1, 3, 1100], async |comm, len, _| {
        let me = comm.rank();
        for is_exclusive in [false, true] {
            let expected = composed(0..me + u32::from(!is_exclusive), len);
            let (mut input, mut output) = (maps(me, len), vec![0; expected.len()]);
            comm.performing(&Scan { operands: composing(&mut input, &mut output), is_exclusive }).await.unwrap();
            assert!(output == expected);
        }
        let bound = |rank: u32| len * (rank - rank / 3) as usize;
        let (total, own) = (bound(comm.size()), bound(me)..bound(me + 1));
        let (mut input, mut output) = (maps(me, total), vec![0; own.len()]);
        let bounds = (0..=comm.size()).map(|rank| bound(rank) * size_of::<u64>()).collect();
        comm.performing(&ReduceScatter { operands: composing(&mut input, &mut output), bounds }).await.unwrap();
        assert!(output == composed(0..comm.size(), total)[own]);
    });
}

#[test]
fn long_scans_and_reduce_scatters_go_in_pieces_and_in_place() {
    let sum = |ranks: std::ops::Range<u32>, len| {
        let add = |sum: Vec<u64>, rank| sum.iter().zip(values(rank, 0, len)).map(|(a, b)| a + b).collect();
        ranks.fold(vec![0; len], add)
    };
    let operands = |input: &mut [u64], output: &mut [u64], in_place: bool| {
        let output = if in_place { buffer(&mut input[..output.len()]) } else { buffer(output) };
        Allreduce { output, ..summing(buffer(input), Predefined::Uint64) }
    };
    for (ranks, shares_memory) in [(2, true), (3, true), (2, false), (5, false)] {
        simulate(&vec![0; ranks], shares_memory, 6, async |comm| {
            for (me, in_place, variant) in
                [(false, false), (false, true), (true, false), (true, true)].map(|(a, b)| (comm.rank(), a, b))
            {
                let (mut input, mut output) = (values(me, 0, 20_001), vec![0; 20_001]);
                comm.performing(&Scan { operands: operands(&mut input, &mut output, in_place), is_exclusive: variant })
                    .await
                    .unwrap();
                let expected = sum(0..me + u32::from(!variant), output.len());
                assert!(variant && me == 0 || expected == if in_place { input } else { output });

                let bound = |rank: u32| (rank as usize * 140_001).saturating_sub(if variant { 130_000 } else { 0 });
                let (total, own) = (bound(comm.size()), bound(me)..bound(me + 1));
                let (mut input, mut output) = (values(me, 0, total), vec![0; own.len()]);
                let bounds = (0..=comm.size()).map(|rank| bound(rank) * size_of::<u64>()).collect();
                comm.performing(&ReduceScatter { operands: operands(&mut input, &mut output, in_place), bounds })
                    .await
                    .unwrap();
                assert!(if in_place { &input } else { &output }[..own.len()] == sum(0..comm.size(), total)[own]);
            }
        });
    }
}

#[test]
fn rounding_depends_only_on_the_placement() {
    for nodes in placements() {
        let first_sums = [(false, 40), (false, 5000), (true, 40), (true, 5000)].map(|(shares_memory, len)| {
            simulate(&nodes, shares_memory, len as u64, async |comm| {
                let mut random = fastrand::Rng::with_seed(comm.rank().into());
                let mut data: Vec<f64> = (0..len).map(|_| (random.f64() - 0.5) * 1e9f64.powf(random.f64())).collect();
                comm.performing(&summing(buffer(&mut data), Predefined::Double)).await.unwrap();
                data[..40].iter().map(|sum| sum.to_bits()).collect::<Vec<_>>()
            })
        });
        assert!(first_sums.iter().flatten().all(|sums| *sums == first_sums[0][0]), "{nodes:?}");
    }
}

#[test]
fn desks_run_out_and_come_back() {
    simulate(&[0, 0, 0], true, 5, async |world| {
        for _ in 0..3 {
            let comms: Vec<_> = (0..20).map(|_| world.dup()).collect();
            for comm in &comms {
                for _ in 0..10 {
                    reduce_in_order(comm, 2, 0).await;
                }
            }
            let with_desks = comms.iter().filter(|comm| comm.collectives.lane.idle_desk().is_some()).count();
            assert_eq!(with_desks, 14);
            drop(comms);
            world.barrier().await.unwrap();
        }
    });
}

#[test]
fn persistent_operations_start_in_any_order() {
    simulate(&[0, 0, 0, 1, 1], true, 6, async |comm| {
        let mut data = [[0u64]; 3];
        let mut operations = data.each_mut().map(|data| comm.persist(summing(buffer(data), Predefined::Uint64)));
        operations.rotate_left(comm.rank() as usize % 3);
        for round in 0..20 {
            data.iter_mut().zip(round..).for_each(|(data, value)| *data = [value]);
            for request in operations.each_ref().map(|operation| operation.start().unwrap()) {
                Pending::new(comm.engine(), request).await.unwrap();
            }
            assert_eq!(data, [0, 1, 2].map(|index| [5 * (round + index)]));
        }
    });
}

#[test]
fn disagreements_show_both_sides() {
    for shares_memory in [false, true] {
        simulate(&[0, 0], shares_memory, 7, async |comm| {
            let (me, mut data) = (comm.rank() as usize, [0u64; 2]);
            let error = comm.performing(&summing(buffer(&mut data[..=me]), Predefined::Uint64)).await.unwrap_err();
            assert_eq!(error.class(), [ErrorClass::Truncate, ErrorClass::Count][me]);
            assert!(error.cause().contains(" 8") && error.cause().contains(" 16"), "{error}");

            let sum = summing(buffer(&mut data), Predefined::Uint64);
            let error = if me == 0 { comm.barrier().await } else { comm.performing(&sum).await }.unwrap_err();
            assert!(error.cause().contains("MPI_Barrier") && error.cause().contains("MPI_Allreduce"), "{error}");
        });
    }
}

#[test]
fn a_rank_sends_few_messages_if_short_and_few_bytes_if_long() {
    const RANKS: u32 = 16;
    let traffic = |len: usize| {
        let mut sim = Sim::new(RANKS, 8);
        sim.conditions = crate::sim::Conditions::CALM;
        let sum = async |comm: Arc<Comm>| {
            comm.performing(&summing(buffer(&mut vec![0u64; len / 8]), Predefined::Uint64)).await.unwrap();
        };
        sim.run_counting(sum).into_iter().map(|((), traffic)| traffic)
    };
    assert!(traffic(8).all(|traffic| traffic.frames == RANKS.ilog2().into()));
    assert!(traffic(1 << 18).all(|traffic| traffic.payload_bytes < 2 << 18));
}
