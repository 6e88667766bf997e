//! One view of the requests that have an object in the binding and those that have none.

use volley_engine::Completion;

use crate::handle::HandleKind;
use crate::prelude::*;

/// A request that has started, and that no wait or test has completed.
#[derive(Clone, Copy)]
pub(super) struct Active {
    pub inner: volley_engine::Request,
    pub object: Option<&'static Request>,
    handle: Handle,
}

/// How a request ended, and the handle that the program is left with.
pub(super) type Retired = (Outcome, Handle);

impl Active {
    /// The engine's request behind a handle that has no object.
    #[inline(always)]
    pub fn transient(handle: Handle) -> Option<volley_engine::Request> {
        handle.payload(HandleKind::Transient).map(volley_engine::Request::from_bits)
    }

    /// `None` for a null or inactive request.
    #[inline(always)]
    pub fn of(handle: Handle) -> Result<Option<Self>> {
        if let Some(inner) = Self::transient(handle) {
            return Ok(Some(Self { inner, object: None, handle }));
        }
        if handle == Request::NULL {
            return Ok(None);
        }
        let object = handle.find::<Request>().ok_or_else(|| handle.invalid(HandleKind::Request, "the request"))?;
        Ok(object.active().map(|inner| Self { inner, object: Some(object), handle }))
    }

    /// Makes no progress, and calls nothing of the program's.
    #[inline(always)]
    pub fn has_ended(self) -> Result<bool> {
        Ok(runtime::engine().has_ended(self.inner)?)
    }

    /// The outcome of a request that has ended, which stays active.
    pub fn inspect(self) -> Result<Retired> {
        let completion = runtime::engine().peek(self.inner)?.expect("the request has ended");
        Ok((if let Some(object) = self.object { object.outcome(completion) } else { completion.into() }, self.handle))
    }

    #[inline(always)]
    pub fn wait(self) -> Result<Retired> {
        self.retire(runtime::engine().wait(self.inner)?)
    }

    #[inline(always)]
    pub fn retire(self, completion: Completion) -> Result<Retired> {
        match self.object {
            None => Ok((completion.into(), Request::NULL)),
            Some(object) => retire_object(object, self.handle, completion),
        }
    }
}

#[inline(never)]
fn retire_object(object: &Request, handle: Handle, completion: Completion) -> Result<Retired> {
    let mut outcome = object.outcome(completion);
    if object.is_persistent() {
        object.deactivate();
        return Ok((outcome, handle));
    }
    if let Role::Generalized(generalized) = &handle.remove::<Request>()?.role {
        outcome.error = generalized.release().err().or(outcome.error);
    }
    Ok((outcome, Request::NULL))
}
