//! A layout as bytes, for sending to another process.
//!
//! Decoding goes through the same checked builders as a datatype does, so a decoded layout's size and span are true
//! whatever the bytes were.

use super::build::checked_size;
use super::{Layout, Node, Piece, Shape};
use crate::TypeError::{self, MalformedLayout};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
struct Message {
    /// Each node comes once, after those that it refers to.
    nodes: Vec<Loop>,
    root: Placed,
    extent: isize,
}

#[derive(Serialize, Deserialize)]
enum Loop {
    Strided {
        child: Content,
        count: usize,
        stride: isize,
    },
    /// Each step is the distance from the copy before, which is usually short to write.
    Listed {
        child: Content,
        steps: Vec<i32>,
    },
    Sequence(Vec<Placed>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Content {
    Run { size: usize },
    Node { index: usize },
}

#[derive(Serialize, Deserialize)]
struct Placed(isize, Content);

#[derive(Default)]
struct Encoder {
    nodes: Vec<Loop>,
    indices: BTreeMap<*const Node, usize>,
}

impl Encoder {
    fn placed(&mut self, piece: &Piece) -> Placed {
        Placed(piece.offset, self.content(piece))
    }

    fn content(&mut self, piece: &Piece) -> Content {
        let Some(node) = &piece.node else { return Content::Run { size: piece.size } };
        if let Some(&index) = self.indices.get(&Arc::as_ptr(node)) {
            return Content::Node { index };
        }
        let encoded = match &node.shape {
            &Shape::Strided { ref child, count, stride } => Loop::Strided { child: self.content(child), count, stride },
            Shape::Listed { child, offsets } => {
                let steps =
                    offsets.iter().scan(0, |last, &offset| Some(offset.wrapping_sub(std::mem::replace(last, offset))));
                Loop::Listed { child: self.content(child), steps: steps.collect() }
            }
            Shape::Sequence { pieces, .. } => Loop::Sequence(pieces.iter().map(|piece| self.placed(piece)).collect()),
        };
        let index = self.nodes.len();
        self.nodes.push(encoded);
        self.indices.insert(Arc::as_ptr(node), index);
        Content::Node { index }
    }
}

impl Placed {
    fn decode(&self, earlier: &[Piece]) -> Result<Piece, TypeError> {
        let piece = match self.1 {
            Content::Run { size } => Piece::run(checked_size(Some(size))?),
            Content::Node { index } => earlier.get(index).ok_or(MalformedLayout)?.clone(),
        };
        piece.shifted(self.0)
    }
}

impl Loop {
    fn decode(&self, earlier: &[Piece]) -> Result<Piece, TypeError> {
        match self {
            Self::Strided { child, count, stride } => Placed(0, *child).decode(earlier)?.repeated(*count, *stride),
            Self::Listed { child, steps } => Piece::sequence(steps.iter().scan(0i32, |offset, &step| {
                *offset = offset.wrapping_add(step);
                Some(Placed(*offset as isize, *child).decode(earlier))
            })),
            Self::Sequence(pieces) => Piece::sequence(pieces.iter().map(|piece| piece.decode(earlier))),
        }
    }
}

impl Layout {
    /// Appends this layout to `out`. The length follows the layout's description, not its data.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut encoder = Encoder::default();
        let root = encoder.placed(self.piece());
        let message = Message { nodes: encoder.nodes, root, extent: self.extent() };
        postcard::to_io(&message, out).expect("a vector takes any number of bytes");
    }

    /// Reads a layout from the front of `bytes`, and returns it with the bytes that follow.
    pub fn decode(bytes: &[u8]) -> Result<(Self, &[u8]), TypeError> {
        let (message, rest) = postcard::take_from_bytes::<Message>(bytes).map_err(|_| MalformedLayout)?;
        let mut pieces = Vec::with_capacity(message.nodes.len());
        for node in &message.nodes {
            pieces.push(node.decode(&pieces)?);
        }
        Ok((Self::new(message.root.decode(&pieces)?, message.extent), rest))
    }
}
