//! `volley info`: the settings that a job started from here would have.

use std::ffi::OsString;

use volley_bootstrap::protocol::VERSION;
use volley_params::REGISTRY;

use crate::failure::Result;
use crate::plan::Options;
use crate::{locate, print};

/// Takes `mpirun`'s options, so that the effect of `--mca` and `--tune` can be seen.
pub fn main(words: &[OsString]) -> Result<()> {
    let resolved = Options::parse(words)?.sources(0).resolve()?;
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
    print(text)
}
