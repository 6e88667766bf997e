//! The memory of all parts of a window, and which accesses may share an epoch.

use std::collections::HashMap;

use super::comms::View;
use super::layout::Map;
use super::{Bytes, Dice, combine};
use crate::program::{Access, Epoch, Op, Synchrony, Verb};

/// A part starts with a counter for each epoch, and goes on with two halves.
pub struct Memory {
    dice: Dice,
    width: usize,
    counters: usize,
    half_len: usize,
    /// By process and half, once they are needed.
    halves: HashMap<(usize, usize), Bytes>,
}

/// An access that does not conflict with any before it.
pub struct Admitted<'a> {
    pub access: &'a Access,
    pub origin: usize,
    pub target: usize,
    /// Whether the origin must first flush its earlier accesses.
    pub needs_flush: bool,
    pub operands: Bytes,
    /// What the target held just before.
    pub found: Bytes,
}

impl Synchrony {
    pub fn is_passive(self) -> bool {
        !matches!(self, Synchrony::Fence | Synchrony::PostAndStart)
    }
}

/// Whether two accesses to one place have one outcome with nothing between them.
fn go_together(first: Verb, second: Verb, have_one_origin: bool) -> bool {
    use Verb::*;
    match (first, second) {
        (Get, Get) => true,
        (Accumulate(a) | GetAccumulate(a), Accumulate(b) | GetAccumulate(b)) if have_one_origin => {
            a == b || a == Op::Keep || b == Op::Keep
        }
        (Accumulate(a), Accumulate(b)) => a == b && a != Op::Replace,
        _ => false,
    }
}

impl Memory {
    pub fn new(width: usize, epochs: &[Epoch], dice: Dice) -> Self {
        let accesses = epochs.iter().flat_map(|epoch| match epoch {
            Epoch::Accesses(_, accesses) => &accesses[..],
            Epoch::Contest { .. } => &[],
        });
        let spans = accesses.map(|access| Map::new(access.transfer.layouts[1], access.transfer.len, width).span());
        let half_len = spans.max().unwrap_or(0);
        Memory { dice, width, counters: epochs.len(), half_len, halves: HashMap::new() }
    }

    pub fn start_of(&self, half: usize) -> usize {
        self.counters * self.width + half * self.half_len
    }

    fn half(&mut self, process: usize, half: usize) -> &mut Bytes {
        self.halves.entry((process, half)).or_insert_with(|| self.dice.bytes([0, process, half], self.half_len))
    }

    /// Both halves of a part.
    pub fn of(&mut self, process: usize) -> Bytes {
        [0, 1].map(|half| self.half(process, half).clone()).concat()
    }

    /// Carries out the accesses of an epoch one after the other, but for those that MPI forbids.
    pub fn apply<'a>(
        &mut self,
        view: &View,
        epoch: usize,
        synchrony: Synchrony,
        accesses: &'a [Access],
    ) -> Vec<Admitted<'a>> {
        let mut admitted: Vec<Admitted> = Vec::new();
        for (index, access) in accesses.iter().enumerate() {
            let ((origin, target), width) = (view.ends(&access.transfer), self.width);
            let is_rival = |other: &&Admitted| {
                (other.target, other.access.half) == (target, access.half)
                    && !go_together(other.access.verb, access.verb, other.origin == origin)
            };
            let rivals: Vec<_> = admitted.iter().filter(is_rival).map(|other| other.origin).collect();
            if rivals.iter().any(|&rival| rival != origin || !synchrony.is_passive()) {
                continue;
            }
            let map = Map::new(access.transfer.layouts[1], access.transfer.len, width);
            let operands = self.dice.bytes([1, epoch, index], access.transfer.len * width);
            let memory = self.half(target, access.half);
            let found = map.gather(memory);
            let op = match access.verb {
                Verb::Put => Op::Replace,
                Verb::Get => Op::Keep,
                Verb::Accumulate(op) | Verb::GetAccumulate(op) => op,
            };
            let mut new = found.clone();
            combine(op, width, &mut new, &operands);
            map.scatter(&new, memory);
            admitted.push(Admitted { access, origin, target, needs_flush: !rivals.is_empty(), operands, found });
        }
        admitted
    }
}
