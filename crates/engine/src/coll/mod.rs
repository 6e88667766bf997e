//! Collective operations.
//!
//! An [`Operation`] is a value that holds a call's arguments. It can be performed, started or made persistent, and
//! runs the same code each way. `desk` has the algorithms on shared memory, `messages` those for anywhere else, and
//! `tiered` composes the two by node.

mod across;
mod blocks;
mod call;
mod desk;
mod internal;
mod messages;
mod operations;
mod order;
mod reduction;
mod signature;
mod span;
mod team;
#[cfg(test)]
mod tests;
mod tiered;
mod tiers;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use blocks::Blocks;
use call::{Call, Lane, Place};
use desk::Desk;
pub(crate) use desk::{COMMONS_SIZE, Pool};
pub use internal::{Collective, Plain, Ticket};
pub use operations::*;
pub use reduction::{Reduction, UserOp};
use signature::{Kind, Signature, Tag};

use crate::monitor::Counted;
use crate::progress::{SHORTEST_OVERLAPPED, poll_once};
use crate::{Comm, Request, Result, Runner, Status};

/// A rank whose collectives never have to wait still serves its peers after this many.
const OPERATIONS_BETWEEN_POLLS: u32 = 32;

/// A collective operation with all its arguments.
///
/// A root is a rank, or on an intercommunicator [`ROOT`](crate::ROOT) or [`PROC_NULL`](crate::PROC_NULL).
pub trait Operation: Counted + Send + Sync + 'static {
    #[doc(hidden)]
    fn kind(&self) -> Kind;

    #[doc(hidden)]
    fn root(&self) -> i32 {
        0
    }

    #[doc(hidden)]
    fn runner(&self) -> Runner {
        Runner::AnyThread
    }

    /// The bytes of its longest buffer or block.
    #[doc(hidden)]
    fn size(&self) -> usize {
        0
    }

    /// Blocks for the whole operation, if it takes a single short step on the desk.
    #[doc(hidden)]
    fn short_cut(&self, _: &Desk, _: Signature) -> Option<Result<()>> {
        None
    }

    #[doc(hidden)]
    fn run(&self, call: &Call<'_>) -> impl Future<Output = Result<()>> + Send;
}

/// What a communicator keeps for its collectives. MPI lets one thread at a time start them.
#[derive(Default)]
pub(crate) struct State {
    started: AtomicU32,
    made_persistent: AtomicU32,
    /// Counts persistent runs too, roughly.
    launched: AtomicU32,
    lane: Lane,
    /// Nonblocking operations have an order of their own, as in other MPIs. Code such as mpi4py's relies on that.
    started_in_background: AtomicU32,
    background: Lane,
}

impl State {
    /// How many operations have started: blocking ones, and nonblocking ones.
    pub fn started(&self) -> [u32; 2] {
        [self.started.load(Relaxed), self.started_in_background.load(Relaxed)]
    }

    /// The same for a thread that waits at the desk of this address. A short cut is counted only when it has ended.
    pub fn started_for_wait_at(&self, desk: usize) -> [u32; 2] {
        let is_short_cut = self.lane.idle_desk().is_some_and(|idle| std::ptr::from_ref(idle).addr() == desk);
        let [blocking, background] = self.started();
        [blocking.wrapping_add(is_short_cut.into()), background]
    }

    #[inline(always)]
    fn next_number(&self) -> u32 {
        count(&self.started)
    }
}

#[inline(always)]
fn count(counter: &AtomicU32) -> u32 {
    let number = counter.load(Relaxed);
    counter.store(number.wrapping_add(1), Relaxed);
    number
}

/// The root as all ranks know it. The groups of an intercommunicator have no name for it in common.
#[inline(always)]
fn common_root(comm: &Comm, operation: &impl Operation) -> u32 {
    if comm.is_inter() { 0 } else { operation.root() as u32 }
}

#[inline(always)]
async fn run(comm: &Comm, lane: &Lane, place: Place, operation: &impl Operation) -> Result<()> {
    let call = Call::begin(comm, lane, place).await;
    operation.run(&call).await
}

