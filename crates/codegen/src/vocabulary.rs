//! Writes what the binding must know about parameters at run time: their kinds and names.

use std::collections::BTreeSet;

use crate::kinds::{Class, KINDS, Kind};
use crate::procedures::Procedure;
use crate::{camel_case, emit};

type Test = fn(&Kind) -> bool;

/// The distinct names of all parameters, sorted. A parameter refers to its name by position.
pub fn parameter_names(procedures: &[Procedure]) -> Vec<&'static str> {
    let names = procedures.iter().flat_map(|procedure| &procedure.parameters).map(|parameter| parameter.name);
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn rust(names: &[&str]) -> String {
    let variants = |separator, keep: Test| {
        KINDS.iter().filter(|kind| keep(kind)).map(|kind| camel_case(kind.name)).collect::<Vec<_>>().join(separator)
    };
    let mut text = String::new();
    emit!(text, "/// What a parameter means, as the procedure table names it.");
    emit!(text, "#[derive(Clone, Copy, Debug, PartialEq, Eq)]");
    emit!(text, "pub enum Kind {{ {} }}", variants(", ", |_| true));
    emit!(text, "impl Kind {{");
    let tests: [(&str, Test); 5] = [
        ("is_number", |kind| kind.class == Class::Number),
        ("is_coded", |kind| kind.class == Class::Coded),
        ("is_handle", |kind| kind.class == Class::Handle),
        ("is_wide_in_plain_form", |kind| kind.is_wide(false)),
        ("is_wide_in_large_form", |kind| kind.is_wide(true)),
    ];
    for (name, test) in tests {
        let patterns = variants(" | Self::", test);
        emit!(text, "    #[inline(always)] pub const fn {name}(self) -> bool {{ matches!(self, Self::{patterns}) }}");
    }
    emit!(text, "}}");
    emit!(text, "const PARAMETER_NAMES: &str = {:?};", names.join(" "));
    text
}
