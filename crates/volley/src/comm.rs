//! Communicators, and the calls that make one from another.

use std::fmt;
use std::sync::Arc;

use volley_engine::comm::{Criterion, Resource};

use crate::runtime::{engine, require_running, timer};
use crate::{Error, ErrorClass, Group, Result};

/// A group of ranks, with messages and collectives that no other communicator sees.
///
/// The borrow is the thread level. Messages take `&Comm`, so any number of threads may send and receive at once.
/// Collectives and constructors, which all ranks must call in one order, take `&mut Comm`. To give a thread or a task
/// a communicator of its own, use [`dup`](Self::dup).
///
/// Each operation has three forms. `send` blocks, [`isend`](Self::isend) owns its buffer and gives a
/// [`Request`](crate::Request), and [`Scope::isend`](crate::Scope::isend) borrows it.
///
/// ```
/// volley::run(|world| {
///     let mut half = world.split(world.rank() % 2, 0)?;
///     assert_eq!(half.rank(), world.rank() / 2);
///     half.barrier()?;
///     Ok(())
/// })
/// ```
pub struct Comm(Arc<volley_engine::Comm>);

impl Comm {
    pub(crate) fn new(inner: Arc<volley_engine::Comm>) -> Self {
        Comm(inner)
    }

    pub(crate) fn is(&self, other: &Arc<volley_engine::Comm>) -> bool {
        Arc::ptr_eq(&self.0, other)
    }

    /// For queries, which work even after the end of MPI.
    #[inline(always)]
    pub(crate) fn inner(&self) -> &volley_engine::Comm {
        &self.0
    }

    #[inline(always)]
    pub(crate) fn for_messages(&self) -> Result<&volley_engine::Comm> {
        require_running().map(|()| &*self.0)
    }

    /// The engine relies on one thread at a time starting collectives.
    #[inline(always)]
    pub(crate) fn for_collectives(&mut self) -> Result<&Arc<volley_engine::Comm>> {
        require_running().map(|()| &self.0)
    }

    /// This process's number, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size() as usize
    }

    /// The members.
    pub fn group(&self) -> Group {
        Group(self.0.group().clone())
    }

    /// A communicator of the same ranks and topology. It costs no message.
    pub fn dup(&mut self) -> Result<Comm> {
        Ok(Comm(self.for_collectives()?.dup()))
    }

    /// The communicator of the ranks that pass the same `color`, ordered by `key` and then by their rank in this one.
    pub fn split(&mut self, color: usize, key: i32) -> Result<Comm> {
        let _timer = timer("Comm::split");
        // A rank with a bad color takes part, so that the others do not wait for it.
        let valid = i32::try_from(color).ok().map(i32::cast_unsigned);
        engine()
            .block_on(self.for_collectives()?.split(valid, key))?
            .map(Comm)
            .ok_or_else(|| Error::new(ErrorClass::Arg, format!("the color {color} is too high"), "pass one below 2^31"))
    }

    /// The communicator of the ranks on this rank's machine.
    pub fn split_shared(&mut self) -> Result<Comm> {
        let _timer = timer("Comm::split_shared");
        let child = engine().block_on(self.for_collectives()?.split_by(Some(Criterion::Sharing(Resource::NODE)), 0))?;
        Ok(Comm(child.expect("every rank is on a machine").0))
    }

    /// The communicator of a group of this one's ranks, for its members. All ranks call it.
    pub fn create(&mut self, group: &Group) -> Result<Option<Comm>> {
        Ok(engine().block_on(self.for_collectives()?.create(&group.0))?.map(Comm))
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish_non_exhaustive()
    }
}
