use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::sim::{Sim, buffer, dawdle};
use crate::{ANY_SOURCE, JobId, PROC_NULL};

/// Distinct processes: a range, or a shuffle from two jobs.
fn random_members(random: &mut Rng) -> Vec<Process> {
    let (first, step) = (random.u32(0..6), random.usize(1..4));
    let of_job = |job| (first..12).step_by(step).map(move |rank| Process { job: JobId(job), rank });
    let mut members: Vec<_> = of_job(1).collect();
    match random.u8(0..3) {
        0 => {}
        1 => members.reverse(),
        _ => {
            members.extend(of_job(2));
            random.shuffle(&mut members);
        }
    }
    members.truncate(random.usize(0..10));
    members
}

#[test]
fn groups_behave_like_lists() {
    let mut random = Rng::with_seed(1);
    for _ in 0..5000 {
        let (left, right) = (random_members(&mut random), random_members(&mut random));
        let (a, b) = (Group::of(&left), Group::of(&right));
        for process in (0..28).map(|n| Process { job: JobId(n % 2 + 1), rank: n / 2 }) {
            assert_eq!(a.rank_of(process), left.iter().position(|&member| member == process).map(|at| at as u32));
        }
        let list = |group: Group| group.processes().collect::<Vec<_>>();
        let (shared, own): (Vec<_>, Vec<_>) = left.iter().partition(|process| right.contains(process));
        let added = right.iter().filter(|process| !left.contains(process));
        assert_eq!(list(a.union(&b)), Vec::from_iter(left.iter().chain(added).copied()));
        assert_eq!(list(a.intersection(&b)), shared);
        assert_eq!(list(a.difference(&b)), own);
        let expected = match own.is_empty() && left.len() == right.len() {
            _ if left == right => Likeness::SameOrder,
            true => Likeness::SameMembers,
            false => Likeness::Different,
        };
        assert_eq!(a.likeness(&b), expected, "{left:?} {right:?}");
    }
}

#[test]
fn a_selection_stops_at_its_first_bad_rank() {
    let group = Group::consecutive(Process { job: JobId(1), rank: 0 }, 4);
    assert_eq!(group.including(0..).unwrap_err().class(), ErrorClass::Rank);
    assert_eq!(group.including(std::iter::repeat(2)).unwrap_err().class(), ErrorClass::Rank);
    assert_eq!(group.including(0..4).unwrap(), group);
}

fn factorings(product: u32, count: usize, largest: u32) -> Vec<Vec<u32>> {
    if count == 0 {
        return Vec::from_iter((product == 1).then(Vec::new));
    }
    let starting_with =
        |first| factorings(product / first, count - 1, first).into_iter().map(move |rest| [vec![first], rest].concat());
    (1..=largest.min(product)).filter(|&first| product.is_multiple_of(first)).flat_map(starting_with).collect()
}

#[test]
fn dims_are_the_most_balanced_of_all_factorings() {
    for (ranks, count) in (1..800).flat_map(|ranks| (1..6).map(move |count| (ranks, count))) {
        let mut dims = vec![0; count];
        fill_dims(ranks, &mut dims).unwrap();
        let best = factorings(ranks, count, ranks)
            .into_iter()
            .min_by_key(|dims| (dims[0] - dims[count - 1], Vec::from_iter(dims.iter().rev().map(|size| !size))));
        assert_eq!(Some(dims), best);
    }
}

#[test]
fn dims_are_found_for_the_numbers_with_most_divisors_and_fewest() {
    for (ranks, count) in [2_095_133_040, 1 << 30, i32::MAX as u32, 2 * 1_073_741_789, 30_011 * 65_536]
        .into_iter()
        .flat_map(|ranks| (1..40).map(move |count| (ranks, count)))
    {
        let mut dims = vec![0; count];
        fill_dims(ranks, &mut dims).unwrap();
        assert!(dims.iter().product::<u32>() == ranks && dims.iter().rev().is_sorted(), "{dims:?}");
    }
}

fn world_ranks(group: &Group) -> Vec<u32> {
    group.processes().map(|process| process.rank).collect()
}

/// Checks that each peer's message arrives under its rank, and returns the context.
async fn greet(comm: &Comm) -> Context {
    let (mut own, peers) = ([comm.engine().process().rank], comm.peers());
    let sends: Vec<_> =
        (0..peers.size()).map(|peer| comm.sending(&buffer(&mut own), peer as i32, 0).unwrap()).collect();
    for _ in 0..peers.size() {
        let mut heard = [u32::MAX];
        let status = comm.receiving(&buffer(&mut heard), ANY_SOURCE, 0).unwrap().await.unwrap();
        assert_eq!(peers.process(status.source as u32).rank, heard[0]);
    }
    for send in sends {
        send.await.unwrap();
    }
    comm.context()
}

#[test]
fn split_orders_by_key_and_rank_and_every_child_has_its_own_context() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let size = random.u32(1..14);
        let wishes: Vec<_> = (0..size).map(|_| (random.u32(0..4).checked_sub(1), random.i32(-2..2))).collect();
        let contexts = Sim::new(size, seed).run(async |world| {
            let (color, key) = wishes[world.rank() as usize];
            let copy = world.dup();
            let child = copy.split(color, key).await.unwrap();
            assert_eq!(child.is_some(), color.is_some());
            let mut contexts = vec![greet(&copy).await, greet(&world.dup()).await];
            if let Some(child) = child {
                let mut expected: Vec<u32> = (0..size).filter(|&rank| wishes[rank as usize].0 == color).collect();
                expected.sort_by_key(|&rank| wishes[rank as usize].1);
                assert_eq!(world_ranks(child.group()), expected, "seed {seed}");
                contexts.extend([greet(&child).await, greet(&child.dup()).await]);
            }
            contexts
        });
        let colors: HashSet<_> = wishes.iter().filter_map(|wish| wish.0).collect();
        assert_eq!(contexts.into_iter().flatten().collect::<HashSet<_>>().len(), 2 + 2 * colors.len());
    }
}

