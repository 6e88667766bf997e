//! Waiting for requests, testing them, and asking for their statuses.
//!
//! The three differ only in whether they block and whether they retire what has ended, so each of all, any and some
//! is written once.

use smallvec::SmallVec;

use super::active::{Active, Retired};
use super::receive::look_twice;
use crate::codes;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Wait,
    Test,
    Inspect,
}

impl Manner {
    /// Makes progress until `look` finds something, or just once.
    #[inline(always)]
    fn find<T>(self, mut look: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        let look = || look().transpose();
        if self == Self::Wait { runtime::engine().wait_until(look).map(Some) } else { look_twice(look).transpose() }
    }

    /// Concludes the request at `index`. The inner result is that of its operation.
    #[inline(always)]
    fn conclude_at(self, requests: Array<Handle>, index: usize, status: StatusRef) -> Result<Result> {
        let handle = requests.get(index)?;
        if self == Self::Inspect {
            return inspect(handle, status);
        }
        retire(handle, status, |left| requests.set(index, left))
    }

    /// Concludes the requests at `indices`, and writes their statuses side by side.
    #[inline(always)]
    fn conclude_each(
        self,
        requests: Array<Handle>,
        indices: impl Iterator<Item = usize>,
        statuses: Statuses,
    ) -> Result {
        let mut first_failure = None;
        for (place, index) in indices.enumerate() {
            let result = self.conclude_at(requests, index, statuses.at(place))?;
            // The standard needs the error fields only after a failure, but programs read them after success too.
            statuses.at(place).set_error(result.as_ref().map_or_else(|error| error.code, |()| consts::SUCCESS));
            if let Err(error) = result {
                first_failure = first_failure.or_else(|| Some(in_status(index, error)));
            }
        }
        first_failure.map_or(Ok(()), Err)
    }
}

/// Reports a request that has ended, which stays active. The inner result is that of the operation.
fn inspect(handle: Handle, status: StatusRef) -> Result<Result> {
    let Some(active) = Active::of(handle)? else { return Ok(nothing_active(status)) };
    Ok(active.inspect()?.0.deliver(status))
}

/// Waits for a request, and gives `leave` the handle that the program is left with. The inner result is that of the
/// operation.
#[inline(always)]
fn retire(handle: Handle, status: StatusRef, leave: impl FnOnce(Handle) -> Result) -> Result<Result> {
    let Some(request) = Active::transient(handle) else {
        std::hint::cold_path();
        let Some((outcome, left)) = wait_for_other(handle)? else { return Ok(nothing_active(status)) };
        leave(left)?;
        return Ok(outcome.deliver(status));
    };
    let mut ended = false;
    let result = runtime::engine().wait_with(
        request,
        #[inline(always)]
        |found| {
            ended = true;
            status.set((*found).into());
        },
    );
    if !ended {
        return Ok(Ok(result?));
    }
    leave(Request::NULL)?;
    Ok(result.map_err(Error::from))
}

#[inline(never)]
fn wait_for_other(handle: Handle) -> Result<Option<Retired>> {
    Active::of(handle)?.map(Active::wait).transpose()
}

#[cold]
#[inline(never)]
fn in_status(index: usize, error: Error) -> Error {
    let cause = format!("request {index} failed with {}: {}", codes::name(error.code), error.cause);
    error.recast(consts::ERR_IN_STATUS, cause)
}

/// The answer about a null or inactive request.
#[inline(always)]
fn nothing_active(status: StatusRef) -> Result {
    status.set_error(consts::SUCCESS);
    Outcome::EMPTY.deliver(status)
}

/// `None` for a null or inactive request.
#[inline(always)]
fn has_ended(handle: Handle) -> Result<Option<bool>> {
    let Some(active) = Active::of(handle)? else { return Ok(None) };
    Ok(Some(active.has_ended()?))
}

#[inline(always)]
pub fn wait(request: InOut<Handle>, status: StatusRef) -> Result {
    retire(request.get()?, status, |left| request.set(left))?
}

#[inline(always)]
pub fn test(request: InOut<Handle>, flag: Out<bool>, status: StatusRef) -> Result {
    let Some(active) = Active::of(request.get()?)? else { return flag.set(true).and(nothing_active(status)) };
    let Some(completion) = runtime::engine().test(active.inner)? else { return flag.set(false) };
    let (outcome, left) = active.retire(completion)?;
    flag.set(true)?;
    request.set(left)?;
    outcome.deliver(status)
}

pub fn request_get_status(request: Handle, flag: Out<bool>, status: StatusRef) -> Result {
    let is_over = Manner::Inspect.find(|| Ok(has_ended(request)?.unwrap_or(true).then_some(())))?.is_some();
    flag.set(is_over)?;
    if is_over { inspect(request, status)? } else { Ok(()) }
}

