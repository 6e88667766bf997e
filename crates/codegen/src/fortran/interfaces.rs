//! Writes the interfaces of the modules `mpi` and `mpi_f08`.

use super::{f08_name, has_ierror, has_narrow_addresses, parameters};
use crate::emit;
use crate::kinds::{Class, Kind};
use crate::procedures::{Direction, Parameter, Procedure};
use crate::scan::Built;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Mpi,
    /// The second form that the module `mpi` has of a procedure that returns memory.
    MpiWithPointer,
    F08 {
        large: bool,
    },
}

const PREFIXES: [&str; 2] = ["MPI_", "PMPI_"];

/// Removed procedures have no interface, so that old programs can call them as they always did.
pub fn mpi(built: &[Built]) -> String {
    let mut text = String::new();
    for (procedure, _) in built.iter().filter(|(procedure, _)| !procedure.removed) {
        for name in PREFIXES.map(|prefix| format!("{prefix}{}", procedure.name)) {
            let mut specifics = vec![(name.clone(), Style::Mpi)];
            if procedure.position("baseptr").is_some() {
                specifics.push((format!("{name}_cptr"), Style::MpiWithPointer));
            }
            block(&mut text, if specifics.len() > 1 { &name } else { "" }, procedure, &specifics);
        }
    }
    text
}

pub fn mpi_f08(built: &[Built]) -> String {
    let mut text = String::new();
    for (procedure, _) in built.iter().filter(|(procedure, _)| !has_narrow_addresses(procedure)) {
        let has = |kind| procedure.parameters.iter().any(|parameter| parameter.kind.name == kind);
        for prefix in PREFIXES {
            let specific = |large| (format!("{prefix}{}", f08_name(procedure, large)), Style::F08 { large });
            let name = format!("{prefix}{}", procedure.name);
            // An address and a large count are of one kind, so forms that differ only in those would be ambiguous.
            let count = if has("count") || has("displacement") { 2 } else { 1 };
            block(&mut text, &name, procedure, &[false, true].map(specific)[..count]);
            if has("polyfunction") {
                block(&mut text, &format!("{name}_c"), procedure, &[specific(true)]);
            }
        }
    }
    text
}

fn block(text: &mut String, generic: &str, procedure: &Procedure, specifics: &[(String, Style)]) {
    emit!(text, "  interface {generic}");
    for &(ref name, style) in specifics {
        let parameters: Vec<_> = parameters(procedure, style == Style::F08 { large: true }).collect();
        let ierror = has_ierror(procedure).then_some("ierror");
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).chain(ierror).collect();
        let lines: Vec<_> = names.chunks(4).map(|names| names.join(", ")).collect();
        let unit = if procedure.returns.is_some() { "function" } else { "subroutine" };
        emit!(text, "    {unit} {name}( &\n        {})\n      import", lines.join(", &\n        "));
        if let Some(kind) = procedure.returns {
            emit!(text, "      {} :: {name}", number(kind, false));
        }
        parameters.iter().for_each(|parameter| declare(text, procedure, parameter, style));
        if ierror.is_some() {
            let attributes = if matches!(style, Style::F08 { .. }) { ", optional, intent(out)" } else { "" };
            emit!(text, "      integer{attributes} :: ierror");
        }
        emit!(text, "    end {unit}");
    }
    emit!(text, "  end interface");
}

fn number(kind: &Kind, large: bool) -> &'static str {
    match kind.c_type(large) {
        _ if kind.name == "bool" => "logical",
        "double" => "double precision",
        "MPI_Aint" => "integer(MPI_ADDRESS_KIND)",
        "MPI_Count" => "integer(MPI_COUNT_KIND)",
        "MPI_Offset" => "integer(MPI_OFFSET_KIND)",
        _ => "integer",
    }
}

fn declare(text: &mut String, procedure: &Procedure, parameter: &Parameter, style: Style) {
    let Parameter { name, kind, direction, length, .. } = *parameter;
    let (f08, large) = (matches!(style, Style::F08 { .. }), style == Style::F08 { large: true });
    // Without TARGET, gfortran assumes that a procedure keeps no address, so that MPI_Wait cannot change a buffer.
    let kept = if outlives_the_call(procedure) { ", target" } else { "" };
    if !f08 && (kind.class == Class::Buffer || name == "buffer_addr") {
        return emit!(text, "      !GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n      type(*){kept} :: {name}(*)");
    }
    let of = match (kind.class, kind.name) {
        (Class::Buffer, _) if !kept.is_empty() => format!("type(*), asynchronous{kept}"),
        (Class::Buffer, _) => "type(*)".to_owned(),
        (_, "polyfunction") if large => format!("procedure({}_c)", parameter.details[0]),
        (Class::Function, _) if f08 => format!("procedure({})", parameter.details[0]),
        (Class::Function, _) => "external".to_owned(),
        (Class::Handle | Class::Status, _) if f08 => format!("type({})", kind.c_type(large)),
        (_, "f08_status") => "type(MPI_Status)".to_owned(),
        (Class::String, _) | (_, "argv") => "character(len=*)".to_owned(),
        (_, "pointer") if name.starts_with("logical_") => "logical".to_owned(),
        (_, "pointer") if matches!(name, "baseptr" | "buffer_addr") && style != Style::Mpi => "type(c_ptr)".to_owned(),
        (_, "pointer") if procedure.position("request").is_some() => "integer(MPI_ADDRESS_KIND), target".to_owned(),
        (_, "pointer") if !has_narrow_addresses(procedure) => "integer(MPI_ADDRESS_KIND)".to_owned(),
        _ => number(kind, large).to_owned(),
    };
    let shape = match (kind.name, length) {
        ("buffer", _) => "(..)",
        ("status", None) if !f08 => "(MPI_STATUS_SIZE)",
        ("status", Some(_)) if !f08 => "(MPI_STATUS_SIZE, *)",
        ("range", _) => "(3, *)",
        ("argv", Some(_)) => "(count, *)",
        ("string", _) => "",
        ("argv", None) | (_, Some(_)) => "(*)",
        _ => "",
    };
    // An output that a call may leave alone has no intent, or the compiler would drop what the program stored there.
    let is_conditional = !shape.is_empty() || procedure.position("flag").is_some() && name != "flag";
    let intent = match direction {
        _ if !f08 || kind.class == Class::Function || kind.class == Class::Buffer && parameter.never_const => "",
        Direction::In | Direction::ByAddress => ", intent(in)",
        _ if is_conditional || matches!(kind.class, Class::Status | Class::String) => "",
        Direction::Out => ", intent(out)",
        Direction::InOut => ", intent(inout)",
    };
    emit!(text, "      {of}{intent} :: {name}{shape}");
}

/// Whether MPI may use the procedure's buffers after it has returned.
fn outlives_the_call(procedure: &Procedure) -> bool {
    ["request", "win", "location", "base"].iter().any(|name| procedure.position(name).is_some())
        || ["_begin", "_end", "_attach", "_attach_buffer"].iter().any(|end| procedure.name.ends_with(end))
}
