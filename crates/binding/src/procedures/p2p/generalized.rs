//! Generalized requests: operations that the program carries out and completes itself.

use std::sync::Mutex;

use crate::prelude::*;

pub(crate) struct Generalized {
    query: Option<Callback>,
    free: Option<Callback>,
    cancel: Option<Callback>,
    state: Pointer,
    stage: Mutex<Stage>,
}

/// Whichever of the two happens last frees the request.
struct Stage {
    /// Until it is completed.
    work: Option<volley_engine::OutsideWork>,
    abandoned: bool,
}

impl Generalized {
    pub(crate) fn query(&self) -> Outcome {
        let Some(query) = self.query else { return Outcome::EMPTY };
        // SAFETY: these are the arguments of MPI_Grequest_query_function.
        let call = |status| unsafe { query.call(&mut [Passed::address(self.state.0), Passed::address(status)]) };
        let (status, code) = StatusRef::lend(query.form(), Status::EMPTY, call);
        Outcome { status, error: query.check(code, "the request's query function").err() }
    }

    pub(super) fn release(&self) -> Result {
        let Some(free) = self.free else { return Ok(()) };
        // SAFETY: these are the arguments of MPI_Grequest_free_function.
        let code = unsafe { free.call(&mut [Passed::address(self.state.0)]) };
        free.check(code, "the request's free function")
    }

    pub(super) fn cancel(&self) -> Result {
        let Some(cancel) = self.cancel else { return Ok(()) };
        let completed = lock(&self.stage).work.is_none().into();
        // SAFETY: these are the arguments of MPI_Grequest_cancel_function.
        let code = unsafe { cancel.call(&mut [Passed::address(self.state.0), Passed::Value(completed)]) };
        cancel.check(code, "the request's cancel function")
    }
}

pub fn grequest_start(
    query_fn: Option<Callback>,
    free_fn: Option<Callback>,
    cancel_fn: Option<Callback>,
    extra_state: Pointer,
    request: Out<Handle>,
) -> Result {
    let work = Some(runtime::engine().outside_work("a generalized request"));
    let stage = Mutex::new(Stage { work, abandoned: false });
    let generalized = Generalized { query: query_fn, free: free_fn, cancel: cancel_fn, state: extra_state, stage };
    request.create(Request::new(Comm::NULL, Role::Generalized(generalized), Some(runtime::engine().open_request(0)?)))
}

pub fn grequest_complete(request: Handle) -> Result {
    advance(request, |stage, inner| {
        let work = stage.work.take();
        ensure!(work.is_some(), ERR_REQUEST, "MPI_Grequest_complete has been called on this request before");
        Ok(runtime::engine().complete(inner, Ok(volley_engine::Status::EMPTY))?)
    })
}

/// `MPI_Request_free`. Copies of the handle stay valid until the program completes the request.
pub(super) fn abandon(handle: Handle) -> Result {
    advance(handle, |stage, _| {
        stage.abandoned = true;
        Ok(())
    })
}

fn advance(handle: Handle, step: impl FnOnce(&mut Stage, volley_engine::Request) -> Result) -> Result {
    // Shared, because a waiting thread frees the handle as soon as the request completes.
    let request = handle.find_shared::<Request>();
    let Some((Role::Generalized(generalized), Some(inner))) = request.as_ref().map(|it| (&it.role, it.active())) else {
        return Err(error!(ERR_REQUEST, "request is not a live request of MPI_Grequest_start"));
    };
    let mut stage = lock(&generalized.stage);
    step(&mut stage, inner)?;
    if stage.work.is_some() || !stage.abandoned {
        return Ok(());
    }
    drop(stage);
    runtime::engine().free(inner)?;
    handle.remove::<Request>()?;
    generalized.release()
}
