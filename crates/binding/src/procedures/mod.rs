//! The MPI procedures, by chapter. A `pub fn` here is exported as the procedure of its name, in every form and
//! ABI; anything else is `pub(crate)` at most. Its arguments are picked by their names in the procedure table.

#![allow(clippy::too_many_arguments, reason = "the standard fixes the parameters")]

mod agreement;
pub(crate) mod coll;
pub(crate) mod comm;
pub(crate) mod datatype;
pub(crate) mod environment;
pub(crate) mod io;
pub(crate) mod p2p;
pub(crate) mod rma;
pub(crate) mod tool;
