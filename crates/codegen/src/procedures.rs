//! Reads `tables/procedures.txt`, whose head explains the notation.

use crate::kinds::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    /// An input that C passes by address.
    ByAddress,
    Out,
    InOut,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub direction: Direction,
    /// For an array, the parameter that holds its length, or "". For a string, the constant that bounds it.
    pub length: Option<&'static str>,
    pub root_only: bool,
    pub large_only: bool,
    pub kind: &'static Kind,
    /// What stands in parentheses: a buffer's count and datatype, or a callback's type.
    pub(crate) details: Vec<&'static str>,
    pub(crate) never_const: bool,
}

#[derive(Debug)]
pub struct Procedure {
    /// The name without `MPI_`.
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    /// No longer in the standard.
    pub removed: bool,
    pub(crate) anytime: bool,
    pub(crate) tool: bool,
    pub(crate) variadic: bool,
    /// What it returns, unless that is an error code.
    pub returns: Option<&'static Kind>,
}

impl Procedure {
    /// Its C names without `MPI_`, each with whether it is the large-count form.
    pub fn forms(&self) -> Vec<(String, bool)> {
        let mut forms = vec![(self.name.to_owned(), false)];
        if self.parameters.iter().any(|parameter| parameter.kind.has_large_form()) {
            forms.push((format!("{}_c", self.name), true));
        }
        forms
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }
}

/// Every row of the table.
pub fn procedures() -> Vec<Procedure> {
    crate::rows(include_str!("../tables/procedures.txt")).map(procedure).collect()
}

fn procedure(row: &'static str) -> Procedure {
    let (signature, flags) = row.split_once(" | ").unwrap_or((row, ""));
    let mut words = signature.split(' ');
    let has = |flag| flags.split(' ').any(|word| word == flag);
    Procedure {
        name: words.next().expect("a row starts with a name"),
        parameters: words.map(parameter).collect(),
        removed: has("removed"),
        anytime: has("anytime") || has("tool"),
        tool: has("tool"),
        variadic: has("variadic"),
        returns: flags.split(' ').find_map(|flag| flag.strip_prefix("returns=")).map(Kind::named),
    }
}

fn parameter(word: &'static str) -> Parameter {
    let (direction, rest) = [("<>", Direction::InOut), (">", Direction::Out), ("&", Direction::ByAddress)]
        .into_iter()
        .find_map(|(mark, direction)| Some((direction, word.strip_prefix(mark)?)))
        .unwrap_or((Direction::In, word));
    let (rest, length) = enclosed(rest.trim_end_matches(['~', '@', '+']), '[', ']');
    let (rest, details) = enclosed(rest, '(', ')');
    let (name, kind) = rest.split_once(':').unwrap_or((rest, rest));
    Parameter {
        name,
        direction,
        length,
        root_only: word.contains('@'),
        large_only: word.contains('+'),
        kind: Kind::named(kind),
        details: details.map_or(Vec::new(), |details| details.split(',').collect()),
        never_const: word.contains('~'),
    }
}

/// Splits `head(inner)` into its two parts.
fn enclosed(text: &str, open: char, close: char) -> (&str, Option<&str>) {
    text.strip_suffix(close)
        .and_then(|text| text.split_once(open))
        .map_or((text, None), |(head, inner)| (head, Some(inner)))
}
