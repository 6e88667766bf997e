//! Handles as integers and back. The integer serves as Fortran's handle too.

use crate::prelude::*;

pub fn comm_toint(form: Form, comm: Handle) -> i32 {
    form.abi().export_integer(Kind::Comm, comm)
}

pub fn comm_fromint(form: Form, comm: i32) -> Handle {
    form.abi().import_integer(Kind::Comm, comm)
}
pub use self::{comm_fromint as comm_f2c, comm_toint as comm_c2f};

pub fn errhandler_toint(form: Form, errhandler: Handle) -> i32 {
    form.abi().export_integer(Kind::Errhandler, errhandler)
}

pub fn errhandler_fromint(form: Form, errhandler: i32) -> Handle {
    form.abi().import_integer(Kind::Errhandler, errhandler)
}
pub use self::{errhandler_fromint as errhandler_f2c, errhandler_toint as errhandler_c2f};

pub fn file_toint(form: Form, file: Handle) -> i32 {
    form.abi().export_integer(Kind::File, file)
}

pub fn file_fromint(form: Form, file: i32) -> Handle {
    form.abi().import_integer(Kind::File, file)
}
pub use self::{file_fromint as file_f2c, file_toint as file_c2f};

pub fn group_toint(form: Form, group: Handle) -> i32 {
    form.abi().export_integer(Kind::Group, group)
}

pub fn group_fromint(form: Form, group: i32) -> Handle {
    form.abi().import_integer(Kind::Group, group)
}
pub use self::{group_fromint as group_f2c, group_toint as group_c2f};

pub fn info_toint(form: Form, info: Handle) -> i32 {
    form.abi().export_integer(Kind::Info, info)
}

pub fn info_fromint(form: Form, info: i32) -> Handle {
    form.abi().import_integer(Kind::Info, info)
}
pub use self::{info_fromint as info_f2c, info_toint as info_c2f};

pub fn message_toint(form: Form, message: Handle) -> i32 {
    form.abi().export_integer(Kind::Message, message)
}

pub fn message_fromint(form: Form, message: i32) -> Handle {
    form.abi().import_integer(Kind::Message, message)
}
pub use self::{message_fromint as message_f2c, message_toint as message_c2f};

pub fn op_toint(form: Form, op: Handle) -> i32 {
    form.abi().export_integer(Kind::Op, op)
}

pub fn op_fromint(form: Form, op: i32) -> Handle {
    form.abi().import_integer(Kind::Op, op)
}
pub use self::{op_fromint as op_f2c, op_toint as op_c2f};

pub fn request_toint(form: Form, request: Handle) -> i32 {
    form.abi().export_integer(Kind::Request, request)
}

pub fn request_fromint(form: Form, request: i32) -> Handle {
    form.abi().import_integer(Kind::Request, request)
}
pub use self::{request_fromint as request_f2c, request_toint as request_c2f};

pub fn session_toint(form: Form, session: Handle) -> i32 {
    form.abi().export_integer(Kind::Session, session)
}

pub fn session_fromint(form: Form, session: i32) -> Handle {
    form.abi().import_integer(Kind::Session, session)
}
pub use self::{session_fromint as session_f2c, session_toint as session_c2f};

pub fn type_toint(form: Form, datatype: Handle) -> i32 {
    form.abi().export_integer(Kind::Datatype, datatype)
}

pub fn type_fromint(form: Form, datatype: i32) -> Handle {
    form.abi().import_integer(Kind::Datatype, datatype)
}
pub use self::{type_fromint as type_f2c, type_toint as type_c2f};

pub fn win_toint(form: Form, win: Handle) -> i32 {
    form.abi().export_integer(Kind::Win, win)
}

pub fn win_fromint(form: Form, win: i32) -> Handle {
    form.abi().import_integer(Kind::Win, win)
}
pub use self::{win_fromint as win_f2c, win_toint as win_c2f};
