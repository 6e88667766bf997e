//! Reads `tables/constants.txt`, and writes the binding's `consts` module.

use crate::{camel_case, emit};

pub struct Section {
    /// The words of the heading, such as `handle` and `MPI_Comm`.
    pub heading: Vec<&'static str>,
    pub constants: Vec<(&'static str, &'static str)>,
}

pub fn sections() -> Vec<Section> {
    parse(include_str!("../tables/constants.txt"))
}

pub fn parse(table: &'static str) -> Vec<Section> {
    let mut sections = Vec::new();
    for row in crate::rows(table) {
        if let Some(heading) = row.strip_prefix('[') {
            sections
                .push(Section { heading: heading.trim_end_matches(']').split(' ').collect(), constants: Vec::new() });
        } else {
            let section = sections.last_mut().expect("the table starts with a heading");
            section.constants.push(row.split_once(' ').expect("a constant has a name and a value"));
        }
    }
    sections
}

pub fn rust(sections: &[Section]) -> String {
    let mut text = String::new();
    // Each list of names is one string, since an array of strings would cost a relocation for each at start-up.
    let (mut handles, mut errors) = (String::new(), String::new());
    for Section { heading, constants } in sections {
        for (name, value) in constants {
            match heading[0] {
                "handle" if let Some(rest) = name.strip_prefix('2') => {
                    emit!(text, "pub const TWO_{rest}: Handle = Handle::from_bits({value});");
                }
                "handle" => emit!(text, "pub const {name}: Handle = Handle::from_bits({value});"),
                "cast" => emit!(text, "pub const {name}: i64 = {value};"),
                _ => emit!(text, "pub const {name}: i32 = {value};"),
            }
            match heading[0] {
                "handle" => emit!(handles, "{} MPI_{name}", u32::from_str_radix(&value[2..], 16).expect("hexadecimal")),
                "errors" => emit!(errors, "{value} MPI_{name}"),
                _ => {}
            }
        }
        if heading[0] == "choice" {
            choice(&mut text, heading[1], heading.get(2).unwrap_or(&""), constants);
        }
    }
    emit!(text, "pub(crate) const HANDLE_NAMES: &str = {handles:?};");
    emit!(text, "pub(crate) const ERROR_NAMES: &str = {errors:?};");
    text
}

fn choice(text: &mut String, name: &str, prefix: &str, constants: &[(&str, &str)]) {
    emit!(text, "choice! {{ {name}:");
    for (constant, _) in constants {
        emit!(text, "    {} = {constant},", camel_case(&constant[prefix.len()..]));
    }
    emit!(text, "}}");
}
