//! Reduction operations.

use crate::handle::object;
use crate::prelude::*;

pub enum Op {
    Predefined(volley_datatype::Op),
    User { function: Callback, is_commutative: bool },
}

object!(Op {
    fn predefined(handle: Handle) -> Option<Self> {
        let name = handle.name()?;
        volley_datatype::Op::ALL.into_iter().find(|op| op.name() == name).map(Self::Predefined)
    }
});
