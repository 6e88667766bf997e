//! Windows.

use crate::handle::object;
use crate::prelude::*;

pub struct Win {
    pub errhandler: HandlerSlot,
    pub attributes: Attributes,
}

object!(Win);

impl Attributed for Win {
    const PARAMETER: Kind = Kind::Win;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}
