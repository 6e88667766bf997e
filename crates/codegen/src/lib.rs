//! Generates `mpi.h`, the binding's entry points and the public library's jumps from the tables in `tables/`.
//!
//! It runs at build time, so a fault in a table or in a procedure's signature is a panic that names it.

mod constants;
mod entries;
mod fortran;
mod header;
mod jumps;
mod kinds;
mod peers;
mod procedures;
mod scan;
mod symbols;
mod vocabulary;

use std::path::Path;

pub use kinds::Kind;
pub use peers::{Peer, PeerConstant};
pub use procedures::{Direction, Parameter, Procedure, procedures};

/// Every generated file as (name, text), given the folder of the binding's procedure modules.
pub fn generate(modules: &Path) -> Vec<(&'static str, String)> {
    let (procedures, sections) = (procedures(), constants::sections());
    let built = scan::implemented(modules, &procedures);
    let names = vocabulary::parameter_names(&procedures);
    let mut files = vec![
        ("mpi.h", header::header(&procedures, &sections)),
        ("consts.rs", constants::rust(&sections)),
        ("vocabulary.rs", vocabulary::rust(&names)),
        ("entries.rs", entries::shared(&built, &names)),
        ("c_entries.rs", entries::c(&built)),
        ("jumps.S", jumps::assembly(&built)),
        ("openmpi.c", symbols::open_mpi()),
    ];
    files.extend(fortran::generate(&built, &sections));
    files
}

/// The lines of a table, without comments and blank lines.
fn rows(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// `LOCK_TYPE` or `lock_type` as `LockType`.
fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase()).collect()
}

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        $text.push_str(&format!($($format)*));
        $text.push('\n');
    }};
}
pub(crate) use emit;
