//! Communicators.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use crate::codes;
use crate::handle::object;
use crate::prelude::*;

pub struct Comm {
    pub inner: Arc<volley_engine::Comm>,
    pub handle: Handle,
    pub errhandler: HandlerSlot,
    pub name: Name,
    pub hints: CommHints,
    pub attributes: Attributes,
    pub send_buffer: SendBufferSlot,
    /// The MPI session that it derives from, if any.
    pub session: Option<Arc<Session>>,
}

object!(Comm);

impl Comm {
    pub fn new(handle: Handle, inner: Arc<volley_engine::Comm>, errhandler: HandlerSlot) -> Self {
        inner.set_owner(handle.bits());
        inner.set_name("");
        let (name, hints, attributes, send_buffer, session) = Default::default();
        Self { inner, handle, errhandler, name, hints, attributes, send_buffer, session }
    }

    pub fn set_name(&self, name: &[u8]) {
        self.name.set(name);
        self.inner.set_name(&String::from_utf8_lossy(&self.name.get()));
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

    /// Gives the caller a communicator that was made from this one, or `MPI_COMM_NULL`.
    pub fn give_child(&self, out: &Out<Handle>, child: Option<Arc<volley_engine::Comm>>, hints: CommHints) -> Result {
        Self::give(out, child, self.errhandler.clone(), self.session.clone(), hints)
    }

    /// Gives the caller a new communicator, or `MPI_COMM_NULL`.
    pub fn give(
        out: &Out<Handle>,
        inner: Option<Arc<volley_engine::Comm>>,
        errhandler: HandlerSlot,
        session: Option<Arc<Session>>,
        hints: CommHints,
    ) -> Result {
        let Some(inner) = inner else { return out.set(Self::NULL) };
        out.set(Handle::insert_with(|handle| {
            Arc::new(Self { session, hints, ..Self::new(handle, inner, errhandler) })
        })?)
    }
}

impl Attributed for Comm {
    const PARAMETER: Kind = Kind::Comm;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// The standard puts these on `MPI_COMM_WORLD`, but libraries ask whatever communicator they were given.
    fn predefined_attribute(&self, key: i32, form: Form) -> Option<Pointer> {
        static VALUES: [AtomicI32; (consts::UNIVERSE_SIZE - consts::TAG_UB + 1) as usize] =
            [const { AtomicI32::new(0) }; _];
        let job = runtime::job();
        let value = match key {
            consts::TAG_UB => volley_engine::MAX_TAG,
            consts::IO => form.export(Kind::Rank, consts::ANY_SOURCE) as i32,
            consts::HOST => form.export(Kind::Rank, consts::PROC_NULL) as i32,
            consts::WTIME_IS_GLOBAL => 0,
            consts::APPNUM => job.appnum() as i32,
            consts::LASTUSEDCODE => form.export(Kind::Error, codes::last_used()) as i32,
            consts::UNIVERSE_SIZE => job.universe_size() as i32,
            _ => return None,
        };
        if form.abi().is_fortran() {
            return Some(AttributeValue::Int(Arc::new(value)).seen_from(form));
        }
        let place = &VALUES[(key - consts::TAG_UB) as usize];
        // Other threads may be reading it, with plain loads.
        if place.load(Relaxed) != value {
            place.store(value, Relaxed);
        }
        Some(Pointer(place.as_ptr().cast()))
    }
}
