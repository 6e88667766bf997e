//! Handles as integers and back. The integer is the binding's own handle, and serves as Fortran's too.

use crate::prelude::*;

pub fn comm_toint(comm: Handle) -> i32 {
    comm.bits().cast_signed()
}

pub fn comm_fromint(comm: i32) -> Handle {
    Handle::from_bits(comm.cast_unsigned())
}
pub use self::{comm_fromint as comm_f2c, comm_toint as comm_c2f};

pub fn errhandler_toint(errhandler: Handle) -> i32 {
    errhandler.bits().cast_signed()
}

pub fn errhandler_fromint(errhandler: i32) -> Handle {
    Handle::from_bits(errhandler.cast_unsigned())
}
pub use self::{errhandler_fromint as errhandler_f2c, errhandler_toint as errhandler_c2f};

pub fn file_toint(file: Handle) -> i32 {
    file.bits().cast_signed()
}

pub fn file_fromint(file: i32) -> Handle {
    Handle::from_bits(file.cast_unsigned())
}
pub use self::{file_fromint as file_f2c, file_toint as file_c2f};

pub fn group_toint(group: Handle) -> i32 {
    group.bits().cast_signed()
}

pub fn group_fromint(group: i32) -> Handle {
    Handle::from_bits(group.cast_unsigned())
}
pub use self::{group_fromint as group_f2c, group_toint as group_c2f};

pub fn info_toint(info: Handle) -> i32 {
    info.bits().cast_signed()
}

pub fn info_fromint(info: i32) -> Handle {
    Handle::from_bits(info.cast_unsigned())
}
pub use self::{info_fromint as info_f2c, info_toint as info_c2f};

pub fn message_toint(message: Handle) -> i32 {
    message.bits().cast_signed()
}

pub fn message_fromint(message: i32) -> Handle {
    Handle::from_bits(message.cast_unsigned())
}
pub use self::{message_fromint as message_f2c, message_toint as message_c2f};

pub fn op_toint(op: Handle) -> i32 {
    op.bits().cast_signed()
}

pub fn op_fromint(op: i32) -> Handle {
    Handle::from_bits(op.cast_unsigned())
}
pub use self::{op_fromint as op_f2c, op_toint as op_c2f};

pub fn request_toint(request: Handle) -> i32 {
    request.bits().cast_signed()
}

pub fn request_fromint(request: i32) -> Handle {
    Handle::from_bits(request.cast_unsigned())
}
pub use self::{request_fromint as request_f2c, request_toint as request_c2f};

pub fn session_toint(session: Handle) -> i32 {
    session.bits().cast_signed()
}

pub fn session_fromint(session: i32) -> Handle {
    Handle::from_bits(session.cast_unsigned())
}
pub use self::{session_fromint as session_f2c, session_toint as session_c2f};

pub fn type_toint(datatype: Handle) -> i32 {
    datatype.bits().cast_signed()
}

pub fn type_fromint(datatype: i32) -> Handle {
    Handle::from_bits(datatype.cast_unsigned())
}
pub use self::{type_fromint as type_f2c, type_toint as type_c2f};

pub fn win_toint(win: Handle) -> i32 {
    win.bits().cast_signed()
}

pub fn win_fromint(win: i32) -> Handle {
    Handle::from_bits(win.cast_unsigned())
}
pub use self::{win_fromint as win_f2c, win_toint as win_c2f};
