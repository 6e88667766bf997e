//! Starting, cancelling and freeing requests.

use super::active::Active;
use crate::handle::HandleKind;
use crate::prelude::*;

pub fn start(request: InOut<Handle>) -> Result {
    start_one(request.get()?)
}

#[inline(always)]
pub fn startall(array_of_requests: Array<Handle>) -> Result {
    array_of_requests.iter().try_for_each(|handle| start_one(handle?))
}

#[inline]
fn start_one(handle: Handle) -> Result {
    match handle.find::<Request>() {
        Some(request) => request.start(),
        None if handle.payload(HandleKind::Transient).is_some() => Err(Request::not_persistent()),
        None => Err(handle.invalid(HandleKind::Request, "the request")),
    }
}

fn not_null(request: InOut<Handle>) -> Result<Handle> {
    let handle = request.get()?;
    if handle == Request::NULL { Err(handle.invalid(HandleKind::Request, "request")) } else { Ok(handle) }
}

/// An inactive request has nothing to cancel.
pub fn cancel(request: InOut<Handle>) -> Result {
    match Active::of(not_null(request)?)? {
        None => Ok(()),
        Some(Active { object: Some(Request { role: Role::Generalized(generalized), .. }), .. }) => generalized.cancel(),
        Some(active) => Ok(runtime::engine().cancel(active.inner)?),
    }
}

/// An operation that is under way goes on.
pub fn request_free(request: InOut<Handle>) -> Result {
    let handle = not_null(request)?;
    if let Some(Request { role: Role::Generalized(_), .. }) = handle.find() {
        request.set(Request::NULL)?;
        return super::generalized::abandon(handle);
    }
    if let Some(active) = Active::of(handle)? {
        runtime::engine().free(active.inner)?;
    }
    if handle.payload(HandleKind::Request).is_some() {
        handle.remove::<Request>()?;
    }
    request.set(Request::NULL)
}
