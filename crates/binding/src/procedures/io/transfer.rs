//! What all reads and writes have in common.

use volley_datatype::Buffer;
use volley_engine::io::{Access, Direction};
use volley_engine::{Runner, Status};

use super::representation::{Conversion, Representation};
use super::{finish, for_engine};
use crate::prelude::*;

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
fn prepare(file: &File, direction: Direction, items: Items) -> Result<(Buffer, Option<Box<Conversion>>)> {
    let conversion = match file.representation() {
        Representation::Native | Representation::Internal => None,
        representation => Conversion::start(representation, direction, items)?.map(Box::new),
    };
    match conversion {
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
fn place(file: &File, direction: Direction, position: Position, data: Buffer) -> Result<Access> {
    match position {
        Position::At(offset) => Ok(file.inner.access(direction, Some(offset), data)?),
        Position::Individual => Ok(file.inner.access(direction, None, data)?),
        Position::Shared => finish(file.inner.access_shared(direction, data)),
    }
}

/// An access of this rank alone. A nonblocking one has ended when the call returns.
#[inline(always)]
pub(super) fn alone(file: &File, direction: Direction, position: Position, items: Items, launch: Launch) -> Result {
    let (data, conversion) = prepare(file, direction, items)?;
    let result = conclude(conversion, file.inner.transfer(&place(file, direction, position, data)?)?)?;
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
fn start(file: &File, direction: Direction, position: Position, items: Later<Items>) -> Result<volley_engine::Request> {
    let (mut conversion, engine) = (None, runtime::engine());
    let data = items.get().and_then(|items| prepare(file, direction, items)).map(|(data, owner)| {
        conversion = owner;
        data
    });
    let access = match position {
        Position::Shared => engine.block_on(file.inner.access_ordered(direction, data.map_err(for_engine))),
        _ => data.and_then(|data| place(file, direction, position, data)).map_err(for_engine),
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
    launch.finish(start(file, direction, position, items)?)
}

/// `name` is that of the two procedures, without `MPI_File_` and `_begin` or `_end`.
pub(super) fn begin(
    file: &File,
    name: &'static str,
    direction: Direction,
    position: Position,
    items: Later<Items>,
) -> Result {
    file.require_no_split()?;
    let request = start(file, direction, position, items)?;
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
