//! Files.

pub(crate) mod access;
pub(crate) mod lifetime;
pub(crate) mod properties;
pub(crate) mod representation;
mod transfer;
pub(crate) mod view;

use volley_engine::ErrorClass;

use crate::prelude::*;

/// Drives one of the engine's calls to its end.
fn finish<T>(call: impl Future<Output = volley_engine::Result<T>>) -> Result<T> {
    Ok(runtime::engine().block_on(call)?)
}

/// An error as the engine takes it, to tell the other ranks or to end a request.
fn for_engine(error: Error) -> volley_engine::Error {
    let class = ErrorClass::from_number(error.code).unwrap_or(ErrorClass::Other);
    error.cure.iter().fold(volley_engine::Error::new(class, &error.cause), volley_engine::Error::with_cure)
}

fn hints(info: Option<&Info>) -> Vec<(String, String)> {
    info.map(Info::entries).unwrap_or_default()
}
