//! Control variables: one for each setting.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use volley_engine::ErrorClass;
use volley_params::{Form, Origin, REGISTRY, Resolved, Setting, Settings, Sources, Topic};

use super::catalogue::Enumeration;
use super::{Id, Wanted, entry, give, give_text, give_values, index_of, take_text};
use crate::prelude::*;

/// The room for a value that is text, with its terminator: that of a path.
const TEXT_ROOM: usize = 4096;

/// What tools have written for the engine to start with. It is locked while the engine starts.
static WRITTEN: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());
static HANDLES: Mutex<BTreeMap<Id, usize>> = Mutex::new(BTreeMap::new());
/// A variable's scope must never change, so it is what it was when the interface was first initialized.
static OPENED_BEFORE_START: OnceLock<bool> = OnceLock::new();

/// What a tool writes ranks as `--mca` does.
fn resolve(written: &BTreeMap<&str, String>) -> volley_engine::Result<Resolved> {
    let command_line = written.iter().map(|(&name, value)| (name.into(), value.clone())).collect();
    Sources { command_line, ..Sources::of_library() }
        .resolve()
        .map_err(|error| volley_engine::Error::new(ErrorClass::Other, error.to_string()))
}

/// Runs `start` with the settings that the engine is to have. Tools wait meanwhile.
pub(crate) fn with_initial_settings<T>(start: impl FnOnce(Settings) -> T) -> volley_engine::Result<T> {
    let written = lock(&WRITTEN);
    Ok(start(resolve(&written)?.settings))
}

pub(super) fn open() -> Result {
    current().map_err(|error| error!(T_ERR_CANNOT_INIT, "{}", error.cause))?;
    OPENED_BEFORE_START.get_or_init(|| runtime::started().is_none());
    Ok(())
}

pub(super) fn close() {
    lock(&HANDLES).clear();
}

pub(crate) fn current() -> Result<Settings> {
    let written = lock(&WRITTEN);
    match runtime::started() {
        Some(engine) => Ok(engine.current_settings()),
        None => Ok(resolve(&written)?.settings),
    }
}

fn index_by_name(name: &str) -> Result<usize> {
    index_of(REGISTRY, name, |setting| setting.answers_to(name))
}

/// Gives a setting a value, which is written as on the command line.
pub(super) fn change(name: &str, value: &str) -> Result {
    let index = index_by_name(name)?;
    let (setting, mut written) = (&REGISTRY[index], lock(&WRITTEN));
    let refuse = |reason| error!(T_ERR_INVALID, "{name} cannot be '{value}': {reason}");
    ensure!(Topic::of_setting(index) != Topic::Launcher, T_ERR_CVAR_SET_NEVER, "{name} has been used by mpirun");
    if let Some(engine) = runtime::started() {
        ensure!(setting.is_live(), T_ERR_CVAR_SET_NEVER, "{name} can be set only before MPI is first initialized");
        return engine.change_setting(setting, value).map_err(refuse);
    }
    (setting.set)(&mut Settings::default(), value).map_err(refuse)?;
    let mut changed = written.clone();
    changed.insert(setting.name, value.into());
    match &resolve(&changed)?.origins[index] {
        Some(origin @ Origin::File(..)) => Err(error!(T_ERR_CVAR_SET_NEVER, "{name} is fixed by {origin}")),
        _ => {
            *written = changed;
            Ok(())
        }
    }
}

pub fn t_cvar_get_num(num_cvar: Out<usize>) -> Result {
    num_cvar.set(REGISTRY.len())
}

pub fn t_cvar_get_index(name: String, cvar_index: Out<usize>) -> Result {
    cvar_index.set(index_by_name(&name)?)
}

pub fn t_cvar_get_info(
    cvar_index: i32,
    name: Text,
    name_len: Wanted<usize>,
    verbosity: Wanted<i32>,
    datatype: Wanted<Handle>,
    enumtype: Wanted<Id>,
    desc: Text,
    desc_len: Wanted<usize>,
    bind: Wanted<i32>,
    scope: Wanted<i32>,
) -> Result {
    let setting = entry(REGISTRY, cvar_index)?;
    let topic = Topic::of_setting(cvar_index as usize);
    give_text(&name, name_len, setting.name)?;
    give_text(&desc, desc_len, setting.meaning)?;
    let is_tuning = matches!(topic, Topic::Messages | Topic::Network);
    give(verbosity, if is_tuning { consts::T_VERBOSITY_TUNER_BASIC } else { consts::T_VERBOSITY_USER_BASIC })?;
    let (element, enumeration) = match setting.form {
        Form::Number => (consts::INT, Id::NULL),
        Form::Bytes => (consts::UNSIGNED_LONG, Id::NULL),
        Form::Boolean => (consts::INT, Enumeration::Boolean.id()),
        Form::AutoBoolean => (consts::INT, Enumeration::AutoBoolean.id()),
        Form::Text => (consts::CHAR, Id::NULL),
    };
    give(datatype, element)?;
    give(enumtype, enumeration)?;
    give(bind, consts::T_BIND_NO_OBJECT)?;
    let reach = match topic {
        Topic::Launcher => consts::T_SCOPE_CONSTANT,
        _ if setting.is_live() => consts::T_SCOPE_LOCAL,
        _ if OPENED_BEFORE_START.get() == Some(&true) => consts::T_SCOPE_ALL_EQ,
        _ => consts::T_SCOPE_READONLY,
    };
    give(scope, reach)
}

pub fn t_cvar_handle_alloc(cvar_index: i32, handle: Out<Id>, count: Out<usize>) -> Result {
    let is_text = entry(REGISTRY, cvar_index)?.form == Form::Text;
    let id = Id::new();
    lock(&HANDLES).insert(id, cvar_index as usize);
    count.set(if is_text { TEXT_ROOM } else { 1 })?;
    handle.set(id)
}

pub fn t_cvar_handle_free(handle: InOut<Id>) -> Result {
    let id = handle.get()?;
    lock(&HANDLES).remove(&id).ok_or_else(|| id.invalid())?;
    handle.set(Id::NULL)
}

fn setting_of(handle: Id) -> Result<&'static Setting> {
    lock(&HANDLES).get(&handle).map(|&index| &REGISTRY[index]).ok_or_else(|| handle.invalid())
}

pub fn t_cvar_read(handle: Id, buf: Arg) -> Result {
    let (setting, settings) = (setting_of(handle)?, current()?);
    let number = (setting.number)(&settings);
    match setting.form {
        Form::Number | Form::Boolean | Form::AutoBoolean => {
            give_values(buf, [c_int::try_from(number).unwrap_or(c_int::MAX)])
        }
        Form::Bytes => give_values(buf, [number as usize]),
        Form::Text => give_values(buf, (setting.get)(&settings).bytes().take(TEXT_ROOM - 1).chain([0])),
    }
}

pub fn t_cvar_write(handle: Id, buf: Arg) -> Result {
    let (setting, buf) = (setting_of(handle)?, buf.not_null()?);
    // SAFETY: the buffer holds a value of the datatype that `t_cvar_get_info` gives.
    let value = unsafe {
        match setting.form {
            Form::Number | Form::Boolean | Form::AutoBoolean => buf.pointer::<c_int>().read_unaligned().to_string(),
            Form::Bytes => buf.pointer::<usize>().read_unaligned().to_string(),
            Form::Text => take_text(buf)?,
        }
    };
    change(setting.name, &value)
}
