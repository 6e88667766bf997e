//! Communicators, as lists of world ranks.

use super::Dice;
use crate::program::{Constructor, Transfer};

/// A communicator as one member sees it.
#[derive(Clone)]
pub struct View {
    pub me: usize,
    pub group: Vec<usize>,
    pub remote: Option<Vec<usize>>,
    pub topology: Option<Topology>,
}

#[derive(Clone)]
pub struct Topology {
    /// For each block that comes in, its sender and which of that one's blocks it is.
    pub sources: Vec<Option<(usize, usize)>>,
    pub outdegree: usize,
}

/// What a constructor comes to on one communicator.
pub enum Call {
    Dup,
    Split {
        color: Option<u32>,
        key: i32,
    },
    SplitByNode {
        key: i32,
    },
    /// The three constructors that take a group.
    Subgroup(Vec<usize>),
    /// The first of each side leads it.
    Join {
        side: Vec<usize>,
        other_leader: usize,
    },
    Merge {
        high: bool,
    },
    Grid([(i32, bool); 2]),
    Graph(Vec<(usize, usize)>),
}

pub fn place(list: &[usize], process: usize) -> Option<usize> {
    list.iter().position(|&other| other == process)
}

impl View {
    pub fn world(me: usize, ranks: usize) -> Self {
        View { me, group: (0..ranks).collect(), remote: None, topology: None }
    }

    pub fn rank(&self) -> usize {
        place(&self.group, self.me).expect("a member")
    }

    pub fn peers(&self) -> &[usize] {
        self.remote.as_ref().unwrap_or(&self.group)
    }

    pub fn peer_rank(&self, process: usize) -> i32 {
        place(self.peers(), process).expect("a peer") as i32
    }

    /// The member that a number stands for, in either group.
    pub fn member(&self, number: usize) -> usize {
        let mut sides = [&self.group[..], self.remote.as_deref().unwrap_or_default()];
        sides.sort();
        let all = sides.concat();
        all[number % all.len()]
    }

    /// The sender and the receiver.
    pub fn ends(&self, transfer: &Transfer) -> (usize, usize) {
        let from = self.member(transfer.from);
        let others = if self.group.contains(&from) { self.peers() } else { &self.group };
        (from, others[transfer.to % others.len()])
    }

    fn child(&self, group: Vec<usize>, remote: Option<Vec<usize>>) -> Option<View> {
        let exists = group.contains(&self.me) && remote.as_ref().is_none_or(|remote| !remote.is_empty());
        exists.then_some(View { me: self.me, group, remote, topology: None })
    }

    fn split<C: PartialEq>(&self, color: impl Fn(usize) -> C, key: impl Fn(usize) -> i32) -> Option<View> {
        let chosen = |group: &[usize]| {
            let mut chosen: Vec<_> = group.iter().copied().filter(|&other| color(other) == color(self.me)).collect();
            chosen.sort_by_key(|&process| key(process));
            chosen
        };
        self.child(chosen(&self.group), self.remote.as_deref().map(chosen))
    }

    /// This member's call, and the communicator that it gets. `is_near` tells who shares its node.
    pub fn construct(&self, how: &Constructor, dice: Dice, is_near: impl Fn(usize) -> bool) -> (Call, Option<View>) {
        let (size, key) = (self.group.len(), |process| dice.rng([0, process]).i32(-1..2));
        let shuffled = |group: &[usize]| {
            let mut group = group.to_vec();
            dice.rng([1]).shuffle(&mut group);
            group
        };
        let part =
            |group: &[usize]| shuffled(group)[..group.len() - dice.rng([2]).usize(..=group.len().min(2)) / 2].to_vec();
        match (how, &self.remote) {
            (&Constructor::Split { colors }, _) => {
                let color =
                    |process| Some(dice.rng([3, process]).u32(..9)).filter(|&lot| lot > 0).map(|lot| lot % colors);
                (Call::Split { color: color(self.me), key: key(self.me) }, color(self.me).and(self.split(color, key)))
            }
            (Constructor::SplitByNode, _) => (Call::SplitByNode { key: key(self.me) }, self.split(is_near, key)),
            (Constructor::Create, _) | (Constructor::CreateGroup | Constructor::FromGroup, None) => {
                (Call::Subgroup(part(&self.group)), self.child(part(&self.group), self.remote.as_deref().map(part)))
            }
            (Constructor::JoinOrMerge, None) if size > 1 => {
                let mut side = shuffled(&self.group);
                let mut other = side.split_off(dice.rng([4]).usize(1..size));
                if other.contains(&self.me) {
                    std::mem::swap(&mut side, &mut other);
                }
                (Call::Join { side: side.clone(), other_leader: other[0] }, self.child(side, Some(other)))
            }
            (Constructor::JoinOrMerge, Some(remote)) => {
                let high = (self.group[0] < remote[0]) == dice.rng([5]).bool();
                let sides = if high { [&remote[..], &self.group] } else { [&self.group[..], remote] };
                (Call::Merge { high }, self.child(sides.concat(), None))
            }
            (&Constructor::Grid { rows, periodic }, None) => {
                let rows = (rows - 1) % size + 1;
                let shape = [(rows as i32, periodic[0]), ((size / rows) as i32, periodic[1])];
                let child = self.child(self.group[..size - size % rows].to_vec(), None);
                (Call::Grid(shape), child.map(|child| View { topology: Some(self.on_grid(shape)), ..child }))
            }
            (Constructor::Graph { edges }, None) => {
                let edges: Vec<_> = edges.iter().map(|(from, to)| (from % size, to % size)).collect();
                let child = View { topology: Some(self.in_graph(&edges)), ..self.clone() };
                (Call::Graph(edges), Some(child))
            }
            _ => (Call::Dup, Some(self.clone())),
        }
    }

    fn on_grid(&self, shape: [(i32, bool); 2]) -> Topology {
        let (rank, columns) = (self.rank() as i32, shape[1].0);
        let source = |block: usize| {
            let (mut at, (size, periodic)) = ([rank / columns, rank % columns], shape[block / 2]);
            let moved = at[block / 2] + [-1, 1][block % 2];
            at[block / 2] = moved.rem_euclid(size);
            (periodic || at[block / 2] == moved).then(|| (self.group[(at[0] * columns + at[1]) as usize], block ^ 1))
        };
        Topology { sources: (0..4).map(source).collect(), outdegree: 4 }
    }

    fn in_graph(&self, edges: &[(usize, usize)]) -> Topology {
        let leaving = |rank, edges: &[(usize, usize)]| edges.iter().filter(|edge| edge.0 == rank).count();
        let incoming = edges.iter().enumerate().filter(|(_, edge)| edge.1 == self.rank());
        let sources = incoming.map(|(index, &(from, _))| Some((self.group[from], leaving(from, &edges[..index]))));
        Topology { sources: sources.collect(), outdegree: leaving(self.rank(), edges) }
    }
}
