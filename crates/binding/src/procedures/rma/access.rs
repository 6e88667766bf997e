//! Put, get and the accumulates. Each function also serves the form that gives a request.

#![expect(clippy::too_many_arguments, reason = "they are the standard's")]

use volley_datatype::Buffer;
use volley_engine::rma::{Finish, Remote};

use crate::prelude::*;

#[inline(always)]
fn remote(rank: i32, displacement: isize, count: usize, datatype: &Datatype) -> Result<Remote<'_>> {
    datatype.require_committed()?;
    Ok(Remote { rank, displacement, count, datatype: &datatype.map })
}

/// Calls `start`, and gives its request to a caller that wants one.
#[inline(always)]
fn run(
    win: &Win,
    launch: Launch,
    start: impl FnOnce(Finish) -> volley_engine::Result<volley_engine::Request>,
) -> Result {
    let request = if let Launch::Nonblocking { request } = launch { Some(request) } else { None };
    let started =
        start(if request.is_some() { Finish::ByRequest { owner: win.handle.bits() } } else { Finish::WithEpoch })?;
    request.map_or(Ok(()), |request| request.transient(started))
}

#[inline(always)]
fn predefined(op: &Op) -> Result<volley_datatype::Op> {
    match *op {
        Op::Predefined(op) => Ok(op),
        Op::User { .. } => Err(
            error!(ERR_OP, "one-sided calls take no operation of MPI_Op_create"; "use a predefined one, such as MPI_SUM"),
        ),
    }
}

/// The data of `items`, which must consist of the same predefined type as the target.
#[inline(always)]
fn elements(items: Items, target: Remote) -> Result<Buffer> {
    #[cold]
    fn mismatch(own: &volley_datatype::Datatype, target: &volley_datatype::Datatype) -> Error {
        let [own, target] = [own, target].map(|map| map.element().map_or("several types", |element| element.name()));
        error!(ERR_TYPE, "a buffer of the origin consists of {own}, but the target of {target}";
            "build all datatypes of an accumulate from the same predefined type")
    }
    let (buffer, own) = (items.buffer()?, &items.datatype.map);
    let matches = own.element() == target.datatype.element();
    if matches || buffer.is_empty() || target.datatype.size() == 0 {
        Ok(buffer)
    } else {
        Err(mismatch(own, target.datatype))
    }
}

/// The length of both sides, if they are the same array of a predefined type with no gaps, on the host.
#[inline(always)]
fn plain_len(origin: Items, target: Remote) -> Option<usize> {
    let is_same = std::ptr::eq(&origin.datatype.map, target.datatype)
        && origin.count == target.count
        && !volley_gpu::is_on_device(origin.base);
    target
        .datatype
        .as_predefined()
        .filter(|element| is_same && element.is_contiguous())?
        .size()
        .checked_mul(target.count)
}

/// Keeps the general case from weighing on a short cut.
#[inline(never)]
fn out_of_line(general: impl FnOnce() -> Result) -> Result {
    general()
}

#[inline(always)]
pub fn put(
    origin_addr: Items,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Win,
    launch: Launch,
) -> Result {
    let target = remote(target_rank, target_disp, target_count, target_datatype)?;
    // SAFETY: the standard has the caller give a valid buffer.
    let is_done = plain_len(origin_addr, target).is_some_and(
        #[inline(always)]
        |len| unsafe { win.inner.put_at_once(origin_addr.base, len, target_rank, target_disp) },
    );
    if is_done {
        return run(win, launch, |_| Ok(volley_engine::Request::DONE));
    }
    out_of_line(move || {
        let origin = origin_addr.buffer()?;
        run(win, launch, |finish| win.inner.put(&origin, target, finish))
    })
}
pub use self::put as rput;

#[inline(always)]
pub fn get(
    origin_addr: Items,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    win: &Win,
    launch: Launch,
) -> Result {
    let target = remote(target_rank, target_disp, target_count, target_datatype)?;
    // SAFETY: the standard has the caller give a valid buffer.
    let is_done = plain_len(origin_addr, target).is_some_and(
        #[inline(always)]
        |len| unsafe { win.inner.get_at_once(origin_addr.base, len, target_rank, target_disp) },
    );
    if is_done {
        return run(win, launch, |_| Ok(volley_engine::Request::DONE));
    }
    out_of_line(move || {
        let origin = origin_addr.buffer()?;
        run(win, launch, |finish| win.inner.get(&origin, target, finish))
    })
}
pub use self::get as rget;

