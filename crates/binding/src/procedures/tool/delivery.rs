//! Registrations for events, and the calls of their callbacks.
//!
//! The engine keeps events until a task of its progress loop hands them over here. That task exists only while there is
//! a registration, and runs on the program's threads, one at a time and with no lock held. So callbacks need meet no
//! requirement.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::Poll;

use volley_engine::{Notice, Occurrence, Runner};

use super::Id;
use crate::prelude::*;

/// The one source of events.
pub(super) const SOURCE: c_int = 0;

/// A function of the tool's, with its `user_data`.
#[derive(Clone, Copy)]
pub(super) struct Hook(pub Callback, pub Pointer);

#[derive(Default)]
pub(super) struct Registration {
    /// By the level of safety that each meets.
    pub callbacks: BTreeMap<i32, Hook>,
    pub on_drops: Option<Callback>,
    /// Events that came while there was no callback.
    missed: u64,
    /// Once it has been freed: what to call after its last event.
    farewell: Option<Option<Hook>>,
}

pub(super) struct Registrations {
    all: BTreeMap<Id, Registration>,
    /// The event whose callback is running.
    current: Option<(Id, Occurrence)>,
    has_task: bool,
    is_delivering: bool,
}

pub(super) static REGISTRATIONS: Mutex<Registrations> =
    Mutex::new(Registrations { all: BTreeMap::new(), current: None, has_task: false, is_delivering: false });

impl Registrations {
    pub fn get(&mut self, id: Id) -> Result<&mut Registration> {
        self.all.get_mut(&id).filter(|it| it.farewell.is_none()).ok_or_else(|| id.invalid())
    }

    pub fn occurrence(&self, instance: Id) -> Result<Occurrence> {
        self.current.filter(|current| current.0 == instance).map(|current| current.1).ok_or_else(|| instance.invalid())
    }
}

pub(super) fn register(event: volley_params::Event, comm: &volley_engine::Comm) -> Result<Id> {
    let (id, engine, mut registrations) = (Id::new(), runtime::engine(), lock(&REGISTRATIONS));
    registrations.all.insert(id, Registration::default());
    engine.subscribe(id.0, event, comm.context());
    if !std::mem::replace(&mut registrations.has_task, true) {
        drop(registrations);
        engine.free(engine.spawn(0, Runner::ProgramThread, poll_fn(|_| take_turn()))?)?;
    }
    Ok(id)
}

fn take_turn() -> Poll<volley_engine::Result<volley_engine::Status>> {
    deliver();
    let mut registrations = lock(&REGISTRATIONS);
    registrations.has_task = !registrations.all.is_empty();
    if registrations.has_task { Poll::Pending } else { Poll::Ready(Ok(volley_engine::Status::EMPTY)) }
}

/// The registration still gets the events that have happened.
pub(super) fn unregister(id: Id, farewell: Option<Hook>) -> Result {
    let mut registrations = lock(&REGISTRATIONS);
    registrations.get(id)?.farewell = Some(farewell);
    runtime::engine().unsubscribe(id.0);
    drop(registrations);
    deliver();
    Ok(())
}

pub(super) fn close() {
    std::mem::take(&mut lock(&REGISTRATIONS).all).into_keys().for_each(|id| runtime::engine().unsubscribe(id.0));
}

/// Calls the callbacks of all that has happened, unless a thread is doing so: that one then sees to it.
pub(crate) fn deliver() {
    let mut registrations = lock(&REGISTRATIONS);
    if registrations.all.is_empty() || std::mem::replace(&mut registrations.is_delivering, true) {
        return;
    }
    loop {
        let notices = runtime::engine().take_notices();
        let freed: Vec<_> = registrations.all.iter().filter_map(|(&id, it)| Some((id, it.farewell?))).collect();
        if notices.is_empty() && freed.is_empty() {
            registrations.is_delivering = false;
            return;
        }
        drop(registrations);
        notices.into_iter().for_each(|(id, notice)| hand_over(Id(id), notice));
        for (id, farewell) in freed {
            hand_over(id, Notice::Dropped(0));
            lock(&REGISTRATIONS).all.remove(&id);
            if let Some(Hook(callback, data)) = farewell {
                call(callback, [word(id), safety(callback), Passed::opaque(data)]);
            }
        }
        registrations = lock(&REGISTRATIONS);
    }
}

fn hand_over(id: Id, notice: Notice) {
    let (instance, mut registrations) = (Id::new(), lock(&REGISTRATIONS));
    let Some(registration) = registrations.all.get_mut(&id) else { return };
    let hook = registration.callbacks.values().next().copied();
    let event = match (notice, hook) {
        (Notice::Happened(occurrence), Some(hook)) => Some((occurrence, hook)),
        (Notice::Happened(_), None) => return registration.missed += 1,
        (Notice::Dropped(count), _) => {
            registration.missed += count;
            None
        }
    };
    let (missed, on_drops) = (std::mem::take(&mut registration.missed), registration.on_drops);
    registrations.current = event.map(|(occurrence, _)| (instance, occurrence));
    drop(registrations);
    if let Some(handler) = on_drops.filter(|_| missed > 0) {
        let data = Passed::opaque(hook.map_or(Pointer(std::ptr::null_mut()), |hook| hook.1));
        call(handler, [Passed::Value(missed as Word), word(id), Passed::Value(SOURCE.into()), safety(handler), data]);
    }
    if let Some((_, Hook(callback, data))) = event {
        call(callback, [word(instance), word(id), safety(callback), Passed::opaque(data)]);
        lock(&REGISTRATIONS).current = None;
    }
}

fn word(id: Id) -> Passed {
    Passed::Value(id.0 as Word)
}

fn safety(callback: Callback) -> Passed {
    Passed::Value(callback.form().export(Kind::Safety, consts::T_CB_REQUIRE_NONE))
}

fn call<const COUNT: usize>(callback: Callback, mut arguments: [Passed; COUNT]) {
    // SAFETY: each caller passes the arguments of its callback's type. What these return is ignored.
    unsafe { callback.call(&mut arguments) };
}
