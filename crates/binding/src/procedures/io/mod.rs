//! Files.

pub(crate) mod access;
pub(crate) mod lifetime;
pub(crate) mod properties;
pub(crate) mod representation;
mod transfer;
pub(crate) mod view;

use super::agreement::for_engine;
use crate::prelude::*;

/// Drives one of the engine's calls to its end.
fn finish<T>(call: impl Future<Output = volley_engine::Result<T>>) -> Result<T> {
    Ok(runtime::engine().block_on(call)?)
}

fn hints(info: Option<&Info>) -> Vec<(String, String)> {
    info.map(Info::entries).unwrap_or_default()
}
