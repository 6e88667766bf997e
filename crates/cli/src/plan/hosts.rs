//! Host lists, hostfiles and batch allocations: how many slots a job has, and where.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use volley_params::text;

use super::spellings::count;
use super::{Options, Parsed};
use crate::failure::{Context, Failure, Result};

/// One mention of a host.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    name: String,
    slots: Option<u32>,
    max_slots: Option<u32>,
}

/// What a hostfile means by a host that it names once, with no count. Open MPI and Hydra differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BareName {
    AllCores,
    OneSlot,
}

/// The room that a job has on this machine.
#[derive(Debug, Default, PartialEq)]
pub struct Slots {
    /// `None` stands for one a core.
    pub count: Option<u32>,
    pub limit: Option<u32>,
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Reads `[user@]name[:slots]`, where an IPv6 address needs brackets to be given slots.
fn parse_host(word: &str) -> Parsed<Host> {
    let word = word.rsplit('@').next().unwrap_or(word);
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if word.parse::<IpAddr>().is_err() && !word.ends_with(']') => (name, Some(count(slots)?)),
        _ => (word, None),
    };
    let name = name.trim_matches(['[', ']']);
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if !is_name && name.parse::<IpAddr>().is_err() {
        return Err(format!("'{word}' is not a host name or address"));
    }
    Ok(Host { name: name.into(), slots, max_slots: None })
}

pub fn parse_list(list: &str) -> Parsed<Vec<Host>> {
    list.split_terminator(',').map(|word| parse_host(word.trim())).collect()
}

fn parse_line(line: &str) -> Parsed<Host> {
    let line = line.split('#').next().unwrap_or(line).split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = line.split_whitespace();
    let mut host = parse_host(words.next().unwrap_or_default())?;
    for word in words {
        match word.to_ascii_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "count", value)) => host.slots = Some(count(value)?),
            Some(("max_slots" | "max-slots", value)) => host.max_slots = Some(count(value)?),
            Some(("user" | "username" | "port" | "ifhn", _)) => {}
            Some(("binding", _)) => return Err("a hostfile cannot set the binding, which --bind-to does".into()),
            _ => return Err(format!("cannot understand '{word}'")),
        }
    }
    match (host.slots, host.max_slots) {
        (Some(slots), Some(most)) if slots > most => Err(format!("slots={slots} is more than max_slots={most}")),
        _ => Ok(Host { slots: host.slots.or(host.max_slots), ..host }),
    }
}

/// The error starts with the line's number.
fn parse_file(text: &str) -> Parsed<Vec<Host>> {
    let cure = "a line is 'name', 'name:4' or 'name slots=4 max_slots=8'";
    text::lines(text)
        .map(|(number, line)| parse_line(line).map_err(|why| format!("line {number}: {why}; {cure}")))
        .collect()
}

fn read_file(path: &Path) -> Result<Vec<Host>> {
    let text = text::read(path).context(format_args!("cannot read the hostfile {}", path.display()))?;
    match parse_file(&text) {
        Ok(hosts) if hosts.is_empty() => Err(Failure::new(format!("the hostfile {} names no host", path.display()))),
        parsed => parsed.map_err(|reason| Failure::new(format!("{}, {reason}", path.display()))),
    }
}

/// Decided without a name lookup, which can hang or fail on the very machines that need none.
fn is_this_machine(name: &str, own_name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return address.is_loopback()
            || if_addrs::get_if_addrs().is_ok_and(|all| all.iter().any(|own| own.ip() == address));
    }
    let is_short_for =
        |short: &str, long: &str| long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short));
    name.eq_ignore_ascii_case(own_name)
        || is_short_for("localhost", name)
        || is_short_for(name, own_name)
        || is_short_for(own_name, name)
}

pub fn require_this_machine(name: &str) -> Result<()> {
    let own_name = host_name();
    if is_this_machine(name, &own_name) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "cannot start ranks on '{name}': Volley runs a job on one machine, and this one is '{own_name}'; \
         name only that or localhost"
    )))
}

