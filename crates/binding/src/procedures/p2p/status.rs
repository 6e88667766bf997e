//! The fields of a status.

use crate::prelude::*;

pub fn status_get_source(status: Status, source: Out<i32>) -> Result {
    source.set(status.source)
}

pub fn status_get_tag(status: Status, tag: Out<i32>) -> Result {
    tag.set(status.tag)
}

pub fn status_get_error(status: StatusRef, err: Out<i32>) -> Result {
    err.set(status.error()?)
}

pub fn test_cancelled(status: Status, flag: Out<bool>) -> Result {
    flag.set(status.cancelled)
}

pub fn status_set_source(status: StatusRef, source: i32) -> Result {
    status.get().map(|old| status.set(Status { source, ..old }))
}

pub fn status_set_tag(status: StatusRef, tag: i32) -> Result {
    status.get().map(|old| status.set(Status { tag, ..old }))
}

pub fn status_set_error(status: StatusRef, err: i32) -> Result {
    status.error().map(|_| status.set_error(err))
}

pub fn status_set_cancelled(status: StatusRef, flag: bool) -> Result {
    status.get().map(|old| status.set(Status { cancelled: flag, ..old }))
}
