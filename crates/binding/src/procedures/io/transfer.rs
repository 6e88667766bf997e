//! What all reads and writes have in common.

use volley_datatype::Buffer;
use volley_engine::io::{Access, Direction};
use volley_engine::{Pending, Runner, Status};

use super::representation::{Conversion, Recipe};
use super::{finish, for_engine};
use crate::prelude::*;

/// An independent access converts this many bytes at a time.
const CONVERTED_PIECE: usize = 1 << 20;

/// Where in the view an access goes.
#[derive(Clone, Copy)]
pub(super) enum Position {
    At(i64),
    Individual,
    /// In rank order, if the access is collective.
    Shared,
}

/// The data as the file holds it, and the conversion that owns that memory, if any.
#[inline(always)]
fn prepare(recipe: Option<Recipe>, items: Items) -> Result<(Buffer, Option<Box<Conversion>>)> {
    match recipe.map(|recipe| Conversion::start(recipe, items, 0..items.count).map(Box::new)).transpose()? {
        // SAFETY: the callers keep the conversion until their access has ended.
        Some(mut conversion) => Ok((unsafe { conversion.stored() }, Some(conversion))),
        None => Ok((items.buffer()?, None)),
    }
}

#[inline(always)]
fn conclude(conversion: Option<Box<Conversion>>, moved: usize) -> Result<Status> {
    let bytes = if let Some(conversion) = conversion { conversion.finish(moved)? } else { moved };
    Ok(Status { bytes, ..Status::EMPTY })
}

#[inline(always)]
fn place(file: &File, direction: Direction, position: Position, len: usize) -> Result<Access> {
    match position {
        Position::At(offset) => Ok(file.inner.place(direction, Some(offset), len)?),
        Position::Individual => Ok(file.inner.place(direction, None, len)?),
        Position::Shared => finish(file.inner.place_shared(direction, len)),
    }
}

#[inline(never)]
fn convert_in_pieces(file: &File, access: &Access, recipe: Recipe, items: Items) -> Result<Status> {
    let (transfer, per_piece) = (file.inner.piecewise(access)?, (CONVERTED_PIECE / recipe.item_size).max(1));
    let mut bytes = 0;
    for first in (0..items.count).step_by(per_piece) {
        let mut conversion = Conversion::start(recipe, items, first..items.count.min(first + per_piece))?;
        // SAFETY: only the transfer uses the memory.
        let piece = unsafe { conversion.stored() };
        let moved = transfer(first * recipe.item_size, &piece)?;
        bytes += conversion.finish(moved)?;
        if moved < piece.len() {
            break;
        }
    }
    Ok(Status { bytes, ..Status::EMPTY })
}

/// An access of this rank alone. A nonblocking one has ended when the call returns.
#[inline(always)]
pub(super) fn alone(file: &File, direction: Direction, position: Position, items: Items, launch: Launch) -> Result {
    let recipe = Recipe::find(file.representation(), direction, items)?;
    let result = if let Some(recipe) = recipe
        && let Some(len) = recipe.item_size.checked_mul(items.count).filter(|&len| len > CONVERTED_PIECE)
    {
        convert_in_pieces(file, &place(file, direction, position, len)?, recipe, items)?
    } else {
        let (data, conversion) = prepare(recipe, items)?;
        conclude(conversion, file.inner.transfer(&place(file, direction, position, data.len())?.with(data))?)?
    };
    match launch {
        Launch::Blocking { status } => {
            status.set(result.into());
            Ok(())
        }
        _ => launch.finish(ended_request(file, result)?),
    }
}

fn ended_request(file: &File, status: Status) -> Result<volley_engine::Request> {
    Ok(runtime::engine().spawn(file.handle.bits(), Runner::AnyThread, async move { Ok(status) })?)
}

/// Starts a collective access. A rank with a bad argument takes part all the same, so that every rank gets the error.
fn start(
    file: &File,
    direction: Direction,
    position: Position,
    items: Result<Items>,
) -> Result<volley_engine::Request> {
    let (mut conversion, engine) = (None, runtime::engine());
    let data = items.and_then(|items| prepare(Recipe::find(file.representation(), direction, items)?, items)).map(
        |(data, owner)| {
            conversion = owner;
            data
        },
    );
    let access = match position {
        Position::Shared => engine.block_on(file.inner.access_ordered(direction, data.map_err(for_engine))),
        _ => data.and_then(|data| Ok(place(file, direction, position, data.len())?.with(data))).map_err(for_engine),
    };
    let transfer = file.inner.transfer_all(access);
    let runner = if conversion.is_some() { Runner::ProgramThread } else { Runner::AnyThread };
    let task = async move {
        let moved = transfer.await?;
        conclude(conversion, moved).map_err(for_engine)
    };
    Ok(engine.spawn(file.handle.bits(), runner, task)?)
}

pub(super) fn together(
    file: &File,
    direction: Direction,
    position: Position,
    items: Later<Items>,
    launch: Launch,
) -> Result {
    launch.finish(start(file, direction, position, items.get())?)
}

/// `name` is that of the two procedures, without `MPI_File_` and `_begin` or `_end`.
pub(super) fn begin(
    file: &File,
    name: &'static str,
    direction: Direction,
    position: Position,
    items: Later<Items>,
) -> Result {
    if let Err(error) = file.require_no_split() {
        // The other ranks may have begun theirs, and get the error when they end it.
        let request = start(file, direction, position, Err(error))?;
        return finish(Pending::new(runtime::engine(), request)).map(drop);
    }
    let request = start(file, direction, position, items.get())?;
    *lock(&file.split) = Some((name, request));
    Ok(())
}

pub(super) fn end(file: &File, name: &str, status: StatusRef) -> Result {
    let Some((_, request)) = lock(&file.split).take_if(|(begun, _)| *begun == name) else {
        file.require_no_split()?;
        return Err(error!(ERR_IO, "no split collective access is in progress"; "call MPI_File_{name}_begin first"));
    };
    Launch::Blocking { status }.finish(request)
}
