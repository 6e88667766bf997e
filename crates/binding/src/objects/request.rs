//! Requests that are more than one operation of the engine's. A plain one has no object: its handle is the engine's.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use volley_engine::Completion;
use volley_engine::p2p::partitioned::{PartitionedReceive, PartitionedSend};

use crate::fortran::Staging;
use crate::handle::{HandleKind, object};
use crate::prelude::*;
use crate::procedures::p2p::generalized::Generalized;

/// How an operation ended. A truncated receive has both a status and an error.
pub struct Outcome {
    pub status: Status,
    pub error: Option<Error>,
}

impl From<Completion> for Outcome {
    #[inline(always)]
    fn from(Completion { status, error }: Completion) -> Self {
        Self { status: status.into(), error: error.map(Error::from) }
    }
}

impl Outcome {
    pub const EMPTY: Self = Self { status: Status::EMPTY, error: None };

    /// Writes the caller's status, and returns the error.
    #[inline(always)]
    pub fn deliver(self, status: StatusRef) -> Result {
        status.set(self.status);
        self.error.map_or(Ok(()), Err)
    }
}

type Start = Box<dyn Fn() -> Result<volley_engine::Request> + Send + Sync>;

pub enum Role {
    /// A plain request that needs an object for its staging.
    Nonblocking,
    Persistent(Start),
    PartitionedSend(Arc<PartitionedSend>),
    PartitionedReceive(Arc<PartitionedReceive>),
    Generalized(Generalized),
}

pub struct Request {
    /// The communicator, window or file whose handler gets its errors.
    pub owner: Handle,
    pub role: Role,
    /// The copies of Fortran array sections that the operation works on.
    pub staging: OnceLock<Box<Staging>>,
    /// The engine's request, or `INACTIVE`. The program orders the threads that use one request.
    active: AtomicU32,
}

const INACTIVE: u32 = u32::MAX;

object!(Request);

impl Request {
    pub fn new(owner: Handle, role: Role, active: Option<volley_engine::Request>) -> Self {
        let active = active.map_or(INACTIVE, volley_engine::Request::bits).into();
        Self { owner, role, staging: OnceLock::new(), active }
    }

    #[inline]
    pub fn active(&self) -> Option<volley_engine::Request> {
        Some(self.active.load(Relaxed)).filter(|&bits| bits != INACTIVE).map(volley_engine::Request::from_bits)
    }

    pub fn is_persistent(&self) -> bool {
        !matches!(self.role, Role::Generalized(_) | Role::Nonblocking)
    }

    pub fn start(&self) -> Result {
        let started = match &self.role {
            Role::Generalized(_) | Role::Nonblocking => Err(Self::not_persistent()),
            _ if self.active().is_some() => {
                Err(error!(ERR_REQUEST, "the request is still active"; "complete it with MPI_Wait or MPI_Test first"))
            }
            Role::Persistent(start) => {
                self.staging.get().inspect(|staging| staging.lend());
                start()
            }
            Role::PartitionedSend(send) => send.start().map_err(Error::from),
            Role::PartitionedReceive(receive) => receive.start().map_err(Error::from),
        };
        self.active.store(started.map_err(|error| error.on(self.owner))?.bits(), Relaxed);
        Ok(())
    }

    pub fn not_persistent() -> Error {
        error!(ERR_REQUEST, "the request is not persistent"; "start only requests of the procedures whose names end in _init")
    }

    pub fn deactivate(&self) {
        self.active.store(INACTIVE, Relaxed);
    }

    /// What the program sees of the end of the engine's request.
    pub fn outcome(&self, completion: Completion) -> Outcome {
        self.staging.get().inspect(|staging| staging.deliver());
        let outcome = Outcome::from(completion);
        match &self.role {
            Role::Generalized(generalized) => generalized.query(),
            _ => Outcome { error: outcome.error.map(|error| error.on(self.owner)), ..outcome },
        }
    }
}

/// The ways to give the caller a request.
impl Out<Handle> {
    #[inline(always)]
    pub fn transient(&self, request: volley_engine::Request) -> Result {
        self.set(Handle::pack(HandleKind::Transient, request.bits()))
    }

    /// Each `MPI_Start` calls `start`. Errors go to the handler of `owner`.
    pub fn persistent(
        &self,
        owner: Handle,
        start: impl Fn() -> Result<volley_engine::Request> + Send + Sync + 'static,
    ) -> Result {
        self.create(Request::new(owner, Role::Persistent(Box::new(start)), None))
    }
}
