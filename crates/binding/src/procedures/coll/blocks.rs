//! The three ways in which a call describes a block for each rank.

use volley_engine::coll::Blocks;

use crate::prelude::*;

/// Blocks of equal items, one after the other.
#[inline(always)]
pub(super) fn even(block: Items, blocks: u32) -> Result<Blocks> {
    // SAFETY: the standard has the caller keep a buffer valid until its operation completes.
    Ok(unsafe { Blocks::even(block.base, block.count, &block.datatype.map, blocks) }?)
}

/// Of a v form, whose displacements count extents.
pub(super) fn varied(
    buffer: Address,
    counts: Array<usize>,
    displacements: Array<isize>,
    datatype: &'static Datatype,
    blocks: u32,
) -> Result<Blocks> {
    datatype.require_committed()?;
    each(buffer, counts, displacements, blocks, |_| Ok((datatype, datatype.map.extent())))
}

/// Of a w form, whose displacements count bytes.
pub(super) fn mixed(
    buffer: Address,
    counts: Array<usize>,
    displacements: Array<isize>,
    datatypes: Array<&'static Datatype>,
    blocks: u32,
) -> Result<Blocks> {
    let datatypes = datatypes.with_len(blocks as usize)?;
    each(buffer, counts, displacements, blocks, |block| Ok((datatypes.get(block)?, 1)))
}

/// `layout` gives a block's datatype and the unit of its displacement. It is not asked about empty blocks.
fn each(
    buffer: Address,
    counts: Array<usize>,
    displacements: Array<isize>,
    blocks: u32,
    layout: impl Fn(usize) -> Result<(&'static Datatype, isize)>,
) -> Result<Blocks> {
    let (counts, displacements) = (counts.with_len(blocks as usize)?, displacements.with_len(blocks as usize)?);
    let block = |block| {
        let (count @ 1.., displacement) = (counts.get(block)?, displacements.get(block)?) else {
            return Ok(volley_datatype::Buffer::EMPTY);
        };
        let (datatype, unit) = layout(block)?;
        let offset = displacement.checked_mul(unit).ok_or_else(|| {
            error!(ERR_ARG, "{}[{block}] is {displacement}, which is beyond any address", displacements.arg().name())
        })?;
        buffer.displaced_items(offset, count, datatype)?.buffer()
    };
    let mut all = Vec::with_capacity(blocks as usize);
    for index in 0..blocks as usize {
        all.push(block(index)?);
    }
    Ok(all.into_iter().collect())
}
