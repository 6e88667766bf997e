//! The generated entry points, and the guard that keeps panics out of C.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::CAbi;
use crate::error::{Error, Result, error};

#[inline(always)]
pub(crate) fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| Err(panicked(payload)))
}

#[cold]
#[inline(never)]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    error!(ERR_INTERN, "Volley broke one of its own rules: {}", message.unwrap_or("no details");
        "this is a fault in Volley; please report it with this message")
}

/// Every function here trusts its words to be the arguments that the MPI standard demands of the caller.
#[allow(unused, non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
pub(crate) mod generated {
    use volley_engine::monitor::is_timing;

    use super::guard;
    use crate::abi::CAbi;
    use crate::args::{Param, Shape, Take, class, source};
    use crate::prelude::*;
    use crate::report::raise;
    use crate::runtime::{require_running, time_call};

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
    include!(concat!(env!("OUT_DIR"), "/c_entries.rs"));
}

/// The addresses of an ABI's C entry points, in the order in which its public library expects them.
#[repr(transparent)]
pub struct EntryTable([*const (); generated::COUNT]);

// SAFETY: the addresses are those of functions, and never change.
unsafe impl Sync for EntryTable {}

impl EntryTable {
    pub const fn of<A: CAbi>() -> Self {
        Self(generated::addresses::<A>())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_internal_error() {
        let error = super::guard::<()>(|| panic!("slot {} is free", 7)).unwrap_err();
        assert_eq!(error.code, crate::consts::ERR_INTERN);
        assert!(error.cause.ends_with("slot 7 is free"));
    }
}