#[inline(always)]
pub fn waitall(array_of_requests: Array<Handle>, array_of_statuses: Statuses) -> Result {
    Manner::Wait.conclude_each(array_of_requests, 0..array_of_requests.len(), array_of_statuses)
}

pub fn testall(array_of_requests: Array<Handle>, flag: Out<bool>, array_of_statuses: Statuses) -> Result {
    all(Manner::Test, array_of_requests, flag, array_of_statuses)
}

pub fn request_get_status_all(
    array_of_requests: Array<Handle>,
    flag: Out<bool>,
    array_of_statuses: Statuses,
) -> Result {
    all(Manner::Inspect, array_of_requests, flag, array_of_statuses)
}

fn all(manner: Manner, requests: Array<Handle>, flag: Out<bool>, statuses: Statuses) -> Result {
    let mut ended = 0;
    let found = manner.find(|| {
        while ended < requests.len() && has_ended(requests.get(ended)?)?.unwrap_or(true) {
            ended += 1;
        }
        Ok((ended == requests.len()).then_some(0..ended))
    })?;
    flag.set(found.is_some())?;
    manner.conclude_each(requests, found.unwrap_or(0..0), statuses)
}

/// The first request from `start` on that has ended; `None` if some are pending, and `Some(None)` if none is active.
#[inline(always)]
fn next_ended(requests: Array<Handle>, start: usize) -> Result<Option<Option<usize>>> {
    let mut any_pending = false;
    for index in start..requests.len() {
        match has_ended(requests.get(index)?)? {
            Some(true) => return Ok(Some(Some(index))),
            Some(false) => any_pending = true,
            None => {}
        }
    }
    Ok((!any_pending).then_some(None))
}

pub fn waitany(array_of_requests: Array<Handle>, index: Out<Option<usize>>, status: StatusRef) -> Result {
    any(Manner::Wait, array_of_requests, index, None, status)
}

#[inline(always)]
pub fn testany(
    array_of_requests: Array<Handle>,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusRef,
) -> Result {
    any(Manner::Test, array_of_requests, index, Some(flag), status)
}

pub fn request_get_status_any(
    array_of_requests: Array<Handle>,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusRef,
) -> Result {
    any(Manner::Inspect, array_of_requests, index, Some(flag), status)
}

#[inline(always)]
fn any(
    manner: Manner,
    requests: Array<Handle>,
    index: Out<Option<usize>>,
    flag: Option<Out<bool>>,
    status: StatusRef,
) -> Result {
    let found = manner.find(
        #[inline(always)]
        || next_ended(requests, 0),
    )?;
    flag.map_or(Ok(()), |flag| flag.set(found.is_some()))?;
    index.set(found.flatten())?;
    match found {
        None => Ok(()),
        Some(None) => nothing_active(status),
        Some(Some(index)) => manner.conclude_at(requests, index, status)?,
    }
}

pub fn waitsome(
    array_of_requests: Array<Handle>,
    outcount: Out<Option<usize>>,
    array_of_indices: Array<usize>,
    array_of_statuses: Statuses,
) -> Result {
    some(Manner::Wait, array_of_requests, outcount, array_of_indices, array_of_statuses)
}

pub fn testsome(
    array_of_requests: Array<Handle>,
    outcount: Out<Option<usize>>,
    array_of_indices: Array<usize>,
    array_of_statuses: Statuses,
) -> Result {
    some(Manner::Test, array_of_requests, outcount, array_of_indices, array_of_statuses)
}

pub fn request_get_status_some(
    array_of_requests: Array<Handle>,
    outcount: Out<Option<usize>>,
    array_of_indices: Array<usize>,
    array_of_statuses: Statuses,
) -> Result {
    some(Manner::Inspect, array_of_requests, outcount, array_of_indices, array_of_statuses)
}

fn some(
    manner: Manner,
    requests: Array<Handle>,
    outcount: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: Statuses,
) -> Result {
    let indices = indices.with_len(requests.len())?;
    // Otherwise a request that has always ended already would starve the others.
    runtime::engine().catch_up();
    let Some(mut next) = manner.find(|| next_ended(requests, 0))? else { return outcount.set(Some(0)) };
    let mut ended = SmallVec::<[usize; 16]>::new();
    while let Some(index) = next {
        ended.push(index);
        next = next_ended(requests, index + 1)?.flatten();
    }
    outcount.set((!ended.is_empty()).then_some(ended.len()))?;
    indices.write(ended.iter().copied())?;
    manner.conclude_each(requests, ended.into_iter(), statuses)
}
