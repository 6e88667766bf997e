//! Takes an error to its handler, and words the message if that ends the job.

use std::fmt::Write;

use crate::args::{Param, Shape};
use crate::codes;
use crate::prelude::*;

/// A procedure as it was called.
struct Call<'a> {
    /// Without `MPI_` and `_c`.
    name: &'a str,
    form: Form,
    arguments: &'a [(Param, Arg)],
}

/// Hands the error of a failed call to the right handler, and returns the code for the caller.
///
/// # Safety
/// `words` must be the caller's arguments for `params`.
#[cold]
#[inline(never)]
pub unsafe fn raise(form: Form, name: &str, params: &[Param], words: &[Word], error: Error) -> c_int {
    // SAFETY: the caller's promise.
    let argument = |(&param, &word)| (param, unsafe { Arg::new(form, param, word) });
    let arguments: Vec<_> = params.iter().zip(words).map(argument).collect();
    let call = Call { name, form, arguments: &arguments };
    if error.requested {
        call.invoke_handler(&error);
        return consts::SUCCESS;
    }
    // Programs test a failed constructor's result against MPI_COMM_NULL.
    let is_result =
        |(param, arg): &&(Param, Arg)| (param.kind, param.shape) == (Kind::Comm, Shape::Output) && arg.word() != 0;
    // SAFETY: such an argument is the address of one handle.
    arguments.iter().filter(is_result).for_each(|(_, arg)| _ = unsafe { arg.store(0, Comm::NULL) });
    // The tool interface has codes of its own, and no error handlers.
    let is_tool = name.starts_with("T_");
    let code = if is_tool && error.code < consts::T_ERR_CANNOT_INIT { consts::T_ERR_INVALID } else { error.code };
    codes::remember(code, format!("{}: {}", call.c_name(), error.cause));
    if !is_tool {
        call.invoke_handler(&error);
    }
    form.export(Kind::Error, code) as c_int
}

impl Call<'_> {
    fn c_name(&self) -> String {
        format!("MPI_{}{}", self.name, if self.form.is_large() { "_c" } else { "" })
    }

    /// The input handles of these kinds.
    fn handles(&self, kinds: &[Kind]) -> impl Iterator<Item = Handle> {
        self.arguments.iter().filter(|(param, _)| kinds.contains(&param.kind)).filter_map(|(param, arg)| {
            match param.shape {
                Shape::Value => Some(arg.handle()),
                // SAFETY: such an argument is the address of one handle.
                Shape::Reference if arg.word() != 0 => Some(unsafe { arg.load(0) }.handle()),
                _ => None,
            }
        })
    }

    /// The handler that the standard gives the error to, and the object that has it.
    fn handler(&self, error: &Error) -> (Arc<Errhandler>, Handle) {
        let of = |owner| Some((HandlerSlot::of(owner)?.get(), owner));
        let is_about_files = self.name.starts_with("File_") || self.name == "Register_datarep";
        // Constructors with no parent object take the handler as an argument.
        let passed = || {
            let handler = self.handles(&[Kind::Errhandler]).next().filter(|_| !self.name.contains("rrhandler"))?;
            Some((handler.find_shared()?, if self.name.starts_with("Session_") { Session::NULL } else { Comm::NULL }))
        };
        let objects: &[Kind] = if is_about_files { &[Kind::File] } else { &[Kind::Comm, Kind::Win, Kind::Session] };
        (error.owner.into_iter().chain(self.handles(objects)).find_map(of))
            .or_else(passed)
            .or_else(|| of(if is_about_files { File::NULL } else { HandlerSlot::last_resort() }))
            .unwrap_or_else(|| (HandlerSlot::default().get(), Comm::NULL))
    }

    fn invoke_handler(&self, error: &Error) {
        let (handler, owner) = self.handler(error);
        match handler.action {
            Action::Return => {}
            Action::Fatal => runtime::abort(error.code, &self.message(error, owner, consts::ERRORS_ARE_FATAL)),
            Action::Abort => runtime::abort(error.code, &self.message(error, owner, consts::ERRORS_ABORT)),
            Action::Call(callback, kind) => {
                let form = callback.form();
                let (mut object, mut code) = (form.export(kind, owner), form.export(Kind::Error, error.code) as c_int);
                // SAFETY: the handlers of all four kinds of object have this type. One in C++ may throw.
                unsafe {
                    callback.function::<unsafe extern "C-unwind" fn(*mut Word, *mut c_int, ...)>()(
                        &mut object,
                        &mut code,
                    )
                };
            }
        }
    }

    fn message(&self, error: &Error, owner: Handle, handler: Handle) -> String {
        let mut text = format!("{} failed with {}\n", self.c_name(), codes::name(error.code));
        let shown: Vec<_> = self.arguments.iter().filter_map(|&(param, arg)| show(param, arg)).collect();
        if !shown.is_empty() {
            _ = writeln!(text, "  call:  {}({})", self.c_name(), shown.join(", "));
        }
        _ = writeln!(text, "  cause: {}.", error.cause.trim_end_matches('.'));
        if let Some(cure) = &error.cure {
            _ = writeln!(text, "  cure:  {}.", cure.trim_end_matches('.'));
        }
        let whose = match owner {
            Comm::NULL | Session::NULL => "the error handler".to_owned(),
            _ => format!("the error handler of {}", describe(owner)),
        };
        text + &format!("  The job is stopping because {whose} is {handler}.")
    }
}

/// `name=value` for a number or a handle that the call received by value.
fn show(param: Param, arg: Arg) -> Option<String> {
    let value = match (param.kind, arg.number() as i32) {
        _ if param.shape != Shape::Value => return None,
        (kind, _) if kind.is_handle() => describe(arg.handle()),
        (Kind::Rank, consts::ANY_SOURCE) if param.name() == "source" => "MPI_ANY_SOURCE".to_owned(),
        (Kind::Rank, consts::PROC_NULL) => "MPI_PROC_NULL".to_owned(),
        (Kind::Rank, consts::ROOT) if param.name() == "root" => "MPI_ROOT".to_owned(),
        (Kind::Tag, consts::ANY_TAG) => "MPI_ANY_TAG".to_owned(),
        (kind, _) if kind.is_number() || kind.is_coded() => arg.word().to_string(),
        _ => return None,
    };
    Some(format!("{}={value}", param.name()))
}

/// A handle by the name that the program gave it, if any.
fn describe(handle: Handle) -> String {
    let name = handle.find::<Comm>().map(|comm| &comm.name).or_else(|| Some(&handle.find::<Datatype>()?.name));
    name.map(Name::get)
        .filter(|name| !name.is_empty())
        .map_or_else(|| handle.to_string(), |name| String::from_utf8_lossy(&name).into())
}
