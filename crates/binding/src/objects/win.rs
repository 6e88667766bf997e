//! Windows.

use volley_engine::rma::Window;

use crate::handle::object;
use crate::prelude::*;

pub struct Win {
    pub inner: Window,
    pub handle: Handle,
    pub errhandler: HandlerSlot,
    pub name: Name,
    /// The value of every hint that a window knows.
    pub hints: Info,
    pub attributes: Attributes,
    /// The MPI session that it derives from, if any.
    pub session: Option<Arc<Session>>,
}

object!(Win);

impl Attributed for Win {
    const PARAMETER: Kind = Kind::Win;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}