/// The short cut, if all sides are the same array of a predefined type. Only `MPI_NO_OP` has no `origin`.
#[inline(always)]
fn accumulate_at_once(
    win: &Win,
    origin: Option<Items>,
    result: Option<Items>,
    target: Remote,
    op: volley_datatype::Op,
) -> bool {
    let is_plain = |side: Option<Items>| side.is_none_or(|items| plain_len(items, target).is_some());
    let Some(element) = target.datatype.as_predefined().filter(|_| is_plain(origin) && is_plain(result)) else {
        return false;
    };
    let (operands, result) = (origin.map(|items| items.base).unwrap_or_default(), result.map(|items| items.base));
    // SAFETY: the standard has the caller give valid buffers.
    unsafe {
        win.inner.accumulate_at_once((op, element, target.count), operands, result, target.rank, target.displacement)
    }
}

#[inline(always)]
pub fn accumulate(
    origin_addr: Items,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: &Win,
    launch: Launch,
) -> Result {
    let (target, op) = (remote(target_rank, target_disp, target_count, target_datatype)?, predefined(op)?);
    ensure!(op != volley_datatype::Op::NoOp, ERR_OP, "MPI_NO_OP is only for calls that fetch"; "use MPI_Get_accumulate");
    if accumulate_at_once(win, Some(origin_addr), None, target, op) {
        return run(win, launch, |_| Ok(volley_engine::Request::DONE));
    }
    let origin = elements(origin_addr, target)?;
    run(win, launch, |finish| win.inner.accumulate(&origin, None, target, op, finish))
}
pub use self::accumulate as raccumulate;

#[inline(always)]
pub fn get_accumulate(
    origin_addr: Later<Items>,
    result_addr: Items,
    target_rank: i32,
    target_disp: isize,
    target_count: usize,
    target_datatype: &Datatype,
    op: &Op,
    win: &Win,
    launch: Launch,
) -> Result {
    let (target, op) = (remote(target_rank, target_disp, target_count, target_datatype)?, predefined(op)?);
    let origin = (op != volley_datatype::Op::NoOp).then(|| origin_addr.get()).transpose()?;
    if accumulate_at_once(win, origin, Some(result_addr), target, op) {
        return run(win, launch, |_| Ok(volley_engine::Request::DONE));
    }
    let origin = origin.map_or(Ok(Buffer::EMPTY), |origin| elements(origin, target))?;
    let result = elements(result_addr, target)?;
    run(win, launch, |finish| win.inner.accumulate(&origin, Some(&result), target, op, finish))
}
pub use self::get_accumulate as rget_accumulate;

#[inline(always)]
pub fn fetch_and_op(
    origin_addr: Address,
    result_addr: Address,
    datatype: &'static Datatype,
    target_rank: i32,
    target_disp: isize,
    op: &Op,
    win: &Win,
) -> Result {
    let (target, op) = (remote(target_rank, target_disp, 1, datatype)?, predefined(op)?);
    let origin = origin_addr.items((op != volley_datatype::Op::NoOp).into(), datatype)?;
    let result = result_addr.items(1, datatype)?;
    if let Some(element) = datatype.map.as_predefined()
        && !volley_gpu::is_on_device(origin.base)
        && !volley_gpu::is_on_device(result.base)
        // SAFETY: the standard has the caller give valid buffers.
        && unsafe { win.inner.accumulate_at_once((op, element, 1), origin.base, Some(result.base), target_rank, target_disp) }
    {
        return Ok(());
    }
    out_of_line(move || {
        win.inner.accumulate(&origin.buffer()?, Some(&result.buffer()?), target, op, Finish::WithEpoch)?;
        Ok(())
    })
}

pub fn compare_and_swap(
    origin_addr: Address,
    compare_addr: Address,
    result_addr: Address,
    datatype: &'static Datatype,
    target_rank: i32,
    target_disp: isize,
    win: &Win,
) -> Result {
    let element = |address: Address| address.items(1, datatype)?.buffer();
    let target = remote(target_rank, target_disp, 1, datatype)?;
    Ok(win.inner.compare_and_swap(&element(origin_addr)?, &element(compare_addr)?, &element(result_addr)?, target)?)
}
