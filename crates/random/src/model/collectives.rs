//! The collectives, by their definitions.

use super::comms::View;
use super::{BLANK, Bytes, Dice, combine};
use crate::program::{Collective, Kind};

/// One rank's part in one round. A list is empty if the rank has no such buffer.
pub struct Duty {
    pub kind: Kind,
    pub root: usize,
    pub sent: Vec<Bytes>,
    pub received: Vec<Bytes>,
    /// What the blocks of `received` hold at the start, if the operation is in place.
    pub before: Option<Vec<Bytes>>,
    /// Where the blocks of a reduce-scatter start and end, in bytes.
    pub bounds: Vec<usize>,
}

pub fn duty(view: &View, call: &Collective, dice: Dice, round: usize) -> Duty {
    let (me, rank, peers, root) = (view.me, view.rank(), view.peers(), view.member(call.root));
    let (is_intra, is_root, is_served) = (view.remote.is_none(), me == root, peers.contains(&root));
    let in_place = call.in_place && is_intra;
    let whole = call.len * call.width;
    // An exchange in place needs the same length both ways.
    let len = |from: usize, to: usize| {
        let mut random = dice.rng(if in_place { [0, from.min(to), from.max(to)] } else { [0, from, to] });
        if call.is_even { whole } else { random.usize(..=call.len) * random.usize(..4).min(1) * call.width }
    };
    let block = |from, to| dice.bytes([1, round, from, to], len(from, to));
    let operand = |from, len| dice.bytes([2, round, from], len);
    let sum = |ranks: &[usize], len| {
        let mut sum = operand(ranks[0], len);
        ranks[1..].iter().for_each(|&from| combine(call.op, call.width, &mut sum, &operand(from, len)));
        sum
    };
    let each = |block: &dyn Fn(usize) -> Bytes| peers.iter().copied().map(block).collect::<Vec<_>>();
    let only_if = |has: bool, blocks: &dyn Fn() -> Vec<Bytes>| if has { blocks() } else { Vec::new() };

    let kind = match call.kind {
        Kind::Neighbors if view.topology.is_none() => Kind::Alltoall,
        Kind::Scan | Kind::Exscan if !is_intra => Kind::Allreduce,
        kind => kind,
    };
    let mut bounds = Vec::new();
    let (mut sent, received) = match kind {
        Kind::Barrier => Default::default(),
        Kind::Bcast => {
            let data = || vec![operand(root, whole)];
            (only_if(is_root, &data), only_if(is_served && !is_root, &data))
        }
        Kind::Gather => {
            (only_if(is_served, &|| vec![block(me, root)]), only_if(is_root, &|| each(&|from| block(from, me))))
        }
        Kind::Scatter => (
            only_if(is_root, &|| each(&|to| block(me, to))),
            only_if(is_served && !(is_root && in_place), &|| vec![block(root, me)]),
        ),
        Kind::Allgather => (vec![block(me, me)], each(&|from| block(from, from))),
        Kind::Alltoall => (each(&|to| block(me, to)), each(&|from| block(from, me))),
        Kind::Neighbors => {
            let topology = view.topology.as_ref().expect("a topology");
            let arriving = |source: &Option<_>| source.map_or(vec![BLANK; whole], |(from, index)| block(from, index));
            (
                (0..topology.outdegree).map(|index| block(me, index)).collect(),
                topology.sources.iter().map(arriving).collect(),
            )
        }
        Kind::Reduce => {
            (only_if(is_served, &|| vec![operand(me, whole)]), only_if(is_root, &|| vec![sum(peers, whole)]))
        }
        Kind::Allreduce => (vec![operand(me, whole)], vec![sum(peers, whole)]),
        Kind::Scan => (vec![operand(me, whole)], vec![sum(&peers[..=rank], whole)]),
        Kind::Exscan => (vec![operand(me, whole)], only_if(rank > 0, &|| vec![sum(&peers[..rank], whole)])),
        Kind::ReduceScatter => {
            // Both groups of an intercommunicator must be able to cut the same total evenly.
            let size = view.group.len();
            let total = call.len * size * view.remote.as_ref().map_or(1, Vec::len);
            let mut random = dice.rng([3]);
            let cut = |rank| if call.is_even { rank * total / size } else { random.usize(..=total) };
            bounds = (1..size).map(cut).chain([0, total]).map(|cut| cut * call.width).collect();
            bounds.sort_unstable();
            (vec![operand(me, bounds[size])], vec![sum(peers, bounds[size])[bounds[rank]..bounds[rank + 1]].to_vec()])
        }
    };
    let before = match kind {
        _ if !in_place || received.is_empty() => None,
        Kind::Barrier | Kind::Bcast | Kind::Scatter | Kind::Neighbors => None,
        Kind::Gather | Kind::Allgather => Some([vec![Vec::new(); rank], std::mem::take(&mut sent)].concat()),
        _ => Some(std::mem::take(&mut sent)),
    };
    Duty { kind, root, sent, received, before, bounds }
}
