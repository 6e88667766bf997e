//! Performance variables: their sessions and handles.

use std::collections::BTreeMap;
use std::sync::Mutex;

use volley_params::{COUNTERS, Quantity};

use super::measures::{Measure, Traits};
use super::{Id, Wanted, bound_comm, entry, give, give_text, index_of};
use crate::prelude::*;

type Handles = BTreeMap<Id, Measure>;

struct Sessions(BTreeMap<Id, Handles>);

static SESSIONS: Mutex<Sessions> = Mutex::new(Sessions(BTreeMap::new()));

impl Sessions {
    fn handles(&mut self, session: Id) -> Result<&mut Handles> {
        self.0
            .get_mut(&session)
            .ok_or_else(|| error!(T_ERR_INVALID_SESSION, "that is no session, or it has been freed"))
    }

    fn measure(&mut self, session: Id, handle: Id) -> Result<&mut Measure> {
        self.handles(session)?.get_mut(&handle).ok_or_else(|| handle.invalid())
    }

    fn writable(&mut self, session: Id, handle: Id) -> Result<&mut Measure> {
        let measure = self.measure(session, handle)?;
        ensure!(measure.traits().is_writable, T_ERR_PVAR_NO_WRITE, "the variable is read-only");
        Ok(measure)
    }

    /// The handle, or for `MPI_T_PVAR_ALL_HANDLES` those that suit the call. Flushes come first, while counting is on.
    fn select(&mut self, session: Id, handle: Id, suits: fn(&Measure) -> bool) -> Result<Vec<Id>> {
        let handles = self.handles(session)?;
        if handle != Id::ALL_HANDLES {
            return Ok(vec![handle]);
        }
        let mut all: Vec<_> = handles.iter().filter(|(_, measure)| suits(measure)).collect();
        all.sort_by_key(|(_, measure)| measure.quantity != Quantity::Flush);
        Ok(all.into_iter().map(|(&id, _)| id).collect())
    }

    fn switch(&mut self, session: Id, handle: Id, action: fn(&mut Measure) -> Result) -> Result {
        for handle in self.select(session, handle, |measure| !measure.traits().is_continuous)? {
            let measure = self.measure(session, handle)?;
            ensure!(!measure.traits().is_continuous, T_ERR_PVAR_NO_STARTSTOP, "the variable is continuous");
            match measure.quantity {
                Quantity::Flush => self.keeping_totals(|all| action(all.measure(session, handle)?))?,
                _ => action(measure)?,
            }
        }
        Ok(())
    }

    /// Runs something that may zero the engine's counts, without disturbing the handles that add them up.
    fn keeping_totals<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        self.0.values_mut().flat_map(Handles::values_mut).for_each(Measure::update);
        let outcome = action(self);
        self.0.values_mut().flat_map(Handles::values_mut).for_each(Measure::rebase);
        outcome
    }

    fn zero_counts(&mut self) {
        self.keeping_totals(|_| runtime::started().inspect(|engine| engine.monitor().reset()));
    }
}

pub(super) fn close() {
    lock(&SESSIONS).0.clear();
}

pub fn t_pvar_get_num(num_pvar: Out<usize>) -> Result {
    num_pvar.set(COUNTERS.len())
}

pub fn t_pvar_get_index(name: String, var_class: i32, pvar_index: Out<usize>) -> Result {
    pvar_index.set(index_of(COUNTERS, &name, |it| it.name == name && Traits::of(it.quantity).class == var_class)?)
}

