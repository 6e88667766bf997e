//! Communicators.

use crate::handle::object;
use crate::prelude::*;

pub struct Comm {
    pub inner: Arc<volley_engine::Comm>,
    pub handle: Handle,
    pub errhandler: HandlerSlot,
    pub name: Name,
    pub send_buffer: SendBufferSlot,
    /// The MPI session that it derives from, if any.
    pub session: Option<Arc<Session>>,
}

object!(Comm);

impl Comm {
    pub fn new(handle: Handle, inner: Arc<volley_engine::Comm>, errhandler: HandlerSlot) -> Self {
        inner.set_owner(handle.bits());
        Self { inner, handle, errhandler, name: Name::default(), send_buffer: SendBufferSlot::new(), session: None }
    }

    /// How many ranks a message can go to.
    #[inline(always)]
    pub fn peers(&self) -> u32 {
        self.inner.peers().size()
    }

    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.inner.is_inter()
    }
}
