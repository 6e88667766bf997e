//! Reads `tables/peers.txt`, and writes the translations between a peer's constants and the binding's.

use std::collections::BTreeMap;

use crate::constants::{self, Section};
use crate::{camel_case, emit};

/// An MPI whose binary interface Volley offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Mpich,
    OpenMpi,
}

/// A constant that a peer has.
pub struct PeerConstant {
    /// Without `MPI_`.
    pub name: &'static str,
    /// Its value in C. For an Open MPI handle, its value in Fortran.
    pub value: i64,
    /// The object whose address is an Open MPI handle in C.
    pub symbol: Option<&'static str>,
    /// `handle`, `code`, `flags`, `limits` or `other`.
    pub sort: &'static str,
    /// The kind of parameter that takes it, or "".
    pub kind: &'static str,
    /// Its value in the standard ABI.
    pub standard: i64,
    /// The peer lacks it, and `value` is that of the nearest constant.
    pub is_substitute: bool,
}

/// Added to a number that means something in the binding but nothing in the peer, which makes it invalid in both.
const MEANINGLESS: i64 = i32::MIN as i64 / 2;

fn number(text: &str) -> i64 {
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16));
    parsed.unwrap_or_else(|_| panic!("`{text}` is no number"))
}

impl Peer {
    pub fn constants(self) -> Vec<PeerConstant> {
        let standard: BTreeMap<_, _> =
            constants::sections().into_iter().flat_map(|section| section.constants).collect();
        let mut found = Vec::<PeerConstant>::new();
        for Section { heading, constants } in constants::parse(include_str!("../tables/peers.txt")) {
            let column = |values: &'static str| {
                let (mpich, open_mpi) = values.split_once(' ').expect("a value for each peer");
                if self == Self::Mpich { mpich } else { open_mpi }
            };
            for &(name, values) in constants.iter().filter(|(_, values)| column(values) != "-") {
                let substitute = column(values).strip_prefix('=');
                let row = |name| constants.iter().find(|row| row.0 == name).expect("a constant of this section").1;
                let text = column(substitute.map_or(values, row));
                let (symbol, value) =
                    text.split_once(' ').map_or((None, text), |(symbol, value)| (Some(symbol), value));
                found.push(PeerConstant {
                    name,
                    value: number(value),
                    symbol,
                    sort: heading[0],
                    kind: heading.get(1).unwrap_or(&""),
                    standard: number(standard[name]),
                    is_substitute: substitute.is_some(),
                });
            }
        }
        found
    }

    /// The Rust source that the peer's face includes.
    pub fn rust(self) -> String {
        let (constants, mut text) = (self.constants(), String::new());
        let of_sort = |sort| constants.iter().filter(move |constant| constant.sort == sort).collect::<Vec<_>>();
        for PeerConstant { name, value, .. } in of_sort("other") {
            emit!(text, "pub const {name}: Word = {value};");
        }
        emit!(text, "pub fn limit(limit: Limit) -> usize {{ match limit {{");
        for PeerConstant { name, value, .. } in of_sort("limits") {
            emit!(text, "Limit::{} => {value},", camel_case(&name["MAX_".len()..]));
        }
        emit!(text, "}} }}");
        handles(&mut text, &of_sort("handle"));
        let coded = [of_sort("code"), of_sort("flags")].concat();
        for (name, importing) in [("import_code", true), ("export_code", false)] {
            codes(&mut text, name, importing, &coded);
        }
        text
    }
}