impl Comm {
    #[inline(always)]
    fn place_for(&self, operation: &impl Operation) -> Place {
        let (number, kind, root) = (self.collectives.next_number(), operation.kind(), common_root(self, operation));
        self.collectives.lane.join(self, Tag::new(number, kind, root), kind, root)
    }

    /// Makes an operation the next collective, and gives the future that carries it out.
    #[inline(always)]
    pub fn performing(&self, operation: &impl Operation) -> impl Future<Output = Result<()>> + Send {
        run(self, &self.collectives.lane, self.place_for(operation), operation)
    }

    pub fn barrier(&self) -> impl Future<Output = Result<()>> + Send {
        self.performing(&Barrier)
    }

    #[inline(always)]
    fn serve_peers_now_and_then(&self) {
        if count(&self.collectives.launched).is_multiple_of(OPERATIONS_BETWEEN_POLLS) {
            self.engine().advance(Runner::ProgramThread);
        }
    }

    /// Blocks until an operation has ended.
    #[inline(always)]
    pub fn perform(&self, operation: &impl Operation) -> Result<()> {
        self.count_collective(operation);
        self.serve_peers_now_and_then();
        if let Some(desk) = self.collectives.lane.idle_desk()
            && let Some(result) = operation.short_cut(desk, Signature::new(operation.kind(), operation.root() as u32))
        {
            self.collectives.next_number();
            return result;
        }
        self.perform_in_full(operation)
    }

    #[inline(never)]
    fn perform_in_full(&self, operation: &impl Operation) -> Result<()> {
        self.engine().block_on(self.performing(operation))
    }

    /// Starts an operation in the background.
    pub fn start(self: &Arc<Self>, operation: impl Operation) -> Result<Request> {
        self.count_collective(&operation);
        let (kind, root) = (operation.kind(), common_root(self, &operation));
        let tag = Tag::new(count(&self.collectives.started_in_background), kind, root).in_background();
        let (comm, place) = (self.clone(), self.collectives.background.join(self, tag, kind, root));
        self.launch((operation.runner(), operation.size()), async move {
            run(&comm, &comm.collectives.background, place, &operation).await
        })
    }

    /// An operation that ends at once needs no request.
    #[inline(always)]
    fn launch(
        &self,
        (runner, size): (Runner, usize),
        future: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<Request> {
        self.serve_peers_now_and_then();
        let mut future = Box::pin(future);
        if size >= SHORTEST_OVERLAPPED && runner == Runner::AnyThread {
            let request = self.engine().defer(self.owner(), async { future.await.map(|()| Status::EMPTY) })?;
            return Ok(self.engine().overlap(request, size));
        }
        match poll_once(future.as_mut()) {
            Some(Ok(())) => Ok(Request::DONE),
            Some(Err(error)) => self.engine().spawn(self.owner(), runner, async { Err(error) }),
            None => self.engine().spawn(self.owner(), runner, async { future.await.map(|()| Status::EMPTY) }),
        }
    }

    /// Makes an operation persistent. This sends nothing, but all ranks must do it in one order.
    pub fn persist<O: Operation>(self: &Arc<Self>, operation: O) -> Arc<Persistent<O>> {
        let tag = Tag::persistent(count(&self.collectives.made_persistent));
        Arc::new(Persistent { comm: self.clone(), tag, lane: Lane::default(), operation })
    }
}

/// An operation that can be started many times. It has its own tag and desks, so ranks may start several in any order.
pub struct Persistent<O> {
    comm: Arc<Comm>,
    tag: Tag,
    lane: Lane,
    operation: O,
}

impl<O: Operation> Persistent<O> {
    /// Starts a run, once the one before has ended.
    pub fn start(self: &Arc<Self>) -> Result<Request> {
        let Persistent { comm, tag, lane, operation } = &**self;
        comm.count_collective(operation);
        let (this, place) = (self.clone(), lane.join(comm, *tag, operation.kind(), common_root(comm, operation)));
        comm.launch((operation.runner(), operation.size()), async move {
            run(&this.comm, &this.lane, place, &this.operation).await
        })
    }
}
