//! Short cuts for blocking calls whose data fits a slot.
//!
//! They make the same single step as the general algorithms, which other members may be running, but wait on the
//! stack. The bookkeeping of a future would take as long as the step itself.

use std::iter::once;

use volley_datatype::Buffer;

use super::pool::SHORT;
use super::sitting::Sitting;
use super::{Desk, whole_reduce};
use crate::Result;
use crate::coll::Reduction;
use crate::coll::signature::Signature;
use crate::coll::span::Span;

#[inline(always)]
fn post(desk: &Desk, sitting: &Sitting, data: Span) {
    desk.engine.block_on(sitting.room(0));
    let draft = sitting.draft(0, data.len(), &Buffer::EMPTY, 0);
    draft.copy_from(data);
    sitting.post(0, draft);
}

#[inline(always)]
fn await_all(desk: &Desk, sitting: &Sitting) -> Result<()> {
    desk.engine.block_on(sitting.arrival(0, desk.others()))?;
    sitting.all_are_here();
    Ok(())
}

#[inline(always)]
pub fn barrier(desk: &Desk, signature: Signature) -> Result<()> {
    let sitting = Sitting::new(desk, signature, 1);
    post(desk, &sitting, Span::EMPTY);
    await_all(desk, &sitting)
}

/// `None` if the data is not short.
#[inline(always)]
pub fn bcast(desk: &Desk, signature: Signature, data: Span, root: u32) -> Option<Result<()>> {
    if data.len() > SHORT {
        return None;
    }
    let sitting = Sitting::new(desk, signature.with_data(data.len(), None), 1);
    if desk.rank == root {
        post(desk, &sitting, data);
        return Some(Ok(()));
    }
    sitting.look_ahead(once(root), data.len());
    let arrival = desk.engine.block_on(sitting.arrival(0, once(root)));
    if arrival.is_ok() {
        sitting.root_is_here();
        data.copy_from(sitting.read(root, 0, data.len()));
    }
    Some(arrival)
}

/// Runs a general algorithm on blocks of `len` bytes without taking a turn; `None` if they are not short.
#[inline(always)]
pub fn run<F: Future<Output = Result<()>>>(
    desk: &Desk,
    len: usize,
    algorithm: impl FnOnce() -> F,
) -> Option<Result<()>> {
    if len <= SHORT { Some(desk.engine.block_on(algorithm())) } else { None }
}

/// As [`super::reduce`]; `None` if the data is not short.
#[inline(always)]
pub fn reduce(
    desk: &Desk,
    signature: Signature,
    reduction: &Reduction,
    (input, output): (Span, Option<Span>),
    root: Option<u32>,
) -> Option<Result<()>> {
    if input.len() > SHORT || desk.should_slice(input.len()) {
        return None;
    }
    let sitting = Sitting::new(desk, signature.with_data(input.len(), reduction.op()), 1);
    if root != Some(desk.rank) {
        post(desk, &sitting, input);
    }
    let Some(output) = output else { return Some(Ok(())) };
    if root.is_some() {
        sitting.look_ahead(desk.others(), input.len());
    }
    if let Err(error) = await_all(desk, &sitting) {
        return Some(Err(error));
    }
    Some(whole_reduce::combine(desk, &sitting, 0, reduction, input, output))
}