/// Translates the integers of predefined handles.
fn handles(text: &mut String, constants: &[&PeerConstant]) {
    let pairs: BTreeMap<_, _> = constants.iter().map(|it| (it.standard, (camel_case(it.kind), it.value))).collect();
    let rows: Vec<_> = pairs.iter().map(|(ours, (kind, theirs))| format!("(Kind::{kind}, {theirs}, {ours})")).collect();
    emit!(text, "/// Each predefined handle: its kind, the peer's integer and the binding's.");
    emit!(text, "pub const HANDLES: [(Kind, u32, u32); {}] = [{}];", rows.len(), rows.join(", "));
    emit!(text, "#[inline(always)] pub fn import_predefined(kind: Kind, integer: u32) -> Option<Handle> {{");
    emit!(text, "Some(Handle::from_bits(match (kind, integer) {{");
    pairs.iter().for_each(|(ours, (kind, theirs))| emit!(text, "(Kind::{kind}, {theirs}) => {ours},"));
    emit!(text, "_ => return None }})) }}");
    emit!(text, "#[inline(always)] pub fn export_predefined(kind: Kind, handle: Handle) -> Option<u32> {{");
    emit!(text, "Some(match (kind, handle.bits()) {{");
    pairs.iter().for_each(|(ours, (kind, theirs))| emit!(text, "(Kind::{kind}, {ours}) => {theirs},"));
    emit!(text, "_ => return None }}) }}");
}

/// Translates named constants in one direction. Ranks and tags are inlined, and the rest is a call.
fn codes(text: &mut String, name: &str, importing: bool, constants: &[&PeerConstant]) {
    emit!(text, "#[inline(always)] pub fn {name}(kind: Kind, code: i32) -> i32 {{ match kind {{");
    emit!(text, "Kind::Rank | Kind::Tag if code >= 0 => code,");
    let mut functions = String::new();
    for group in constants.chunk_by(|a, b| a.kind == b.kind) {
        let PeerConstant { kind, sort, .. } = *group[0];
        let body = if sort == "flags" { flags(group, importing) } else { choices(group, importing) };
        let inline = if matches!(kind, "rank" | "tag") { "always" } else { "never" };
        emit!(functions, "#[inline({inline})] fn {name}_{kind}(code: i32) -> i32 {{ {body} }}");
        if kind == "error" {
            emit!(text, "Kind::Error if code == 0 => code,");
        }
        emit!(text, "Kind::{} => {name}_{kind}(code),", camel_case(kind));
    }
    if !importing {
        // The standard ABI's value is a valid block size too, so the binding compares with the exported one.
        emit!(text, "Kind::Darg => DISTRIBUTE_DFLT_DARG as i32,");
    }
    emit!(text, "_ => code }} }}\n{functions}");
}

fn direct(importing: bool, theirs: i64, ours: i64) -> (i64, i64) {
    if importing { (theirs, ours) } else { (ours, theirs) }
}

fn choices(group: &[&PeerConstant], importing: bool) -> String {
    let mut text = "match code {\n".to_owned();
    if let Some(last) = group.iter().find(|constant| constant.name == "ERR_LASTCODE") {
        // The program's own error codes follow the last predefined one.
        let (from, to) = direct(importing, last.value, last.standard);
        emit!(text, "{}.. => code.wrapping_add({}),", from + 1, to - from);
    }
    let mut pairs: Vec<_> =
        group.iter().filter(|it| !(importing && it.is_substitute)).map(|it| (it.value, it.standard)).collect();
    let meaningless = group.iter().map(|it| it.standard).filter(|&ours| group.iter().all(|it| it.value != ours));
    pairs.extend(meaningless.map(|value| (value, MEANINGLESS + value)));
    for (theirs, ours) in pairs {
        let (from, to) = direct(importing, theirs, ours);
        emit!(text, "{from} => {to},");
    }
    text + "_ => code }"
}

fn flags(group: &[&PeerConstant], importing: bool) -> String {
    let pairs: Vec<_> = group.iter().map(|it| direct(importing, it.value, it.standard)).collect();
    let known: i64 = pairs.iter().map(|(from, _)| from).sum();
    let terms: String = pairs.iter().map(|(from, to)| format!(" | (i32::from(code & {from} != 0) * {to})")).collect();
    // An unknown bit stays an unknown bit.
    format!("(i32::from(code & !{known} != 0) << 30){terms}")
}
