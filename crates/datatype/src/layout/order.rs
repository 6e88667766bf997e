//! Whether a layout's bytes lie in packed order, which lets a file's view be searched by address.

use super::{Layout, Node, Piece, Shape};
use std::collections::BTreeSet;
use std::sync::Arc;

impl Layout {
    /// Whether each byte of an item lies after the one before. It takes time in proportion to the description.
    pub fn is_ascending(&self) -> bool {
        ascends(self.piece(), &mut BTreeSet::new())
    }
}

fn ascends(piece: &Piece, seen: &mut BTreeSet<*const Node>) -> bool {
    let Some(node) = piece.node.as_ref().filter(|node| seen.insert(Arc::as_ptr(node))) else { return true };
    let width = |piece: &Piece| piece.reach().len() as isize;
    match &node.shape {
        Shape::Strided { child, stride, .. } => *stride >= width(child) && ascends(child, seen),
        Shape::Listed { child, offsets } => {
            offsets.is_sorted_by(|&at, &next| next as isize - at as isize >= width(child)) && ascends(child, seen)
        }
        Shape::Sequence { pieces, .. } => {
            pieces.is_sorted_by(|piece, next| piece.reach().end <= next.reach().start)
                && pieces.iter().all(|piece| ascends(piece, seen))
        }
    }
}
