//! A sparse matrix of ranks, which joins neighbouring ranks into blocks when it has too many cells.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

/// How much of a matrix is kept.
#[derive(Clone, Copy)]
pub struct Resolution {
    pub side: u32,
    pub cells: usize,
}

pub const FINEST: Resolution = Resolution { side: u32::MAX, cells: 1 << 20 };

#[derive(Clone)]
pub struct Matrix<const N: usize> {
    ranks: u32,
    /// A block has `1 << shift` ranks.
    shift: u32,
    cells: HashMap<(u32, u32), [u64; N]>,
}

/// Each cell is the first rank of its row's block, that of its column's, and the values.
#[derive(Serialize)]
pub struct Cells {
    pub block: u32,
    pub cells: Vec<Vec<u64>>,
}

impl<const N: usize> Matrix<N> {
    pub fn new(ranks: u32) -> Self {
        Matrix { ranks, shift: 0, cells: HashMap::new() }
    }

    /// Adds the values for each pair of a rank in `rows` and one in `columns`.
    pub fn add(&mut self, rows: Range<u32>, columns: Range<u32>, values: [u64; N]) {
        if values == [0; N] {
            return;
        }
        for (row, height) in self.blocks(rows) {
            for (column, width) in self.blocks(columns.clone()) {
                self.add_to_cell((row, column), values.map(|value| value.saturating_mul(height * width)));
            }
        }
        self.coarsen(FINEST);
    }

    /// The blocks that the ranks lie in, and how many lie in each.
    fn blocks(&self, ranks: Range<u32>) -> impl Iterator<Item = (u32, u64)> + use<N> {
        let (shift, start, end) = (self.shift, ranks.start, ranks.end.min(self.ranks));
        let blocks = if start < end { start >> shift..((end - 1) >> shift) + 1 } else { 0..0 };
        blocks.map(move |block| (block, u64::from(end.min((block + 1) << shift) - start.max(block << shift))))
    }

    fn add_to_cell(&mut self, place: (u32, u32), values: [u64; N]) {
        let cell = self.cells.entry(place).or_insert([0; N]);
        cell.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.saturating_add(value));
    }

    fn coarsen(&mut self, most: Resolution) {
        while self.cells.len() > most.cells || self.ranks.div_ceil(1 << self.shift) > most.side {
            self.shift += 1;
            for ((row, column), values) in std::mem::take(&mut self.cells) {
                self.add_to_cell((row / 2, column / 2), values);
            }
        }
    }

    pub fn cells(&self, most: Resolution) -> Cells {
        let mut coarse = self.clone();
        coarse.coarsen(most);
        let first = |block: u32| u64::from(block << coarse.shift);
        let cell = |(&(row, column), values): (_, &[u64; N])| [&[first(row), first(column)], &values[..]].concat();
        let mut cells: Vec<_> = coarse.cells.iter().map(cell).collect();
        cells.sort_unstable();
        Cells { block: 1 << coarse.shift, cells }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn blocks_hold_the_sums_of_their_ranks(
            additions in prop::collection::vec((0..40u32, 0..45u32, 0..45u32, 1..1000u64), 0..30),
            first_side in 1..50u32,
            cells in 1..200usize,
        ) {
            let mut matrix = Matrix::new(40);
            matrix.coarsen(Resolution { side: first_side, ..FINEST });
            additions.iter().for_each(|&(row, start, end, value)| matrix.add(row..row + 1, start..end, [value]));
            let found = matrix.cells(Resolution { cells, ..FINEST });
            let (mut expected, first) = (BTreeMap::new(), |rank| u64::from(rank - rank % found.block));
            for (row, start, end, value) in additions {
                (start..end.min(40)).for_each(|column| *expected.entry([first(row), first(column)]).or_insert(0) += value);
            }
            let expected: Vec<_> = expected.into_iter().map(|([row, column], sum)| vec![row, column, sum]).collect();
            prop_assert!(found.cells.len() <= cells);
            prop_assert_eq!(found.cells, expected);
        }
    }
}