fn add_up(hosts: &[Host], bare: BareName) -> Slots {
    let total = |count: fn(&Host) -> Option<u32>| {
        hosts.iter().try_fold(0u32, |sum, host| Some(sum.saturating_add(count(host)?)))
    };
    match hosts {
        [Host { slots: None, .. }] if bare == BareName::AllCores => Slots::default(),
        _ => Slots { count: total(|host| host.slots.or(Some(1))), limit: total(|host| host.max_slots) },
    }
}

/// The slots that the command line, a hostfile or the batch system gives, in that order.
pub fn slots(options: &Options, default_hostfile: &str) -> Result<Slots> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let hostfile = (options.hostfile.clone())
        .or_else(|| (!default_hostfile.is_empty()).then(|| (default_hostfile.into(), BareName::AllCores)))
        .or_else(|| Some((variable("HYDRA_HOST_FILE").or_else(|| variable("PBS_NODEFILE"))?, BareName::OneSlot)));
    let (mut hosts, bare) = match hostfile {
        Some((path, bare)) => (read_file(&path)?, bare),
        None if options.hosts.is_empty() => return slurm_slots(),
        None => (Vec::new(), BareName::OneSlot),
    };
    let selection = if options.hosts.is_empty() { &hosts } else { &options.hosts };
    selection.iter().try_for_each(|host| require_this_machine(&host.name))?;
    // A list of bare names selects from the hostfile, which has the counts.
    let own_name = host_name();
    hosts.retain(|host| is_this_machine(&host.name, &own_name));
    if hosts.is_empty() || options.hosts.iter().any(|host| host.slots.is_some()) {
        return Ok(add_up(&options.hosts, BareName::OneSlot));
    }
    Ok(add_up(&hosts, bare))
}

fn slurm_slots() -> Result<Slots> {
    let Ok(tasks) = std::env::var("SLURM_TASKS_PER_NODE") else { return Ok(Slots::default()) };
    // Several nodes are written as `4(x2),3`.
    let count = count(&tasks).map_err(|_| {
        Failure::new(format!(
            "this Slurm allocation has several nodes (SLURM_TASKS_PER_NODE={tasks}), but Volley runs a job on one \
             machine; allocate one node, or use this one alone with --host localhost:N"
        ))
    })?;
    Ok(Slots { count: Some(count), limit: None })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn repeats_add_up_and_a_lone_name_depends_on_the_launcher() {
        let count = |text, bare| add_up(&parse_file(text).unwrap(), bare).count;
        assert_eq!(count("a", BareName::AllCores), None);
        assert_eq!(count("a", BareName::OneSlot), Some(1));
        assert_eq!(count("a\na\nme@a:3\na slots=2", BareName::AllCores), Some(7));
        assert_eq!(count("::1\n[::1]\n[::1]:4", BareName::AllCores), Some(6));
    }

    #[test]
    fn this_machine_has_several_names() {
        for name in ["localhost", "localhost.localdomain", "127.0.0.1", "::1", "N7", "n7.cluster.example"] {
            assert!(is_this_machine(name, "n7.cluster.example"), "{name}");
        }
        for name in ["n70", "n7.other.example", "192.0.2.77"] {
            assert!(!is_this_machine(name, "n7.cluster.example"), "{name}");
        }
    }

    proptest! {
        #[test]
        fn both_syntaxes_read_alike_however_spaced(
            name in "[a-z][a-z0-9.-]{0,8}", slots in 1u32..999, gap in "[ \t]{1,2}", pad in "[ \t]{0,2}", end in "|#x| # y z",
        ) {
            let text = format!("# hosts\n\n{pad}{name}{gap}slots{pad}={pad}{slots}{end}\n{pad}{name}:{slots}{end}");
            prop_assert_eq!(parse_file(&text), Ok(vec![Host { name, slots: Some(slots), max_slots: None }; 2]));
        }

        #[test]
        fn a_bad_line_is_named(line in "(slots|[a-c0-9:=@é \\[\\]]){0,8}") {
            if let Err(reason) = parse_file(&format!("a\n\n{line}\nb")) {
                prop_assert!(reason.starts_with("line 3: "));
            }
        }
    }
}
