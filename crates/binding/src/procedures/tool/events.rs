//! Events and their source. Each is about one message, and is bound to a communicator.

use std::mem::offset_of;

use volley_engine::event_clock;
use volley_params::Event;

use super::catalogue::Enumeration;
use super::delivery::{self, Hook, REGISTRATIONS, SOURCE};
use super::{Id, Wanted, bound_comm, entry, give, give_text, give_values, index_of};
use crate::prelude::*;

/// An event as `MPI_T_event_copy` gives it.
#[repr(C)]
struct Elements {
    rank: c_int,
    tag: c_int,
    bytes: i64,
}

const LAYOUT: [(Handle, usize); 3] = [
    (consts::INT, offset_of!(Elements, rank)),
    (consts::INT, offset_of!(Elements, tag)),
    (consts::COUNT, offset_of!(Elements, bytes)),
];

const SOURCES: [(&str, &str); 1] = [("messages", "The message protocol, on the clock of MPI_Wtime.")];

/// Volley takes no hints about events.
fn give_hints(info: Wanted<Handle>) -> Result {
    info.map_or(Ok(()), |info| info.create(Info::default()))
}

pub fn t_source_get_num(num_sources: Out<usize>) -> Result {
    num_sources.set(SOURCES.len())
}

pub fn t_source_get_info(
    source_index: i32,
    name: Text,
    name_len: Wanted<usize>,
    desc: Text,
    desc_len: Wanted<usize>,
    ordering: Wanted<i32>,
    ticks_per_second: Wanted<i64>,
    max_ticks: Wanted<i64>,
    info: Wanted<Handle>,
) -> Result {
    let (title, meaning) = entry(&SOURCES, source_index)?;
    give_text(&name, name_len, title)?;
    give_text(&desc, desc_len, meaning)?;
    give(ordering, consts::T_SOURCE_ORDERED)?;
    give(ticks_per_second, 1_000_000_000)?;
    give(max_ticks, i64::MAX)?;
    give_hints(info)
}

pub fn t_source_get_timestamp(source_index: i32, timestamp: Out<i64>) -> Result {
    entry(&SOURCES, source_index)?;
    timestamp.set(event_clock())
}

pub fn t_event_get_num(num_events: Out<usize>) -> Result {
    num_events.set(Event::ALL.len())
}

pub fn t_event_get_index(name: String, event_index: Out<usize>) -> Result {
    event_index.set(index_of(&Event::ALL, &name, |event| event.1 == name)?)
}

pub fn t_event_get_info(
    event_index: i32,
    name: Text,
    name_len: Wanted<usize>,
    verbosity: Wanted<i32>,
    array_of_datatypes: Arg,
    array_of_displacements: Arg,
    num_elements: Wanted<usize>,
    enumtype: Wanted<Id>,
    info: Wanted<Handle>,
    desc: Text,
    desc_len: Wanted<usize>,
    bind: Wanted<i32>,
) -> Result {
    let (_, title, meaning) = entry(&Event::ALL, event_index)?;
    give_text(&name, name_len, title)?;
    give_text(&desc, desc_len, meaning)?;
    let [has_types, has_places] = [array_of_datatypes, array_of_displacements].map(|array| array.word() != 0);
    let room = num_elements.filter(|_| has_types || has_places).map_or(Ok(0), |count| count.get())?;
    for (index, &(datatype, displacement)) in LAYOUT.iter().enumerate().take(room) {
        // SAFETY: an array that is not null has room for `num_elements`.
        unsafe {
            has_types.then(|| array_of_datatypes.store(index, datatype)).transpose()?;
            has_places.then(|| array_of_displacements.store(index, displacement)).transpose()?;
        }
    }
    give(num_elements, LAYOUT.len())?;
    give(verbosity, consts::T_VERBOSITY_TUNER_BASIC)?;
    give(enumtype, Enumeration::Message.id())?;
    give(bind, consts::T_BIND_MPI_COMM)?;
    give_hints(info)
}

pub fn t_event_handle_alloc(
    event_index: i32,
    obj_handle: Arg,
    _info: Option<&Info>,
    event_registration: Out<Id>,
) -> Result {
    let event = entry(&Event::ALL, event_index)?.0;
    event_registration.set(delivery::register(event, &*bound_comm(obj_handle)?)?)
}

