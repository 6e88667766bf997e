//! Error codes and error handlers.

use crate::codes;
use crate::prelude::*;

pub fn error_class(errorcode: i32, errorclass: Out<i32>) -> Result {
    errorclass.set(codes::class(errorcode)?)
}

pub fn error_string(errorcode: i32, string: Text, resultlen: Out<usize>) -> Result {
    resultlen.set(string.set(codes::text(errorcode)?)?)
}

pub fn add_error_class(errorclass: Out<i32>) -> Result {
    errorclass.set(codes::add(None)?)
}

pub fn add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result {
    errorcode.set(codes::add(Some(errorclass))?)
}

pub fn add_error_string(errorcode: i32, string: &[u8]) -> Result {
    codes::set_text(errorcode, Some(string.to_vec()))
}

pub fn remove_error_class(errorclass: i32) -> Result {
    codes::remove(errorclass, true)
}

pub fn remove_error_code(errorcode: i32) -> Result {
    codes::remove(errorcode, false)
}

pub fn remove_error_string(errorcode: i32) -> Result {
    codes::set_text(errorcode, None)
}

pub fn comm_create_errhandler(comm_errhandler_fn: Callback, errhandler: Out<Handle>) -> Result {
    errhandler.set(Errhandler::of_program(comm_errhandler_fn, Kind::Comm).give()?)
}

pub fn win_create_errhandler(win_errhandler_fn: Callback, errhandler: Out<Handle>) -> Result {
    errhandler.set(Errhandler::of_program(win_errhandler_fn, Kind::Win).give()?)
}

pub fn file_create_errhandler(file_errhandler_fn: Callback, errhandler: Out<Handle>) -> Result {
    errhandler.set(Errhandler::of_program(file_errhandler_fn, Kind::File).give()?)
}

pub fn session_create_errhandler(session_errhandler_fn: Callback, errhandler: Out<Handle>) -> Result {
    errhandler.set(Errhandler::of_program(session_errhandler_fn, Kind::Session).give()?)
}

pub fn errhandler_free(errhandler: InOut<Handle>) -> Result {
    errhandler.read::<Arc<Errhandler>>()?.take_back()?;
    errhandler.set(Errhandler::NULL)
}

pub fn comm_set_errhandler(comm: &Comm, errhandler: Arc<Errhandler>) -> Result {
    comm.errhandler.set(errhandler, Kind::Comm)
}

pub fn win_set_errhandler(win: &Win, errhandler: Arc<Errhandler>) -> Result {
    win.errhandler.set(errhandler, Kind::Win)
}

pub fn file_set_errhandler(file: Option<&File>, errhandler: Arc<Errhandler>) -> Result {
    slot_of_file(file).set(errhandler, Kind::File)
}

pub fn session_set_errhandler(session: &Session, errhandler: Arc<Errhandler>) -> Result {
    session.errhandler.set(errhandler, Kind::Session)
}

pub fn comm_get_errhandler(comm: &Comm, errhandler: Out<Handle>) -> Result {
    errhandler.set(comm.errhandler.get().give()?)
}

pub fn win_get_errhandler(win: &Win, errhandler: Out<Handle>) -> Result {
    errhandler.set(win.errhandler.get().give()?)
}

pub fn file_get_errhandler(file: Option<&File>, errhandler: Out<Handle>) -> Result {
    errhandler.set(slot_of_file(file).get().give()?)
}

pub fn session_get_errhandler(session: &Session, errhandler: Out<Handle>) -> Result {
    errhandler.set(session.errhandler.get().give()?)
}

pub use self::{
    comm_create_errhandler as errhandler_create, comm_get_errhandler as errhandler_get,
    comm_set_errhandler as errhandler_set,
};

fn slot_of_file(file: Option<&File>) -> &HandlerSlot {
    file.map_or(HandlerSlot::for_files(), |file| &file.errhandler)
}

pub fn comm_call_errhandler(comm: Arg, errorcode: i32) -> Result {
    call_handler::<Comm>(comm, errorcode)
}

pub fn win_call_errhandler(win: Arg, errorcode: i32) -> Result {
    call_handler::<Win>(win, errorcode)
}

pub fn file_call_errhandler(fh: Arg, errorcode: i32) -> Result {
    call_handler::<File>(fh, errorcode)
}

pub fn session_call_errhandler(session: Arg, errorcode: i32) -> Result {
    call_handler::<Session>(session, errorcode)
}

fn call_handler<T: Object>(object: Arg, code: i32) -> Result {
    if (object.kind(), object.handle()) != (Kind::File, File::NULL) {
        <&T as crate::args::Decode>::decode(object)?;
    }
    let text = codes::text(code).unwrap_or_default();
    let error = Error::new(code, format!("the program raised the error \"{}\"", String::from_utf8_lossy(&text)));
    Err(error.on(object.handle()).on_request())
}
