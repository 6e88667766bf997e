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

pub fn status_c2f(c_status: Arg, f_status: Arg) -> Result {
    copy(c_status, f_status)
}

pub fn status_f2c(f_status: Arg, c_status: Arg) -> Result {
    copy(f_status, c_status)
}

pub fn status_c2f08(c_status: Arg, f08_status: Arg) -> Result {
    copy(c_status, f08_status)
}

pub fn status_f082c(f08_status: Arg, c_status: Arg) -> Result {
    copy(f08_status, c_status)
}

pub fn status_f2f08(f_status: Arg, f08_status: Arg) -> Result {
    copy(f_status, f08_status)
}

pub fn status_f082f(f08_status: Arg, f_status: Arg) -> Result {
    copy(f08_status, f_status)
}

/// In every ABI a status has one layout for C and both Fortran interfaces.
fn copy(from: Arg, to: Arg) -> Result {
    for status in [from, to].into_iter().filter(|status| status.kind() == Kind::Status) {
        ensure!(status.address() != consts::STATUS_IGNORE, ERR_ARG, "{} is MPI_STATUS_IGNORE", status.name();
            "pass the address of a status");
    }
    let size = from.form().abi().status_size();
    // SAFETY: both arguments are statuses, and neither is null.
    unsafe { to.not_null()?.pointer::<u8>().copy_from(from.not_null()?.pointer(), size) };
    Ok(())
}
