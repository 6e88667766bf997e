//! From a seed to a program.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::model::Dice;
use crate::program::*;

/// So many consecutive seeds have one setup on real ranks, and can share a job.
pub const PROGRAMS_IN_A_JOB: u64 = 20;

/// The bytes of a program's longest buffers, with how often simulated and real programs get them.
const SCALES: [(usize, u32, u32); 6] =
    [(100, 350, 10), (1500, 380, 20), (12 << 10, 200, 20), (80 << 10, 55, 25), (320 << 10, 12, 15), (2 << 20, 3, 10)];

pub fn generate(seed: u64, is_real: bool) -> Program {
    let mut random = Dice(seed).rng([]);
    let scale =
        weighted(&mut random, SCALES.map(|(scale, simulated, real)| (scale, if is_real { real } else { simulated })));
    let setup = if is_real { real_setup(seed / PROGRAMS_IN_A_JOB) } else { simulated_setup(&mut random, scale) };
    let most_steps = if scale > 100 << 10 || setup.ranks > 12 { 5 } else { 12 };
    let mut generator = Generator { random, scale, ranks: setup.ranks, eager_limit: setup.eager_limit, last_id: 0 };
    Program { seed, setup, steps: generator.steps(most_steps, true) }
}

fn weighted<T: Copy, const N: usize>(random: &mut Rng, choices: [(T, u32); N]) -> T {
    let mut lot = random.u32(..choices.iter().map(|choice| choice.1).sum::<u32>());
    let is_drawn = |&&(_, weight): &&(T, u32)| lot.checked_sub(weight).inspect(|&rest| lot = rest).is_none();
    choices.iter().find(is_drawn).expect("the lot is below the sum").0
}

fn any<T: Copy, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    choices[random.usize(..N)]
}

fn simulated_setup(random: &mut Rng, scale: usize) -> Setup {
    // More than 32 ranks of a node form several teams.
    let many = u32::from(scale <= 1500);
    let ranks = weighted(random, [(1, 4), (2, 50), (3, 50), (4, 40), (5, 25), (6, 10), (7, 8), (9, 6), (35, many)]);
    let (placement, most) = (random.u8(..5), random.u32(2..4));
    let node = |rank| match placement {
        0 | 1 => 0,
        2 => rank,
        3 => rank / most,
        _ => random.u32(..most),
    };
    let nodes = (0..ranks as u32).map(node).collect();
    Setup {
        ranks,
        eager_limit: any(random, [0, 16, scale / 16, scale / 4, 64 << 10]),
        unexpected_limit: any(random, [0, 600, scale, 64 << 20]),
        machine: Machine::Simulated { nodes, has_desks: random.u8(..4) > 0, least_frame: (scale / 24).min(32 << 10) },
    }
}

fn real_setup(job: u64) -> Setup {
    let random = &mut Dice(job).rng([1]);
    let mut mostly = || random.u8(..3) > 0;
    let machine = Machine::Real {
        sleeps_at_once: !mostly(),
        single_copy: mostly(),
        direct_windows: mostly(),
        rdma_windows: mostly(),
    };
    Setup {
        ranks: any(random, [2, 2, 3, 3, 4, 5]),
        eager_limit: any(random, [0, 1000, 64 << 10, 64 << 10]),
        unexpected_limit: any(random, [0, 20 << 10, 64 << 20, 64 << 20]),
        machine,
    }
}

struct Generator {
    random: Rng,
    scale: usize,
    ranks: usize,
    eager_limit: usize,
    last_id: usize,
}

impl Generator {
    fn any<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        any(&mut self.random, choices)
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    fn rank(&mut self) -> usize {
        self.random.usize(..self.ranks)
    }

