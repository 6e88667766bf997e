//! A layout as plain numbers, from which a device's threads each find the address of their own bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Layout, Node, Piece, Shape};

/// Regular loops from the outside in, and then whatever is irregular.
#[derive(Debug, Default)]
pub struct Flat {
    /// The displacement of the first byte.
    pub offset: isize,
    /// The packed size of a loop's body, and its stride.
    pub loops: Vec<(usize, isize)>,
    /// What the innermost loop repeats, unless that is one run.
    pub table: Option<Arc<Table>>,
    /// Each power of two that divides this also divides every size and distance after the first byte.
    pub grain: usize,
}

/// Nodes as 64-bit words. They refer to each other by byte offsets, where 0 stands for a run. Word 0 names the root.
///
/// | Kind | Words that follow |
/// |---|---|
/// | [`STRIDED`](Self::STRIDED) | The child's size, the child, the stride |
/// | [`LISTED`](Self::LISTED) | The child's size, the child, the offset of each copy |
/// | [`SEQUENCE`](Self::SEQUENCE) | The number of pieces; for each, its packed start, its node and its offset |
#[derive(Debug)]
pub struct Table {
    pub words: Vec<u64>,
    grain: usize,
}

impl Table {
    pub const STRIDED: u64 = 0;
    pub const LISTED: u64 = 1;
    pub const SEQUENCE: u64 = 2;

    fn of(piece: &Piece) -> Self {
        let mut table = Table { words: vec![0], grain: 0 };
        table.words[0] = table.add(piece, &mut BTreeMap::new());
        table
    }

    fn add(&mut self, piece: &Piece, added: &mut BTreeMap<*const Node, u64>) -> u64 {
        self.grain |= piece.size;
        let Some(node) = &piece.node else { return 0 };
        if let Some(&place) = added.get(&Arc::as_ptr(node)) {
            return place;
        }
        let mut words = Vec::new();
        match &node.shape {
            Shape::Strided { child, stride, .. } => {
                words.extend([Self::STRIDED, child.size as u64, self.add(child, added), self.distance(*stride)]);
            }
            Shape::Listed { child, offsets } => {
                words.extend([Self::LISTED, child.size as u64, self.add(child, added)]);
                words.extend(offsets.iter().map(|&offset| self.distance(offset as isize)));
            }
            Shape::Sequence { pieces, starts } => {
                words.extend([Self::SEQUENCE, pieces.len() as u64]);
                for (piece, &start) in pieces.iter().zip(starts) {
                    words.extend([start as u64, self.add(piece, added), self.distance(piece.offset)]);
                }
            }
        }
        let place = size_of_val(&self.words[..]) as u64;
        self.words.extend(words);
        added.insert(Arc::as_ptr(node), place);
        place
    }

    fn distance(&mut self, bytes: isize) -> u64 {
        self.grain |= bytes as usize;
        bytes as u64
    }
}

impl Layout {
    /// With at most `most_loops`, of which the first is over the items. Clones of a layout share one table.
    pub fn flatten(&self, most_loops: usize) -> Flat {
        let mut piece = self.piece();
        let mut flat = Flat { offset: piece.offset, loops: vec![(piece.size, self.extent())], ..Flat::default() };
        while let Some(node) = &piece.node {
            match &node.shape {
                Shape::Strided { child, stride, .. } if flat.loops.len() < most_loops => {
                    flat.loops.push((child.size, *stride));
                    piece = child;
                }
                _ => {
                    let table = node.table.get_or_init(|| Arc::new(Table::of(piece)));
                    (flat.grain, flat.table) = (table.grain, Some(table.clone()));
                    break;
                }
            }
        }
        flat.grain |= flat.loops.iter().fold(0, |grain, &(size, stride)| grain | size | stride as usize);
        flat
    }
}
