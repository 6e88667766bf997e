//! Handles as integers and back. The integer is the binding's own handle.

use crate::prelude::*;

pub fn comm_toint(comm: Handle) -> i32 {
    comm.bits().cast_signed()
}

pub fn comm_fromint(comm: i32) -> Handle {
    Handle::from_bits(comm.cast_unsigned())
}

pub fn errhandler_toint(errhandler: Handle) -> i32 {
    errhandler.bits().cast_signed()
}

pub fn errhandler_fromint(errhandler: i32) -> Handle {
    Handle::from_bits(errhandler.cast_unsigned())
}

pub fn file_toint(file: Handle) -> i32 {
    file.bits().cast_signed()
}

pub fn file_fromint(file: i32) -> Handle {
    Handle::from_bits(file.cast_unsigned())
}

pub fn group_toint(group: Handle) -> i32 {
    group.bits().cast_signed()
}

pub fn group_fromint(group: i32) -> Handle {
    Handle::from_bits(group.cast_unsigned())
}

pub fn info_toint(info: Handle) -> i32 {
    info.bits().cast_signed()
}

pub fn info_fromint(info: i32) -> Handle {
    Handle::from_bits(info.cast_unsigned())
}

pub fn message_toint(message: Handle) -> i32 {
    message.bits().cast_signed()
}

pub fn message_fromint(message: i32) -> Handle {
    Handle::from_bits(message.cast_unsigned())
}

pub fn op_toint(op: Handle) -> i32 {
    op.bits().cast_signed()
}

pub fn op_fromint(op: i32) -> Handle {
    Handle::from_bits(op.cast_unsigned())
}

pub fn request_toint(request: Handle) -> i32 {
    request.bits().cast_signed()
}

pub fn request_fromint(request: i32) -> Handle {
    Handle::from_bits(request.cast_unsigned())
}

pub fn session_toint(session: Handle) -> i32 {
    session.bits().cast_signed()
}

pub fn session_fromint(session: i32) -> Handle {
    Handle::from_bits(session.cast_unsigned())
}

pub fn type_toint(datatype: Handle) -> i32 {
    datatype.bits().cast_signed()
}

pub fn type_fromint(datatype: i32) -> Handle {
    Handle::from_bits(datatype.cast_unsigned())
}

pub fn win_toint(win: Handle) -> i32 {
    win.bits().cast_signed()
}

pub fn win_fromint(win: i32) -> Handle {
    Handle::from_bits(win.cast_unsigned())
}
