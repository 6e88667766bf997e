//! Error classes and codes: their names and texts, and those that the program adds.
//!
//! Volley's own codes are the classes themselves, since programs compare codes with classes.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::prelude::*;

/// A class or code of the program's. A class is its own class.
struct Added {
    class: i32,
    text: Option<Vec<u8>>,
}

static ADDED: Mutex<BTreeMap<i32, Added>> = Mutex::new(BTreeMap::new());
/// The latest failure of each class, for `MPI_Error_string`.
static LATEST: Mutex<BTreeMap<i32, String>> = Mutex::new(BTreeMap::new());

const MEANINGS: &str = include_str!("meanings.txt");

fn predefined_name(code: i32) -> Option<&'static str> {
    consts::name_in(consts::ERROR_NAMES, code.into()).or_else(|| crate::loaded::extra_error_class(code))
}

pub fn name(code: i32) -> String {
    predefined_name(code).map_or_else(|| format!("error code {code}"), str::to_owned)
}

pub fn remember(code: i32, failure: String) {
    lock(&LATEST).insert(code, failure);
}

fn unknown(code: i32) -> Error {
    error!(ERR_ARG, "{code} is not an error code"; "pass a code that an MPI call returned, or that MPI_Add_error_code made")
}

fn not_added(code: i32) -> Error {
    error!(ERR_ARG, "{} does not come from MPI_Add_error_class or MPI_Add_error_code", name(code))
}

pub fn class(code: i32) -> Result<i32> {
    predefined_name(code).map(|_| code).or_else(|| Some(lock(&ADDED).get(&code)?.class)).ok_or_else(|| unknown(code))
}

pub fn text(code: i32) -> Result<Vec<u8>> {
    let Some(name) = predefined_name(code) else {
        return Ok(lock(&ADDED).get(&code).ok_or_else(|| unknown(code))?.text.clone().unwrap_or_default());
    };
    let meaning = MEANINGS.lines().find(|line| line.split(':').next() == Some(name)).unwrap_or(name);
    Ok(lock(&LATEST).get(&code).map_or(meaning.into(), |latest| format!("{meaning} (last in {latest})").into()))
}

/// The value of the attribute `MPI_LASTUSEDCODE`.
pub fn last_used() -> i32 {
    highest(&lock(&ADDED))
}

fn highest(added: &BTreeMap<i32, Added>) -> i32 {
    added.last_key_value().map_or(consts::ERR_LASTCODE, |(&code, _)| code)
}

/// Adds a code to `class`, or else a new class.
pub fn add(class: Option<i32>) -> Result<i32> {
    if let Some(class) = class {
        ensure!(self::class(class)? == class, ERR_ARG, "{class} is an error code, not a class");
    }
    let mut added = lock(&ADDED);
    let code = highest(&added) + 1;
    added.insert(code, Added { class: class.unwrap_or(code), text: None });
    Ok(code)
}

pub fn remove(code: i32, is_class: bool) -> Result {
    let mut added = lock(&ADDED);
    let entry = added.get(&code).ok_or_else(|| not_added(code))?;
    ensure!(
        (entry.class == code) == is_class,
        ERR_ARG,
        "{code} is an error {}",
        if is_class { "code" } else { "class" }
    );
    ensure!(entry.text.is_none(), ERR_ARG, "{code} still has a string"; "call MPI_Remove_error_string first");
    let has_codes = is_class && added.iter().any(|(&other, entry)| other != code && entry.class == code);
    ensure!(!has_codes, ERR_ARG, "class {code} still has codes"; "call MPI_Remove_error_code on each first");
    added.remove(&code);
    Ok(())
}

pub fn set_text(code: i32, text: Option<Vec<u8>>) -> Result {
    lock(&ADDED).get_mut(&code).ok_or_else(|| not_added(code))?.text = text;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_class_has_a_meaning() {
        for (_, name) in consts::ERROR_NAMES.lines().filter_map(|line| line.split_once(' ')) {
            assert!(MEANINGS.contains(&format!("{name}: ")), "{name}");
        }
    }
}
