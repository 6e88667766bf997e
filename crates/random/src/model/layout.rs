//! Type maps, as lists of runs.

use std::ops::Range;

use super::{Bytes, Dice};
use crate::program::Layout;

/// The bytes of a buffer's memory that hold its data, in packed order.
pub struct Map {
    pub runs: Vec<Range<usize>>,
}

pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Map {
    pub fn new(layout: Layout, len: usize, width: usize) -> Self {
        let run = |start: usize, len: usize| start * width..(start + len) * width;
        let runs = match layout {
            Layout::Plain { skip } => vec![run(skip, len)],
            Layout::Items { gap: 0, .. } => vec![run(0, len)],
            Layout::Items { length, gap } => {
                let length = gcd(length, len);
                (0..len / length).map(|item| run(item * (length + gap), length)).collect()
            }
            Layout::Vector { length, gap, backwards } => {
                let (count, stride) = (len / length, length + gap);
                let block = |index| run(if backwards { count - 1 - index } else { index } * stride, length);
                (0..count).map(block).chain([run(count * stride, len % length)]).collect()
            }
            Layout::Shuffled { blocks } => {
                let mut random = Dice(0).rng([len, blocks]);
                let mut cuts: Vec<_> = (1..blocks).map(|_| random.usize(..=len)).chain([0, len]).collect();
                cuts.sort_unstable();
                let mut runs: Vec<_> = (0..blocks).map(|at| run(cuts[at] + at / 2, cuts[at + 1] - cuts[at])).collect();
                random.shuffle(&mut runs);
                runs
            }
        };
        Map { runs }
    }

    /// How much memory it needs.
    pub fn span(&self) -> usize {
        self.runs.iter().map(|run| run.end).max().unwrap_or(0)
    }

    pub fn gather(&self, memory: &[u8]) -> Bytes {
        let mut data = Vec::with_capacity(memory.len());
        self.runs.iter().for_each(|run| data.extend_from_slice(&memory[run.clone()]));
        data
    }

    /// `data` may be shorter than the buffer.
    pub fn scatter(&self, mut data: &[u8], memory: &mut [u8]) {
        for run in &self.runs {
            let len = run.len().min(data.len());
            memory[run.start..run.start + len].copy_from_slice(&data[..len]);
            data = &data[len..];
        }
        assert!(data.is_empty());
    }
}
