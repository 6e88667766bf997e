//! Files.

use std::sync::Mutex;

use volley_datatype::Predefined;
use volley_engine::BiasedLock;

use crate::handle::object;
use crate::prelude::*;
use crate::procedures::io::representation::Representation;

pub struct File {
    pub inner: Arc<volley_engine::io::File>,
    pub handle: Handle,
    pub errhandler: HandlerSlot,
    pub amode: i32,
    /// The MPI session that it derives from, if any.
    pub session: Option<Arc<Session>>,
    pub view: BiasedLock<ViewTypes>,
    /// The split collective access that has begun, by the name of its procedures.
    pub split: Mutex<Option<(&'static str, volley_engine::Request)>>,
}

object!(File);

/// The view as the program described it.
#[derive(Clone)]
pub struct ViewTypes {
    pub etype: volley_datatype::Datatype,
    pub filetype: volley_datatype::Datatype,
    pub representation: Representation,
}

impl File {
    pub fn new(handle: Handle, inner: volley_engine::io::File, amode: i32, session: Option<Arc<Session>>) -> Self {
        let (etype, filetype) = (Predefined::Byte.into(), Predefined::Byte.into());
        let view = BiasedLock::new(ViewTypes { etype, filetype, representation: Representation::Native });
        let errhandler = HandlerSlot::for_files().clone();
        Self { inner: Arc::new(inner), handle, errhandler, amode, session, view, split: Mutex::default() }
    }

    pub fn representation(&self) -> Representation {
        self.view.lock().representation
    }

    pub fn require_no_split(&self) -> Result {
        match *lock(&self.split) {
            None => Ok(()),
            Some((name, _)) => Err(error!(ERR_IO, "MPI_File_{name}_begin is still in progress on this file";
                "call MPI_File_{name}_end first")),
        }
    }
}