pub fn t_event_handle_free(event_registration: Id, user_data: Pointer, free_cb_function: Option<Callback>) -> Result {
    delivery::unregister(event_registration, free_cb_function.map(|callback| Hook(callback, user_data)))
}

pub fn t_event_handle_set_info(event_registration: Id, _info: Option<&Info>) -> Result {
    lock(&REGISTRATIONS).get(event_registration).map(drop)
}

pub fn t_event_handle_get_info(event_registration: Id, info_used: Out<Handle>) -> Result {
    lock(&REGISTRATIONS).get(event_registration)?;
    give_hints(Some(info_used))
}

/// A null function takes away the callback of that level.
pub fn t_event_register_callback(
    event_registration: Id,
    cb_safety: i32,
    _info: Option<&Info>,
    user_data: Pointer,
    event_cb_function: Option<Callback>,
) -> Result {
    use consts::{
        T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, T_CB_REQUIRE_MPI_RESTRICTED, T_CB_REQUIRE_NONE, T_CB_REQUIRE_THREAD_SAFE,
    };
    let levels =
        [T_CB_REQUIRE_NONE, T_CB_REQUIRE_MPI_RESTRICTED, T_CB_REQUIRE_THREAD_SAFE, T_CB_REQUIRE_ASYNC_SIGNAL_SAFE];
    ensure!(levels.contains(&cb_safety), T_ERR_INVALID, "cb_safety is none of the MPI_T_CB_REQUIRE_ constants");
    // What has happened so far belongs to the callbacks that there have been so far.
    delivery::deliver();
    let mut registrations = lock(&REGISTRATIONS);
    let callbacks = &mut registrations.get(event_registration)?.callbacks;
    match event_cb_function {
        Some(callback) => callbacks.insert(cb_safety, Hook(callback, user_data)),
        None => callbacks.remove(&cb_safety),
    };
    Ok(())
}

fn require_callback(registration: Id, cb_safety: i32) -> Result {
    let has_one = lock(&REGISTRATIONS).get(registration)?.callbacks.contains_key(&cb_safety);
    ensure!(has_one, T_ERR_INVALID, "no callback is registered for that level of safety");
    Ok(())
}

pub fn t_event_callback_set_info(event_registration: Id, cb_safety: i32, _info: Option<&Info>) -> Result {
    require_callback(event_registration, cb_safety)
}

pub fn t_event_callback_get_info(event_registration: Id, cb_safety: i32, info_used: Out<Handle>) -> Result {
    require_callback(event_registration, cb_safety)?;
    give_hints(Some(info_used))
}

pub fn t_event_set_dropped_handler(event_registration: Id, dropped_cb_function: Option<Callback>) -> Result {
    lock(&REGISTRATIONS).get(event_registration)?.on_drops = dropped_cb_function;
    Ok(())
}

fn elements(instance: Id) -> Result<Elements> {
    let message = lock(&REGISTRATIONS).occurrence(instance)?;
    Ok(Elements { rank: message.rank, tag: message.tag, bytes: message.bytes as i64 })
}

pub fn t_event_read(event_instance: Id, element_index: i32, buffer: Arg) -> Result {
    let Elements { rank, tag, bytes } = elements(event_instance)?;
    entry(&LAYOUT, element_index)?;
    match element_index {
        0 => give_values(buffer, [rank]),
        1 => give_values(buffer, [tag]),
        _ => give_values(buffer, [bytes]),
    }
}

pub fn t_event_copy(event_instance: Id, buffer: Arg) -> Result {
    give_values(buffer, [elements(event_instance)?])
}

pub fn t_event_get_timestamp(event_instance: Id, event_timestamp: Out<i64>) -> Result {
    event_timestamp.set(lock(&REGISTRATIONS).occurrence(event_instance)?.time)
}

pub fn t_event_get_source(event_instance: Id, source_index: Out<i32>) -> Result {
    lock(&REGISTRATIONS).occurrence(event_instance)?;
    source_index.set(SOURCE)
}
