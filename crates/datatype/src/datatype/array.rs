//! Subarrays and distributed arrays, expanded into simpler types one dimension at a time.

use super::constructor::Expansion;
use super::{Constructor, Datatype, Lengths, Unit};
use crate::TypeError;

/// Which index of an array varies fastest: the last in C, the first in Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

/// `length` of a dimension's `size` elements, from `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubarrayDimension {
    pub size: i64,
    pub length: i64,
    pub start: i64,
}

/// How a dimension of `size` elements is dealt out to a row of `processes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DistributedDimension {
    pub size: i64,
    pub distribution: Distribution,
    /// The length of a block, or `None` for the distribution's default.
    pub block: Option<i64>,
    pub processes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block,
    Cyclic,
    None,
}

/// The part of a dimension of `size` elements that a type covers: from `start` on, `blocks` blocks of `length`
/// that begin `step` apart, and then one of `rest`.
struct Selection {
    size: i64,
    start: i64,
    blocks: i64,
    length: i64,
    step: i64,
    rest: i64,
}

impl Selection {
    fn apply(&self, old: Datatype) -> Result<Datatype, TypeError> {
        let &Self { size, start, blocks, length, step, rest } = self;
        let bytes = |elements| Unit::Extents.bytes(elements, &old);
        let selected = if blocks == 1 && rest == 0 {
            let (lengths, displacements) = (Lengths::Same(length), [start].into());
            Constructor::Indexed { lengths, displacements, unit: Unit::Extents, old: old.clone() }
        } else {
            let whole =
                Constructor::Vector { count: blocks, length, stride: step, unit: Unit::Extents, old: old.clone() };
            Constructor::Struct {
                lengths: [1, rest].into(),
                displacements: [bytes(start)?, if rest > 0 { bytes(start + blocks * step)? } else { 0 }].into(),
                types: [Datatype::new(whole)?, old.clone()].into(),
            }
        };
        Datatype::new(Constructor::Resized { lb: 0, extent: bytes(size)?, old: Datatype::new(selected)? })
    }
}

/// The dimensions from the one whose index varies fastest.
fn inside_out<T>(dimensions: &[T], order: Order) -> Result<impl Iterator<Item = &T>, TypeError> {
    let last = dimensions.len().checked_sub(1).ok_or(TypeError::NoDimensions)?;
    Ok((0..=last).map(move |index| &dimensions[if order == Order::C { last - index } else { index }]))
}

/// Programs make these in their inner loops, so the first two dimensions cost no type of their own.
pub fn subarray(dimensions: &[SubarrayDimension], order: Order, old: &Datatype) -> Result<Expansion, TypeError> {
    for (dimension, &SubarrayDimension { size, length, start }) in dimensions.iter().enumerate() {
        if length < 0 || start < 0 || length > size || start > size - length {
            return Err(TypeError::OutsideArray { dimension, size, length, start });
        }
    }
    let (mut blocks, mut pitch) = (Expansion::of(old.clone()), old.extent() as i64);
    for (depth, &SubarrayDimension { size, length, start }) in inside_out(dimensions, order)?.enumerate() {
        let extent = pitch.checked_mul(size).ok_or(TypeError::Overflow)?;
        blocks.displacement = blocks.displacement.checked_add(start * pitch).ok_or(TypeError::Overflow)?;
        if depth == 0 {
            blocks.length = length;
        } else if length != 1 {
            if blocks.count != 1 {
                let Expansion { count, length, stride, old, .. } = blocks;
                blocks.old = Datatype::new(Constructor::Vector { count, length, stride, unit: Unit::Bytes, old })?;
                blocks.length = 1;
            }
            (blocks.count, blocks.stride) = (length, pitch);
        }
        pitch = extent;
    }
    Ok(Expansion { extent: Some(pitch), ..blocks })
}

pub fn darray(
    processes: i64,
    rank: i64,
    dimensions: &[DistributedDimension],
    order: Order,
    old: &Datatype,
) -> Result<Datatype, TypeError> {
    if !(0..processes).contains(&rank) {
        return Err(TypeError::RankOutsideGrid { rank, processes });
    }
    // The process grid is in row-major order, whatever the array's order is.
    let mut processes_within = processes;
    let mut selections = Vec::with_capacity(dimensions.len());
    for (index, dimension) in dimensions.iter().enumerate() {
        let block = dimension.block_length(index)?;
        if processes_within % dimension.processes != 0 {
            return Err(TypeError::GridMismatch { processes });
        }
        processes_within /= dimension.processes;
        selections.push(dimension.share(block, rank / processes_within % dimension.processes));
    }
    if processes_within != 1 && !dimensions.is_empty() {
        return Err(TypeError::GridMismatch { processes });
    }
    inside_out(&selections, order)?.try_fold(old.clone(), |inner, selection| selection.apply(inner))
}

impl DistributedDimension {
    /// Checks the dimension, and gives the block length of the cyclic distribution that it amounts to.
    fn block_length(&self, dimension: usize) -> Result<i64, TypeError> {
        let positive =
            |what, value| if value > 0 { Ok(value) } else { Err(TypeError::NotPositive { what, dimension, value }) };
        let (size, processes) = (positive("size", self.size)?, positive("number of processes", self.processes)?);
        let block = match (self.distribution, self.block) {
            (Distribution::None, _) => size,
            (_, Some(block)) => positive("distribution argument", block)?,
            (Distribution::Cyclic, None) => 1,
            (Distribution::Block, None) => (size - 1) / processes + 1,
        };
        if self.distribution == Distribution::Block && block.saturating_mul(processes) < size {
            return Err(TypeError::BlocksTooSmall { dimension, size, processes, block });
        }
        Ok(block)
    }

    /// What the process at `coordinate` gets when blocks of `length` are dealt out in turn.
    fn share(&self, length: i64, coordinate: i64) -> Selection {
        let start = length.saturating_mul(coordinate).min(self.size);
        let step = length.saturating_mul(self.processes);
        let (rounds, left) = ((self.size - start) / step, (self.size - start) % step);
        let (blocks, rest) = if left >= length { (rounds + 1, 0) } else { (rounds, left) };
        Selection { size: self.size, start, blocks, length, step, rest }
    }
}
