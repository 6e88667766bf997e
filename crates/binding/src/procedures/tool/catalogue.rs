//! Enumerations and categories.

use volley_params::{COUNTERS, Event, REGISTRY, Topic};

use super::{Id, Wanted, entry, give, give_text, index_of};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Enumeration {
    Boolean = 1,
    AutoBoolean,
    /// The elements of an event.
    Message,
}

impl Enumeration {
    pub(super) fn id(self) -> Id {
        Id(0x100 + self as u64)
    }

    fn with_id(id: Id) -> Result<Self> {
        [Self::Boolean, Self::AutoBoolean, Self::Message]
            .into_iter()
            .find(|it| it.id() == id)
            .ok_or_else(|| id.invalid())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::AutoBoolean => "auto_boolean",
            Self::Message => "message",
        }
    }

    pub(super) fn items(self) -> &'static [(i32, &'static str)] {
        match self {
            Self::Boolean => &[(0, "false"), (1, "true")],
            Self::AutoBoolean => &[(0, "false"), (1, "true"), (-1, "auto")],
            Self::Message => &[(0, "rank"), (1, "tag"), (2, "bytes")],
        }
    }
}

pub fn t_enum_get_info(enumtype: Id, num: Wanted<usize>, name: Text, name_len: Wanted<usize>) -> Result {
    let enumeration = Enumeration::with_id(enumtype)?;
    give(num, enumeration.items().len())?;
    give_text(&name, name_len, enumeration.name())
}

pub fn t_enum_get_item(enumtype: Id, index: i32, value: Wanted<i32>, name: Text, name_len: Wanted<usize>) -> Result {
    let &(number, text) = entry(Enumeration::with_id(enumtype)?.items(), index)?;
    give(value, number)?;
    give_text(&name, name_len, text)
}

fn topic(index: i32) -> Result<Topic> {
    Ok(entry(&Topic::ALL, index)?.0)
}

fn settings(topic: Topic) -> impl Iterator<Item = usize> {
    (0..REGISTRY.len()).filter(move |&index| Topic::of_setting(index) == topic)
}

fn counters(topic: Topic) -> impl Iterator<Item = usize> {
    (0..COUNTERS.len()).filter(move |&index| COUNTERS[index].quantity.topic() == topic)
}

fn events(topic: Topic) -> std::ops::Range<usize> {
    0..if topic == Topic::Messages { Event::ALL.len() } else { 0 }
}

pub fn t_category_get_num(num_cat: Out<usize>) -> Result {
    num_cat.set(Topic::ALL.len())
}

pub fn t_category_get_index(name: String, cat_index: Out<usize>) -> Result {
    cat_index.set(index_of(&Topic::ALL, &name, |topic| topic.1 == name)?)
}

pub fn t_category_get_info(
    cat_index: i32,
    name: Text,
    name_len: Wanted<usize>,
    desc: Text,
    desc_len: Wanted<usize>,
    num_cvars: Wanted<usize>,
    num_pvars: Wanted<usize>,
    num_categories: Wanted<usize>,
) -> Result {
    let &(topic, title, meaning) = entry(&Topic::ALL, cat_index)?;
    give_text(&name, name_len, title)?;
    give_text(&desc, desc_len, meaning)?;
    give(num_cvars, settings(topic).count())?;
    give(num_pvars, counters(topic).count())?;
    give(num_categories, 0)
}

pub fn t_category_get_num_events(cat_index: i32, num_events: Out<usize>) -> Result {
    num_events.set(events(topic(cat_index)?).len())
}

pub fn t_category_get_cvars(cat_index: i32, indices: Array<usize>) -> Result {
    indices.write(settings(topic(cat_index)?))
}

pub fn t_category_get_pvars(cat_index: i32, indices: Array<usize>) -> Result {
    indices.write(counters(topic(cat_index)?))
}

pub fn t_category_get_events(cat_index: i32, indices: Array<usize>) -> Result {
    indices.write(events(topic(cat_index)?))
}

/// No category holds another.
pub fn t_category_get_categories(cat_index: i32, _indices: Array<usize>) -> Result {
    topic(cat_index).map(drop)
}

/// The categories never change.
pub fn t_category_changed(update_number: Out<i32>) -> Result {
    update_number.set(0)
}
