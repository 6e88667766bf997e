//! Finds in a thread's stack the call that it is in, and the place in the program that made it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use addr2line::Loader;
use volley_bootstrap::inquiry::{Stack, Wait};

/// Most ranks of a host wait in one of a few places, so each stack is looked up once.
#[derive(Default)]
pub struct Symbols {
    known: HashMap<Stack, [Option<String>; 2]>,
    files: Files,
}

/// Each is read when a frame in it is first needed.
type Files = HashMap<OsString, OnceCell<Option<Loader>>>;

/// A function on the stack, which may have been inlined into the next.
struct Step<'a> {
    object: &'a Path,
    function: String,
    line: Option<String>,
    /// The crate of Volley's that the line is in, if any.
    package: Option<&'static str>,
}

impl Symbols {
    pub fn resolve(&mut self, wait: &mut Wait) {
        let entry = self.known.entry(std::mem::take(&mut wait.stack));
        let [call, place] = entry.or_insert_with_key(|stack| look_up(stack, &mut self.files)).clone();
        (wait.call, wait.place) = (call, wait.place.take().or(place));
    }

    /// Debug information can be large, so it is kept only for one round of questions.
    pub fn close_files(&mut self) {
        self.files.clear();
    }
}

fn look_up(stack: &Stack, files: &mut Files) -> [Option<String>; 2] {
    stack.files.iter().for_each(|file| _ = files.entry(file.clone()).or_default());
    let frames = stack.frames.iter().filter_map(|&(file, at)| Some((stack.files.get(file)?, at)));
    let loader = |file: &OsString| files[file].get_or_init(|| Loader::new(file).ok()).as_ref();
    let mut steps = frames.flat_map(|(file, at)| steps(file.as_ref(), loader(file), at)).peekable();
    let mut call = None;
    while let Some(step) = steps.next_if(Step::is_volleys) {
        let bare = step.function.split('<').next().filter(|name| !name.is_empty() && !name.contains([':', '{']));
        let inlined = bare.filter(|_| step.package == Some("volley")).map(String::from);
        call = call_name(&step.function).or(inlined).or(call);
    }
    let place = steps.next().map(|caller| match &caller.line {
        Some(line) => format!("at {line}"),
        None => {
            let function = if caller.function.is_empty() { String::new() } else { format!("{} of ", caller.function) };
            // The program has no lines to offer if it is not the first that has any.
            let further =
                steps.take_while(|step| !file_name(step.object).starts_with("libc.so")).find_map(|it| it.line);
            let further = further.map_or(String::new(), |line| format!(", under {line},"));
            format!("in {function}{}{further}", file_name(caller.object))
        }
    });
    [call, place]
}

/// From the innermost. There is at least one.
fn steps<'a>(object: &'a Path, loader: Option<&Loader>, address: u64) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let lines = loader.filter(|_| !is_volleys_library(object)).and_then(|loader| loader.find_frames(address).ok());
    if let Some(mut frames) = lines {
        while let Ok(Some(frame)) = frames.next() {
            let function = frame.function.and_then(|name| Some(name.demangle().ok()?.into())).unwrap_or_default();
            let package = frame.location.as_ref().and_then(|place| package_of(place.file?));
            let line = frame.location.and_then(|place| Some(format!("{}:{}", shorten(place.file?), place.line?)));
            steps.push(Step { object, function, line, package });
        }
    }
    if steps.is_empty() {
        steps.push(Step { object, function: String::new(), line: None, package: None });
    }
    // Debug information that has only lines may name a function without its module.
    if let Some((outermost, symbol)) = steps.last_mut().zip(loader.and_then(|loader| loader.find_symbol(address))) {
        outermost.function = addr2line::demangle_auto(symbol.into(), None).into();
    }
    steps
}

/// In a checkout, or as cargo unpacks a release.
fn package_of(file: &str) -> Option<&'static str> {
    let (parent, folder) = file.rsplit_once("/src/")?.0.rsplit_once('/')?;
    let name = folder.trim_end_matches(|letter: char| letter.is_ascii_digit() || matches!(letter, '.' | '-'));
    let name = if parent.ends_with("crates") || name == "volley" { name } else { name.strip_prefix("volley-")? };
    ["volley", "engine", "transport"].into_iter().find(|&package| package == name)
}

fn shorten(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    Path::new(file).strip_prefix(here).map_or(file.into(), |rest| rest.display().to_string())
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn is_volleys_library(object: &Path) -> bool {
    ["libvolley", "liboshmem"].iter().any(|start| file_name(object).starts_with(start))
}

impl Step<'_> {
    /// A Rust program has the engine linked in, with the standard library between its functions.
    fn is_volleys(&self) -> bool {
        let path = self.function.trim_start_matches(['<', '&']).trim_start_matches("mut ");
        is_volleys_library(self.object)
            || self.package.is_some()
            || ["volley::", "volley_", "core::", "std::", "alloc::"].iter().any(|start| path.starts_with(start))
            || self.line.as_ref().is_some_and(|line| line.starts_with("/rustc/"))
    }
}

/// The name by which the program knows a function of Volley's, if it does.
fn call_name(function: &str) -> Option<String> {
    let mut depth = 0;
    let outside_brackets = |letter: &char| {
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        depth == 0 && *letter != '>'
    };
    // A method's path starts with its type, in brackets of their own.
    let path = function.strip_prefix('<').map_or(function.into(), |rest| rest.replacen(">::", "::", 1));
    let path: String = path.chars().filter(outside_brackets).collect();
    let parts: Vec<_> = path.split("::").filter(|part| !part.is_empty() && !part.starts_with('{')).collect();
    match parts[..] {
        // The binding has a module for each procedure, and an entry point for each language.
        ["volley_binding", "entry" | "fortran", "generated", procedure, ..] => {
            let lower = procedure.to_lowercase();
            let name = lower.trim_start_matches("mpi_").trim_end_matches("_f08ts").trim_end_matches("_f08");
            let (first, rest) = name.split_at_checked(1)?;
            Some(format!("MPI_{}{rest}", first.to_uppercase()))
        }
        [.., last] if last.starts_with("shmem_") => Some(last.into()),
        [.., last] if last.starts_with("pshmem_") => Some(last[1..].into()),
        // The routine itself has jumped here, and left no frame.
        [entry] if entry.starts_with("volley_shmem_") => Some("an OpenSHMEM call".into()),
        ["volley", .., owner, method] if owner.starts_with(char::is_uppercase) => Some(format!("{owner}::{method}")),
        ["volley", .., function] => Some(format!("volley::{function}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn functions_are_named_as_the_program_knows_them() {
        for (function, name) in [
            ("volley_binding::entry::generated::MPI_Recv::<volley_abi_mpich::Mpich>", Some("MPI_Recv")),
            ("volley_binding::entry::generated::file_write_all::call", Some("MPI_File_write_all")),
            ("volley_binding::fortran::generated::mpi_send_f08ts", Some("MPI_Send")),
            ("<volley::comm::Comm>::receive::<alloc::vec::Vec<u8>>::{closure#0}", Some("Comm::receive")),
            ("volley::request::Request<T>::wait", Some("Request::wait")),
            ("pshmem_barrier_all", Some("shmem_barrier_all")),
            ("<volley_engine::engine::Engine>::await_end", None),
        ] {
            assert_eq!(super::call_name(function).as_deref(), name);
        }
    }
}
