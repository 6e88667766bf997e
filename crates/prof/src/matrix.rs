//! Symmetric matrices of messages, bytes and average sizes, with the arithmetic of Open MPI's two tools.
//!
//! They are kept sparse, so memory grows with the pairs of ranks that talked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Flow, Line, MOST_RANKS};

type Pair = (u32, u32);
/// Messages and bytes, wide enough for any sum of 64-bit counts.
type Sum = [u128; 2];

fn add<K: Ord>(sums: &mut BTreeMap<K, Sum>, key: K, [count, bytes]: Sum) {
    let sum = sums.entry(key).or_default();
    *sum = [sum[0] + count, sum[1] + bytes];
}

/// Rounds as `printf` does: to the nearest, and from halfway to the even one. Nothing divided by 0 is 0.
fn nearest(dividend: u128, divisor: u128) -> u128 {
    let Some(quotient) = dividend.checked_div(divisor) else { return 0 };
    quotient + u128::from(2 * (dividend % divisor) + quotient % 2 > divisor)
}

/// What a matrix shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Messages,
    Bytes,
    Average,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Bytes, Self::Average];

    /// As the names of files have it.
    pub fn name(self) -> &'static str {
        ["msg", "size", "avg"][self as usize]
    }
}

/// A square matrix for each [`Figure`].
pub struct Matrices {
    pub ranks: u32,
    cells: BTreeMap<Pair, [u128; 3]>,
}

impl Matrices {
    fn new(ranks: u32, sums: BTreeMap<Pair, Sum>, figures: impl Fn(Pair, Sum) -> [u128; 3]) -> Self {
        Self { ranks, cells: sums.into_iter().map(|(pair, sum)| (pair, figures(pair, sum))).collect() }
    }

    /// A row a line, with a space after each number.
    pub fn write(&self, figure: Figure, out: &mut impl Write) -> io::Result<()> {
        let mut cells = self.cells.iter().peekable();
        for row in 0..self.ranks {
            for column in 0..self.ranks {
                match cells.next_if(|(pair, _)| **pair == (row, column)) {
                    Some((_, figures)) => write!(out, "{} ", figures[figure as usize])?,
                    None => out.write_all(b"0 ")?,
                }
            }
            out.write_all(b"\n")?;
        }
        out.flush()
    }

    pub fn save(&self, figure: Figure, path: &Path) -> io::Result<()> {
        self.write(figure, &mut BufWriter::new(File::create(path)?))
    }
}

/// The sums of any number of lines.
#[derive(Default)]
pub struct Traffic(BTreeMap<(Flow, Pair), Sum>);

impl Traffic {
    /// Only the lines about peers count.
    pub fn add(&mut self, line: Line) -> Result<(), String> {
        let Line::Peer { flow, rank, peer, tally, .. } = line else { return Ok(()) };
        if rank.max(peer) >= MOST_RANKS {
            return Err(format!("it names rank {}, and a matrix has at most {MOST_RANKS} ranks", rank.max(peer)));
        }
        add(&mut self.0, (flow, (rank, peer)), [tally.count.into(), tally.bytes.into()]);
        Ok(())
    }

    /// The matrix of these flows plus its transpose.
    fn both_ways(&self, flows: &[Flow]) -> BTreeMap<Pair, Sum> {
        let mut sums = BTreeMap::new();
        for (&(_, (rank, peer)), &sum) in self.0.iter().filter(|((flow, _), _)| flows.contains(flow)) {
            add(&mut sums, (rank, peer), sum);
            add(&mut sums, (peer, rank), sum);
        }
        sums
    }

    /// What `profile2mat` makes, by kind. Each is as large as its highest rank needs, and an empty kind is left out.
    pub fn by_kind(&self) -> impl Iterator<Item = (&'static str, Matrices)> {
        const KINDS: [(&str, &[Flow]); 5] = [
            ("all", Flow::ALL),
            ("external", &[Flow::External]),
            ("internal", &[Flow::Internal]),
            ("osc", &[Flow::Sent, Flow::Fetched]),
            ("coll", &[Flow::Collective]),
        ];
        KINDS.into_iter().filter_map(|(kind, flows)| {
            let sums = self.both_ways(flows);
            let ranks = sums.last_key_value()?.0.0 + 1;
            let figures = |_, [count, bytes]: Sum| [nearest(count, 2), nearest(bytes, 2), nearest(bytes, count)];
            Some((kind, Matrices::new(ranks, sums, figures)))
        })
    }

    /// What the profiler library makes, by layer. It rounds down at each step, and only the layers' own matrices of
    /// messages and bytes have a diagonal.
    pub fn by_layer(&self, ranks: u32) -> Vec<(&'static str, Matrices)> {
        const LAYERS: [(&str, &[Flow]); 3] =
            [("pml", &[Flow::External]), ("coll", &[Flow::Collective]), ("osc", &[Flow::Sent, Flow::Fetched])];
        let figures = |(row, column): Pair, [count, bytes]: Sum| {
            [count, bytes, bytes.checked_div(count).filter(|_| row != column).unwrap_or(0)]
        };
        let (mut layers, mut all) = (Vec::new(), BTreeMap::new());
        for (layer, flows) in LAYERS {
            let mut sums = self.both_ways(flows);
            for (&pair, sum) in &mut sums {
                if pair.0 == pair.1 {
                    *sum = self.0.get(&(flows[0], pair)).copied().unwrap_or_default();
                } else {
                    *sum = sum.map(|both| both / 2);
                    add(&mut all, pair, *sum);
                }
            }
            layers.push((layer, Matrices::new(ranks, sums, figures)));
        }
        layers.push(("all", Matrices::new(ranks, all, figures)));
        layers
    }
}