    fn several<T>(&mut self, count: RangeInclusive<usize>, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(count)).map(|_| item(self)).collect()
    }

    /// Protocols and algorithms change at the eager limit and at powers of two.
    fn len(&mut self, most: usize) -> usize {
        let len = self.random.usize(..=most) >> self.any([0, 0, 0, 1, 2, 4, 7]);
        match self.random.u8(..12) {
            0 => self.random.usize(..3),
            1 => self.eager_limit.min(most) + self.random.usize(..2),
            2..5 => (len / 2).next_power_of_two() + self.random.usize(..3) - 1,
            5..9 if len > 48 => len - len % 48,
            _ => len,
        }
    }

    fn layout(&mut self) -> Layout {
        let longest = self.any([3, 16, 16, 300, 5000]);
        // Very many short runs would take most of the time.
        let length = self.random.usize(1..=longest).max(self.scale >> 13);
        let gap = self.random.usize(..4);
        match self.random.u8(..10) {
            0..3 => PLAIN,
            3..5 => Layout::Plain { skip: self.random.usize(1..70) },
            5..7 => Layout::Items { length: length.next_multiple_of(self.any([1, 12])), gap },
            7..9 => Layout::Vector { length, gap, backwards: self.one_in(3) },
            _ => Layout::Shuffled { blocks: self.random.usize(1..40) },
        }
    }

    fn transfer(&mut self, most: usize) -> Transfer {
        Transfer { from: self.rank(), to: self.rank(), len: self.len(most), layouts: [self.layout(), self.layout()] }
    }

    fn steps(&mut self, most: usize, may_fork: bool) -> Vec<Step> {
        let (mut steps, mut comms) = (Vec::new(), vec![0]);
        for _ in 0..self.random.usize(1..=most) {
            let comm = comms[if self.one_in(2) { comms.len() - 1 } else { self.random.usize(..comms.len()) }];
            let action = match self.random.u8(..25) {
                0..6 => self.messages(),
                6 => Action::Cancel(self.cancel()),
                7 => Action::Partitioned(self.partitioned()),
                8..12 => Action::Construct(self.constructor()),
                12 if comm != 0 => Action::Free,
                13..15 => Action::Window(self.window()),
                15 if may_fork => Action::Threads(self.several(2..=3, |this| this.steps(most / 2, false))),
                _ => Action::Collective(self.collective()),
            };
            // A communicator gets its desks in its eighth collective.
            if let Action::Collective(next) = &action
                && self.one_in(3)
            {
                let rounds = self.random.usize(6..9);
                let barriers = Collective { kind: Kind::Barrier, rounds, layouts: vec![PLAIN], ..next.clone() };
                steps.push(self.step(comm, Action::Collective(barriers)));
            }
            if self.one_in(25) {
                steps.extend(self.one_way_run(comm));
            }
            let step = self.step(comm, action);
            match step.action {
                Action::Construct(_) => comms.push(step.id),
                Action::Free => comms.retain(|&other| other != comm),
                _ => {}
            }
            steps.push(step);
        }
        steps
    }

    /// Collectives in which a rank need not wait for all others, so that it can get a whole desk ahead of one.
    fn one_way_run(&mut self, comm: usize) -> Vec<Step> {
        let (form, roots) = (self.any([Form::Blocking, Form::Blocking, Form::Nonblocking]), [self.rank(), self.rank()]);
        self.several(10..=30, |this| {
            let (call, kind) =
                (this.collective(), this.any([Kind::Bcast, Kind::Bcast, Kind::Scatter, Kind::Gather, Kind::Reduce]));
            let (root, len) = (this.any(roots), call.len / 8);
            this.step(comm, Action::Collective(Collective { kind, form, root, len, rounds: 1, is_even: true, ..call }))
        })
    }

    fn step(&mut self, comm: usize, action: Action) -> Step {
        self.last_id += 1;
        let dawdle = weighted(&mut self.random, [(0, 20), (5, 10), (40, 8), (400, 1)]);
        Step { id: self.last_id, comm, dawdle, lag: self.any([0, 0, 1, 3, 20]), action }
    }

    fn messages(&mut self) -> Action {
        // Matching builds an index past 16 entries.
        let (most, longest) =
            weighted(&mut self.random, [((1, self.scale), 4), ((6, self.scale), 8), ((60, self.scale / 16), 1)]);
        let (favourite, wildness) = (self.one_in(2).then(|| self.rank()), self.any([2, 4, u32::MAX]));
        let messages = self.several(1..=most, |this| {
            let transfer = this.transfer(longest);
            let sendings =
                [(Sending::Nonblocking, 4), (Sending::Blocking, 4), (Sending::Buffered, 1), (Sending::RequestFreed, 1)];
            Message {
                transfer: Transfer { to: favourite.unwrap_or(transfer.to), ..transfer },
                tag: this.random.usize(..3),
                sending: weighted(&mut this.random, sendings),
                is_synchronous: this.one_in(4),
                reception: this.any([
                    Reception::Nonblocking,
                    Reception::Blocking,
                    Reception::Probe,
                    Reception::MatchedProbe,
                ]),
                pick: this.random.usize(..most),
                any_source: this.one_in(wildness),
                any_tag: this.one_in(wildness),
                slack: this.any([0, 0, 1, 100]),
            }
        });
        Action::Messages { posters: self.random.u64(..1 << self.ranks), messages }
    }

    fn cancel(&mut self) -> Cancel {
        let transfer = self.transfer(self.scale);
        Cancel { transfer, is_synchronous: self.one_in(2), by_sender: !self.one_in(3), is_posted: self.one_in(2) }
    }

    fn partitioned(&mut self) -> Partitioned {
        let partitions = [self.random.usize(1..7), self.random.usize(1..4)];
        Partitioned { transfer: self.transfer(self.scale), partitions, rounds: self.random.usize(1..4) }
    }

    fn collective(&mut self) -> Collective {
        use Kind::*;
        let kinds = [
            Barrier,
            Bcast,
            Gather,
            Scatter,
            Allgather,
            Alltoall,
            Neighbors,
            Reduce,
            Allreduce,
            ReduceScatter,
            Scan,
            Exscan,
        ];
        let (kind, form) = (self.any(kinds), self.any([Form::Blocking, Form::Nonblocking, Form::Persistent]));
        let (op, width) = (
            self.any([Op::Sum, Op::Sum, Op::Max, Op::Xor, Op::OwnSum, Op::Compose, Op::Compose]),
            self.any([1, 2, 4, 8, 8]),
        );
        let rounds: usize =
            weighted(&mut self.random, [(1, 8), (2, 2), (10, if form == Form::Persistent { 4 } else { 1 })]);
        let blocks = if matches!(kind, Allgather | Alltoall | ReduceScatter) { self.ranks } else { 1 };
        let len = self.len(self.scale / blocks / rounds.isqrt()).div_ceil(width);
        let layouts = if self.one_in(3) { vec![PLAIN] } else { self.several(1..=3, Self::layout) };
        let (root, is_even, in_place) = (self.rank(), !self.one_in(3), self.one_in(3));
        Collective { kind, form, rounds, len, width, root, is_even, in_place, op, layouts }
    }

    fn constructor(&mut self) -> Constructor {
        match self.random.u8(..14) {
            0 => Constructor::Dup,
            1..3 => Constructor::Split { colors: self.random.u32(1..3) },
            3 => Constructor::SplitByNode,
            4 => Constructor::Create,
            5 => Constructor::CreateGroup,
            6 => Constructor::FromGroup,
            7..10 => Constructor::JoinOrMerge,
            10..12 => Constructor::Grid { rows: self.rank() + 1, periodic: [self.one_in(2), self.one_in(2)] },
            _ => Constructor::Graph { edges: self.several(0..=12, |this| (this.rank(), this.rank())) },
        }
    }

    fn window(&mut self) -> Window {
        let (storage, width) =
            (self.any([Storage::Create, Storage::Allocate, Storage::Shared, Storage::Dynamic]), self.any([1, 4, 8]));
        Window { storage, width, epochs: self.several(1..=4, |this| this.epoch(width)) }
    }

    fn epoch(&mut self, width: usize) -> Epoch {
        use Synchrony::*;
        if self.one_in(5) {
            let draw = self.any([Draw::FetchAndAdd, Draw::CompareAndSwap, Draw::GetAndPutUnderLock]);
            return Epoch::Contest { draw, target: self.rank() };
        }
        let (usual_op, crowd) =
            (self.any([Op::Sum, Op::Sum, Op::Max, Op::Xor, Op::Replace]), self.any([1, 2, self.ranks]));
        let accesses = self.several(0..=7, |this| {
            let (transfer, op) = (this.transfer(this.scale / 2), this.any([usual_op, usual_op, Op::Replace, Op::Keep]));
            Access {
                verb: this.any([Verb::Put, Verb::Get, Verb::Accumulate(usual_op), Verb::GetAccumulate(op)]),
                transfer: Transfer { to: transfer.to % crowd, len: transfer.len.div_ceil(width), ..transfer },
                half: this.random.usize(..2),
                ending: this.any([Ending::Epoch, Ending::Epoch, Ending::Request, Ending::LocalFlush]),
            }
        });
        Epoch::Accesses(self.any([Fence, PostAndStart, SharedLocks, ExclusiveLocks, LockAll]), accesses)
    }
}
