//! Writes the Fortran side: `mpif.h`, the modules' source, the entry points and the public libraries' jumps.

mod constants;
mod entries;
mod interfaces;
mod jumps;

use crate::constants::Section;
use crate::kinds::Class;
use crate::procedures::{Parameter, Procedure};
use crate::scan::Built;

pub fn generate(built: &[Built], sections: &[Section]) -> Vec<(&'static str, String)> {
    let built: Vec<_> = built.iter().filter(|(procedure, _)| is_in_fortran(procedure)).cloned().collect();
    let entries: Vec<_> = built.iter().flat_map(Entry::all).collect();
    let modules = include_str!("../../tables/mpi.f90.in")
        .replace("@CONSTANTS@\n", &constants::common(sections))
        .replace("@TYPES@\n", &constants::handle_types(sections))
        .replace("@UNTYPED@\n", &constants::untyped(sections))
        .replace("@F08_HANDLES@\n", &constants::f08_handles(sections))
        .replace("@INTERFACES@\n", &interfaces::mpi(&built))
        .replace("@F08_INTERFACES@\n", &interfaces::mpi_f08(&built));
    let header = include_str!("../../tables/mpif.h.in")
        .replace("@CONSTANTS@\n", &(constants::common(sections) + &constants::untyped(sections)));
    vec![
        ("mpif.h", header),
        ("mpi.f90", modules),
        ("fortran.c", constants::library(sections)),
        ("fortran_entries.rs", entries::rust(&entries)),
        ("fortran_jumps.S", jumps::assembly(&entries)),
    ]
}

/// The tool interface, and what converts to and from C's types, exist in C only.
fn is_in_fortran(procedure: &Procedure) -> bool {
    let is_conversion = |end| procedure.name.ends_with(end);
    !procedure.name.starts_with("T_") && !["_c2f", "_c2f08", "2c", "_toint", "_fromint"].into_iter().any(is_conversion)
}

/// The procedures of MPI-1 that take a default `INTEGER` for an address. `mpi_f08` lacks them.
fn has_narrow_addresses(procedure: &Procedure) -> bool {
    procedure.removed || procedure.name.starts_with("Attr_") || procedure.name.starts_with("Keyval_")
}

/// Fortran has no command line to pass, and only the large-count form has every parameter.
fn is_passed(procedure: &Procedure, parameter: &Parameter, large: bool) -> bool {
    let is_command_line = procedure.position("argc").is_some() && matches!(parameter.name, "argc" | "argv");
    !is_command_line && (large || !parameter.large_only)
}

fn parameters(procedure: &Procedure, large: bool) -> impl Iterator<Item = &Parameter> {
    procedure.parameters.iter().filter(move |parameter| is_passed(procedure, parameter, large))
}

fn has_ierror(procedure: &Procedure) -> bool {
    procedure.returns.is_none() && !procedure.variadic
}

fn has_buffers(procedure: &Procedure) -> bool {
    procedure.parameters.iter().any(|parameter| parameter.kind.class == Class::Buffer)
}

/// The standard's name for a specific procedure of `mpi_f08`, without `MPI_`.
fn f08_name(procedure: &Procedure, large: bool) -> String {
    let (size, descriptors) = (if large { "_c" } else { "" }, if has_buffers(procedure) { "ts" } else { "" });
    format!("{}{size}_f08{descriptors}", procedure.name)
}

/// How an entry point takes its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Convention {
    /// Everything by address. That serves `mpi_f08` too, whose handles are types of one integer.
    Plain,
    /// The same, for a detach procedure of `mpi_f08`, which alone has room for the address that it returns.
    Detach,
    /// Buffers are gfortran's array descriptors.
    Descriptors,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    procedure: &'a Procedure,
    /// The shared entry is compiled into its callers.
    inline: bool,
    large: bool,
    convention: Convention,
}

impl<'a> Entry<'a> {
    fn all((procedure, function): &Built<'a>) -> Vec<Self> {
        let mut entries = Vec::new();
        for (_, large) in procedure.forms() {
            let plain = Self { procedure, inline: function.inline, large, convention: Convention::Plain };
            if !large || plain.f08_convention() != Convention::Detach {
                entries.push(plain);
            }
            if plain.f08_convention() != Convention::Plain && !has_narrow_addresses(procedure) {
                entries.push(Self { convention: plain.f08_convention(), ..plain });
            }
        }
        entries
    }

    fn f08_convention(self) -> Convention {
        match self.procedure.position("buffer_addr") {
            Some(_) => Convention::Detach,
            None if has_buffers(self.procedure) => Convention::Descriptors,
            None => Convention::Plain,
        }
    }
}
