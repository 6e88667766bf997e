//! Errors that one rank of a collective call finds, and that the others must hear of.

use volley_engine::ErrorClass;

use crate::prelude::*;

/// An error as the engine takes it, to tell the other ranks or to end a request.
pub(super) fn for_engine(error: Error) -> volley_engine::Error {
    let class = ErrorClass::from_number(error.code).unwrap_or(ErrorClass::Other);
    error.cure.iter().fold(volley_engine::Error::new(class, &error.cause), volley_engine::Error::with_cure)
}

/// Fails on every rank of an intracommunicator if the arguments of one are bad, so that none is left waiting.
pub(super) fn agree<T>(comm: &Comm, arguments: Result<T>) -> Result<T> {
    comm.inner.require_intra()?;
    Ok(runtime::engine().block_on(comm.inner.collective().agree("communicator", arguments.map_err(for_engine)))?)
}
