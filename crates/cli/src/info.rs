//! `volley info`: the settings that a job started from here would have, and what the library would make of them.

use std::error::Error;
use std::ffi::{CStr, CString, OsString, c_char};
use std::path::Path;

use volley_bootstrap::protocol::VERSION;
use volley_params::{REGISTRY, Settings};

use crate::failure::{Failure, Result};
use crate::plan::Options;
use crate::{locate, print};

const HELP: &str = "\
Usage: volley info [--mca NAME VALUE]... [--tune FILE]

Lists each setting with its value, origin and meaning, this host's transports, and the protocol for each size of message.
";

/// Takes `mpirun`'s options, so that the effect of `--mca` and `--tune` can be seen.
pub fn main(words: &[OsString]) -> Result<()> {
    let options = Options::parse(words)?;
    if options.query.is_some() {
        return print(HELP);
    } else if let Some(word) = options.programs.iter().find_map(|program| program.command.first()) {
        return Err(Failure::usage(format!("info takes only options, not '{}'\n{HELP}", word.display())));
    }
    let resolved = options.sources(0).resolve()?;
    let mut text = format!("Volley {VERSION} in {}\n\nSettings:\n", locate::prefix()?.display());
    for (setting, origin) in REGISTRY.iter().zip(&resolved.origins) {
        let value = Some((setting.get)(&resolved.settings)).filter(|value| !value.is_empty());
        let origin = origin.as_ref().map_or("default".into(), |origin| format!("from {origin}"));
        text += &format!("  {} = {} ({origin})\n", setting.name, value.as_deref().unwrap_or("\"\""));
        text += &format!("      {}\n", setting.meaning);
    }
    if !resolved.ignored.is_empty() {
        text += "\nParameters of Open MPI that are accepted and have no effect:\n";
    }
    for parameter in &resolved.ignored {
        text += &format!("  {} = {} (from {})\n", parameter.name, parameter.value, parameter.origin);
    }
    let library = locate::prefix()?.join("lib/libvolley.so");
    let found = survey(&library, &resolved.settings).unwrap_or_else(|error| {
        let cause = error.source().map_or(error.to_string(), ToString::to_string);
        format!("Transports and protocols are unknown, since Volley's C library cannot be loaded: {cause}\n")
    });
    print(format!("{text}\n{found}"))
}

/// Asks the library, so that the answer is the engine's own.
fn survey(library: &Path, settings: &Settings) -> Result<String, Box<dyn Error>> {
    let lines = REGISTRY.iter().map(|setting| format!("{}={}\n", setting.name, (setting.get)(settings)));
    let settings = CString::new(lines.collect::<String>())?;
    // SAFETY: the library is this installation's, where the function has this type and gives a string from `malloc`.
    unsafe {
        let library = libloading::Library::new(library.as_os_str())?;
        let text =
            library.get::<unsafe extern "C" fn(*const c_char) -> *mut c_char>("volley_survey")?(settings.as_ptr());
        let owned = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        libc::free(text.cast());
        Ok(owned.ok_or("out of memory")?)
    }
}
