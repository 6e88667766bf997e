//! The syntax of host lists and hostfiles, in Open MPI's and Hydra's spellings.

use std::net::IpAddr;
use std::path::Path;

use volley_params::text;

use super::Parsed;
use super::spellings::count;
use crate::failure::{Context, Failure, Result};

/// One mention of a host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mention {
    pub name: String,
    pub user: Option<String>,
    /// Where its `sshd` listens.
    pub port: Option<u16>,
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
}

impl Mention {
    pub fn of(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// What a hostfile means by a host that it names once, with no count. Open MPI and Hydra differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BareName {
    AllCores,
    OneSlot,
}

/// Reads `[user@]name[:slots]`, where an IPv6 address needs brackets to be given slots.
pub fn parse_host(word: &str) -> Parsed<Mention> {
    let (user, word) = word.rsplit_once('@').map_or((None, word), |(user, rest)| (Some(user), rest));
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if word.parse::<IpAddr>().is_err() && !word.ends_with(']') => (name, Some(count(slots)?)),
        _ => (word, None),
    };
    let name = name.trim_matches(['[', ']']);
    if !is_plain(name) && name.parse::<IpAddr>().is_err() {
        return Err(format!("'{word}' is not a host name or address"));
    }
    Ok(Mention { slots, user: user.map(user_name).transpose()?, ..Mention::of(name) })
}

/// Whether a login program can take the word for nothing but a name.
fn is_plain(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn user_name(word: &str) -> Parsed<String> {
    if word.split('@').all(is_plain) { Ok(word.into()) } else { Err(format!("'{word}' is not a user's name")) }
}

pub fn parse_list(list: &str) -> Parsed<Vec<Mention>> {
    list.split_terminator(',').map(|word| parse_host(word.trim())).collect()
}

fn parse_line(line: &str) -> Parsed<Mention> {
    let line = line.split('#').next().unwrap_or(line).split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = line.split_whitespace();
    let mut host = parse_host(words.next().unwrap_or_default())?;
    for word in words {
        let pair = word.split_once('=').map(|(key, value)| (key.to_ascii_lowercase(), value));
        match pair.as_ref().map(|(key, value)| (&**key, *value)) {
            Some(("slots" | "cpu" | "count", value)) => host.slots = Some(count(value)?),
            Some(("max_slots" | "max-slots", value)) => host.max_slots = Some(count(value)?),
            Some(("user" | "username", value)) => host.user = Some(user_name(value)?),
            Some(("port", value)) => host.port = Some(value.parse().map_err(|_| format!("'{value}' is not a port"))?),
            Some(("ifhn", _)) => {}
            Some(("binding", _)) => return Err("a hostfile cannot set the binding, which --bind-to does".into()),
            _ => return Err(format!("cannot understand '{word}'")),
        }
    }
    match (host.slots, host.max_slots) {
        (Some(slots), Some(most)) if slots > most => Err(format!("slots={slots} is more than max_slots={most}")),
        _ => Ok(Mention { slots: host.slots.or(host.max_slots), ..host }),
    }
}

/// The error starts with the line's number.
pub(super) fn parse_file(text: &str) -> Parsed<Vec<Mention>> {
    let cure = "a line is 'name', 'name:4' or 'name slots=4 max_slots=8'";
    text::lines(text)
        .map(|(number, line)| parse_line(line).map_err(|why| format!("line {number}: {why}; {cure}")))
        .collect()
}

pub fn read(path: &Path) -> Result<Vec<Mention>> {
    let text = text::read(path).context(format_args!("cannot read the hostfile {}", path.display()))?;
    match parse_file(&text) {
        Ok(hosts) if hosts.is_empty() => Err(Failure::new(format!("the hostfile {} names no host", path.display()))),
        parsed => parsed.map_err(|reason| Failure::new(format!("{}, {reason}", path.display()))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn no_name_can_pass_for_an_option_of_ssh() {
        for line in ["-v", "-v@a", "a user=-v", "a;b"] {
            assert!(parse_line(line).is_err(), "{line}");
        }
        let expected = Mention { user: Some("Me".into()), port: Some(22), ..Mention::of("a") };
        assert_eq!(parse_line("Me@a port=22"), Ok(expected.clone()));
        assert_eq!(parse_line("a USER=Me port=22"), Ok(expected));
    }

    proptest! {
        #[test]
        fn both_syntaxes_read_alike_however_spaced(
            name in "[a-z][a-z0-9.-]{0,8}", slots in 1u32..999, gap in "[ \t]{1,2}", pad in "[ \t]{0,2}", end in "|#x| # y z",
        ) {
            let text = format!("# hosts\n\n{pad}{name}{gap}slots{pad}={pad}{slots}{end}\n{pad}{name}:{slots}{end}");
            prop_assert_eq!(parse_file(&text), Ok(vec![Mention { slots: Some(slots), ..Mention::of(&name) }; 2]));
        }

        #[test]
        fn a_bad_line_is_named(line in "(slots|[a-c0-9:=@é \\[\\]]){0,8}") {
            if let Err(reason) = parse_file(&format!("a\n\n{line}\nb")) {
                prop_assert!(reason.starts_with("line 3: "));
            }
        }
    }
}