#[test]
fn overlapping_groups_meet_again_and_again_under_one_tag() {
    for seed in 0..30 {
        let contexts = Sim::new(9, seed).run(async |world| {
            let (mut random, mut made) = (Rng::with_seed(seed), Vec::new());
            for round in 0..8 {
                let mut ranks: Vec<u32> = (0..9).collect();
                random.shuffle(&mut ranks);
                let group = world.group().select(ranks.into_iter().take(random.usize(1..10)));
                for _ in 0..2 {
                    dawdle(world.rank() * 3).await;
                    made.extend(match round % 2 {
                        0 => world.create_group(&group, 7).await.unwrap(),
                        _ => Comm::from_group(world.engine(), &group, b"tag").await.unwrap(),
                    });
                }
            }
            let mut contexts = Vec::new();
            for comm in made {
                contexts.push(greet(&comm).await);
            }
            contexts
        });
        assert_eq!(contexts.into_iter().flatten().collect::<HashSet<_>>().len(), 16, "seed {seed}");
    }
}

#[test]
fn intercommunicators_are_joined_split_and_merged() {
    for (seed, low) in (0..24).zip((1..7).cycle()) {
        Sim::new(7, seed).run(async |world| {
            let (me, is_high) = (world.rank(), world.rank() >= low);
            let (own, other) = if is_high { (low..7, 0..low) } else { (0..low, low..7) };
            let side = world.split(Some(is_high.into()), 0).await.unwrap().unwrap();
            let (leader, other_leader) = (side.size() - 1, (me == own.end - 1).then_some(other.end - 1));
            let joined = if seed % 2 == 0 {
                side.join(leader, other_leader.map(|rank| Bridge::new(&world, rank, 3))).await.unwrap()
            } else {
                let other_leader = other_leader.map(|rank| world.group().process(rank));
                Comm::join_groups(world.engine(), side.group(), leader, Ok(other_leader), b"").await.unwrap().unwrap()
            };
            assert_eq!(world_ranks(joined.peers()), Vec::from_iter(other.clone()));
            greet(&joined).await;
            greet(&joined.dup()).await;

            let alike: Vec<u32> = other.rev().filter(|rank| rank % 2 == me % 2).collect();
            let part = joined.split(Some(me % 2), -(me as i32)).await.unwrap();
            assert_eq!(part.as_ref().map(|part| world_ranks(part.peers())), Some(alike).filter(|all| !all.is_empty()));
            if let Some(part) = part {
                greet(&part).await;
            }

            let merged = joined.merge(!is_high).await.unwrap();
            assert_eq!(world_ranks(merged.group()), Vec::from_iter((low..7).chain(0..low)));
            greet(&merged).await;
            greet(&joined.merge(true).await.unwrap()).await;
        });
    }
}

#[test]
fn ranks_are_split_by_node() {
    let sim = Sim { nodes: vec![1, 0, 1, 2, 0, 1], ..Sim::new(6, 0) };
    for criterion in [Criterion::Sharing(Resource::NODE), Criterion::Unguided] {
        let groups = sim.run(async |world| {
            let (comm, _) = world.split_by(Some(criterion), 0).await.unwrap().unwrap();
            greet(&comm).await;
            world_ranks(comm.group())
        });
        assert_eq!(groups, [&[0, 2, 5][..], &[1, 4], &[0, 2, 5], &[3], &[1, 4], &[0, 2, 5]]);
    }
}

#[test]
fn a_grid_has_neighbours_and_slices() {
    let seen = Sim::new(13, 0).run(async |world| {
        let comm: Arc<Comm> = world.with_grid(Grid::new([(2, true), (3, false), (2, false)]).unwrap()).unwrap()?;
        let slice = comm.subgrid(&[true, false, true]).unwrap();
        greet(&slice).await;
        Some((comm.neighbors()?.sources.clone(), world_ranks(slice.group()), slice.neighbors()?.sources.clone()))
    });
    assert_eq!(seen[11], Some((vec![5, 5, 9, PROC_NULL, 10, PROC_NULL], vec![4, 5, 10, 11], vec![1, 1, 2, PROC_NULL])));
    assert_eq!(seen[12], None);
}

#[test]
fn edges_reach_both_their_ends_in_one_order() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (size, most) = (random.u32(1..9), if seed % 8 == 0 { 20_000 } else { 6 });
        let edges_of_a_rank = |_| {
            let count = random.usize(0..most);
            let edge =
                |_| Edge { source: random.u32(0..size), destination: random.u32(0..size), weight: random.u32(..) };
            (0..count).map(edge).collect()
        };
        let given: Vec<Vec<Edge>> = (0..size).map(edges_of_a_rank).collect();
        Sim::new(size, seed).run(async |world| {
            let me = world.rank();
            let comm = world.with_edges(&given[me as usize], true).await.unwrap();
            let (neighbors, weights) = comm.adjacent().unwrap();
            let all = given.iter().flatten();
            let incoming =
                all.clone().filter(|edge| edge.destination == me).map(|edge| (edge.source as i32, edge.weight));
            let outgoing = all.filter(|edge| edge.source == me).map(|edge| (edge.destination as i32, edge.weight));
            assert_eq!((neighbors.sources.clone(), weights.unwrap().sources.clone()), incoming.unzip());
            assert_eq!((neighbors.destinations.clone(), weights.unwrap().destinations.clone()), outgoing.unzip());
        });
    }
}