pub fn t_pvar_get_info(
    pvar_index: i32,
    name: Text,
    name_len: Wanted<usize>,
    verbosity: Wanted<i32>,
    var_class: Wanted<i32>,
    datatype: Wanted<Handle>,
    enumtype: Wanted<Id>,
    desc: Text,
    desc_len: Wanted<usize>,
    bind: Wanted<i32>,
    readonly: Wanted<bool>,
    continuous: Wanted<bool>,
    atomic: Wanted<bool>,
) -> Result {
    let counter = entry(COUNTERS, pvar_index)?;
    let (traits, is_flush) = (Traits::of(counter.quantity), counter.quantity == Quantity::Flush);
    give_text(&name, name_len, counter.name)?;
    give_text(&desc, desc_len, counter.meaning)?;
    give(verbosity, if is_flush { consts::T_VERBOSITY_USER_BASIC } else { consts::T_VERBOSITY_TUNER_BASIC })?;
    give(var_class, traits.class)?;
    give(datatype, traits.datatype)?;
    give(enumtype, Id::NULL)?;
    give(bind, if traits.is_bound { consts::T_BIND_MPI_COMM } else { consts::T_BIND_NO_OBJECT })?;
    give(readonly, !traits.is_writable)?;
    give(continuous, traits.is_continuous)?;
    give(atomic, traits.is_atomic)
}

pub fn t_pvar_session_create(pe_session: Out<Id>) -> Result {
    let id = Id::new();
    lock(&SESSIONS).0.insert(id, Handles::new());
    pe_session.set(id)
}

pub fn t_pvar_session_free(pe_session: InOut<Id>) -> Result {
    let (id, mut sessions) = (pe_session.get()?, lock(&SESSIONS));
    sessions.handles(id)?;
    sessions.0.remove(&id);
    pe_session.set(Id::NULL)
}

/// As in Open MPI, a new handle to `pml_monitoring_flush` zeroes the counts.
pub fn t_pvar_handle_alloc(
    pe_session: Id,
    pvar_index: i32,
    obj_handle: Arg,
    handle: Out<Id>,
    count: Out<usize>,
) -> Result {
    let (quantity, mut sessions) = (entry(COUNTERS, pvar_index)?.quantity, lock(&SESSIONS));
    let handles = sessions.handles(pe_session)?;
    let comm = Traits::of(quantity).is_bound.then(|| bound_comm(obj_handle)).transpose()?;
    let (id, measure) = (Id::new(), Measure::new(quantity, comm));
    count.set(measure.count()?)?;
    handles.insert(id, measure);
    if quantity == Quantity::Flush {
        sessions.zero_counts();
    }
    handle.set(id)
}

pub fn t_pvar_handle_free(pe_session: Id, handle: InOut<Id>) -> Result {
    let id = handle.get()?;
    lock(&SESSIONS).handles(pe_session)?.remove(&id).ok_or_else(|| id.invalid())?;
    handle.set(Id::NULL)
}

pub fn t_pvar_start(pe_session: Id, handle: Id) -> Result {
    lock(&SESSIONS).switch(pe_session, handle, Measure::start)
}

pub fn t_pvar_stop(pe_session: Id, handle: Id) -> Result {
    lock(&SESSIONS).switch(pe_session, handle, Measure::stop)
}

pub fn t_pvar_read(pe_session: Id, handle: Id, buf: Arg) -> Result {
    lock(&SESSIONS).measure(pe_session, handle)?.read(buf)
}

pub fn t_pvar_write(pe_session: Id, handle: Id, buf: Arg) -> Result {
    lock(&SESSIONS).writable(pe_session, handle)?.write(buf)
}

/// To reset `pml_monitoring_flush` zeroes the counts, and writes nothing.
pub fn t_pvar_reset(pe_session: Id, handle: Id) -> Result {
    let mut sessions = lock(&SESSIONS);
    for handle in sessions.select(pe_session, handle, |measure| measure.traits().is_atomic)? {
        let measure = sessions.writable(pe_session, handle)?;
        measure.update();
        measure.clear();
        if measure.quantity == Quantity::Flush {
            sessions.zero_counts();
        }
    }
    Ok(())
}

pub fn t_pvar_readreset(pe_session: Id, handle: Id, buf: Arg) -> Result {
    let mut sessions = lock(&SESSIONS);
    let measure = sessions.writable(pe_session, handle)?;
    ensure!(measure.traits().is_atomic, T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset in one step");
    measure.read(buf)?;
    measure.clear();
    Ok(())
}
