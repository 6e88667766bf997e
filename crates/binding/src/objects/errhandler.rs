//! Error handlers, and the place where an object keeps its own.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use crate::handle::object;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum Action {
    Fatal,
    Abort,
    Return,
    /// Call the program's function, which was made for objects of this kind.
    Call(Callback, Kind),
}

pub struct Errhandler {
    pub action: Action,
    /// The program's handle, and how many times it has yet to free it. Objects that use the handler do not count.
    given: Mutex<(Handle, usize)>,
}

object!(Errhandler {
    fn predefined(handle: Handle) -> Option<Self> {
        let action = match handle {
            consts::ERRORS_ARE_FATAL => Action::Fatal,
            consts::ERRORS_ABORT => Action::Abort,
            consts::ERRORS_RETURN => Action::Return,
            _ => return None,
        };
        Some(Self { action, given: Mutex::new((handle, 0)) })
    }
});

impl Errhandler {
    pub fn of_program(callback: Callback, kind: Kind) -> Arc<Self> {
        Arc::new(Self { action: Action::Call(callback, kind), given: Mutex::new((Self::NULL, 0)) })
    }

    /// A handle for the program, which it must free.
    pub fn give(self: &Arc<Self>) -> Result<Handle> {
        let (handle, count) = &mut *lock(&self.given);
        if *handle == Self::NULL {
            *handle = Handle::insert::<Self>(self.clone())?;
        }
        *count += 1;
        Ok(*handle)
    }

    pub fn take_back(&self) -> Result {
        let (handle, count) = &mut *lock(&self.given);
        *count = count.saturating_sub(1);
        if *count == 0 && !handle.is_predefined() {
            std::mem::replace(handle, Self::NULL).remove::<Self>()?;
        }
        Ok(())
    }
}

/// The error handler of one communicator, window, file or session. A clone starts with the same handler.
pub struct HandlerSlot {
    handler: Mutex<Arc<Errhandler>>,
    was_set: AtomicBool,
}

impl HandlerSlot {
    /// Fails if the handler was made for another kind of object.
    pub fn new(handler: Arc<Errhandler>, kind: Kind) -> Result<Self> {
        let slot = Self::default();
        slot.set(handler, kind)?;
        Ok(slot)
    }

    /// The handler of `MPI_FILE_NULL`, which new files start with.
    pub fn for_files() -> &'static Self {
        static SLOT: LazyLock<HandlerSlot> = LazyLock::new(|| HandlerSlot::predefined(consts::ERRORS_RETURN));
        &SLOT
    }

    fn predefined(handle: Handle) -> Self {
        Self::holding(handle.find_shared().expect("predefined handlers always exist"))
    }

    fn holding(handler: Arc<Errhandler>) -> Self {
        Self { handler: Mutex::new(handler), was_set: AtomicBool::new(false) }
    }

    /// Who gets an error that concerns no object. Before MPI 4.0 that was `MPI_COMM_WORLD`, so a program that has set
    /// only that one's handler expects it there.
    pub fn last_resort() -> Handle {
        let was_set = |&comm: &Handle| Self::of(comm).is_some_and(|slot| slot.was_set.load(Relaxed));
        [consts::COMM_SELF, consts::COMM_WORLD].into_iter().find(was_set).unwrap_or(consts::COMM_SELF)
    }

    /// The slot of the object that `owner` names.
    pub fn of(owner: Handle) -> Option<&'static Self> {
        (owner == File::NULL)
            .then(Self::for_files)
            .or_else(|| Some(&owner.find::<Comm>()?.errhandler))
            .or_else(|| Some(&owner.find::<Win>()?.errhandler))
            .or_else(|| Some(&owner.find::<File>()?.errhandler))
            .or_else(|| Some(&owner.find::<Session>()?.errhandler))
    }

    pub fn get(&self) -> Arc<Errhandler> {
        lock(&self.handler).clone()
    }

    pub fn set(&self, handler: Arc<Errhandler>, kind: Kind) -> Result {
        if let Action::Call(_, made_for) = handler.action {
            ensure!(made_for == kind, ERR_ERRHANDLER, "the error handler comes from MPI_{made_for:?}_create_errhandler";
                "create it with MPI_{kind:?}_create_errhandler");
        }
        *lock(&self.handler) = handler;
        self.was_set.store(true, Relaxed);
        Ok(())
    }
}

/// `MPI_ERRORS_ARE_FATAL`.
impl Default for HandlerSlot {
    fn default() -> Self {
        Self::predefined(consts::ERRORS_ARE_FATAL)
    }
}

impl Clone for HandlerSlot {
    fn clone(&self) -> Self {
        Self::holding(self.get())
    }
}
