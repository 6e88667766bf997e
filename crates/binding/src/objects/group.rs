//! Groups.

use crate::handle::object;
use crate::prelude::*;

pub struct Group {
    pub inner: volley_engine::Group,
    /// The MPI session that it derives from, if any.
    pub session: Option<Arc<Session>>,
}

object!(Group {
    fn predefined(handle: Handle) -> Option<Self> {
        (handle == consts::GROUP_EMPTY).then_some(Self { inner: volley_engine::Group::EMPTY, session: None })
    }
});

impl Group {
    /// Gives the caller a new group, or `MPI_GROUP_EMPTY`.
    pub fn give(out: &Out<Handle>, inner: volley_engine::Group, session: Option<&Arc<Session>>) -> Result {
        if inner.is_empty() {
            return out.set(consts::GROUP_EMPTY);
        }
        out.create(Self { inner, session: session.cloned() })
    }
}
