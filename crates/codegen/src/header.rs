//! Writes `mpi.h`.

use crate::constants::Section;
use crate::emit;
use crate::kinds::Class;
use crate::procedures::{Direction, Parameter, Procedure};

pub fn header(procedures: &[Procedure], sections: &[Section]) -> String {
    let mut prototypes = String::new();
    for prefix in ["MPI_", "PMPI_"] {
        for procedure in procedures {
            for (name, large) in procedure.forms() {
                let returns = procedure.returns.map_or("int", |kind| kind.c_type(large));
                emit!(prototypes, "VOLLEY_API {returns} {prefix}{name}({});", parameters(procedure, large));
            }
        }
        prototypes.push('\n');
    }
    let constants: String = sections.iter().map(constants).collect();
    include_str!("../tables/mpi.h.in").replace("@CONSTANTS@\n", &constants).replace("@PROCEDURES@\n", &prototypes)
}

fn constants(Section { heading, constants }: &Section) -> String {
    let mut text = String::new();
    match heading[..] {
        ["enum", name] => {
            let members: Vec<_> = constants.iter().map(|(name, value)| format!("    MPI_{name} = {value}")).collect();
            emit!(text, "typedef enum {name} {{\n{}\n}} {name};", members.join(",\n"));
        }
        ["handle" | "cast", c_type] => {
            if heading[0] == "handle" {
                emit!(text, "typedef struct MPI_ABI_{} *{c_type};", &c_type["MPI_".len()..]);
            }
            constants.iter().for_each(|(name, value)| emit!(text, "#define MPI_{name} (({c_type}){value})"));
        }
        // Macros, because programs test for constants with #ifdef and mix them freely in C++.
        _ => constants.iter().for_each(|(name, value)| match value.starts_with('-') {
            true => emit!(text, "#define MPI_{name} ({value})"),
            false => emit!(text, "#define MPI_{name} {value}"),
        }),
    }
    text + "\n"
}

fn parameters(procedure: &Procedure, large: bool) -> String {
    let present = procedure.parameters.iter().filter(|parameter| large || !parameter.large_only);
    let mut list: Vec<_> = present.map(|parameter| declaration(parameter, large)).collect();
    if procedure.variadic {
        list.push("...".to_owned());
    }
    if list.is_empty() { "void".to_owned() } else { list.join(", ") }
}

fn declaration(parameter: &Parameter, large: bool) -> String {
    let Parameter { name, kind, direction, length, .. } = parameter;
    let c_type = kind.c_type(large);
    let is_input = matches!(direction, Direction::In | Direction::ByAddress);
    let constant = if is_input && !parameter.never_const { "const " } else { "" };
    match (kind.class, kind.name) {
        (_, "polyfunction") if large => format!("{}_c *{name}", parameter.details[0]),
        (Class::Function, _) => format!("{} *{name}", parameter.details[0]),
        (_, "argv") if !is_input => format!("char ***{name}"),
        (_, "argv") if length.is_some() => format!("char **{name}[]"),
        (_, "argv") => format!("char *{name}[]"),
        (_, "range") => format!("int {name}[][3]"),
        (_, "pointer") => format!("void *{name}"),
        // Declared as arrays, statuses would make GCC warn about MPI_STATUSES_IGNORE.
        (Class::Buffer | Class::String | Class::Status, _) | (_, "weight") => format!("{constant}{c_type} *{name}"),
        _ if length.is_some() => format!("{constant}{c_type} {name}[]"),
        _ if *direction == Direction::In => format!("{c_type} {name}"),
        _ => format!("{constant}{c_type} *{name}"),
    }
}
