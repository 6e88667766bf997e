//! The table of `mpirun`'s options.

use std::ffi::OsStr;
use std::time::Duration;

use super::hostfile::{self, BareName};
use super::options::{EnvironmentOptions, Input, Options, Query, split_pair};
use super::output::Files;
use super::{MAX_RANKS, Parsed};

type Apply = fn(&mut Options, &[&OsStr]) -> Parsed<()>;

pub struct Spelling {
    /// Without dashes, separated by spaces.
    names: &'static str,
    /// A word for each value that it takes.
    pub values: &'static str,
    pub apply: Apply,
}

impl Spelling {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    pub fn arity(&self) -> usize {
        self.values.split_whitespace().count()
    }
}

const fn option(names: &'static str, values: &'static str, apply: Apply) -> Spelling {
    Spelling { names, values, apply }
}

pub static SPELLINGS: &[Spelling] = &[
    option("help h", "", |o, _| set(&mut o.query, Some(Query::Help))),
    option("version V info", "", |o, _| set(&mut o.query, Some(Query::Version))),
    // Programs.
    option("n np c", "N", |o, v| set(&mut o.program().ranks, Some(count(text(v[0])?)?))),
    option("wdir wd", "FOLDER", |o, v| set(&mut o.program().folder, Some(v[0].into()))),
    option("path", "FOLDERS", |o, v| set(&mut o.program().search_path, Some(v[0].into()))),
    option("app configfile", "FILE", |o, v| set(&mut o.program_file, Some(v[0].into()))),
    option("timeout", "SECONDS", |o, v| set(&mut o.timeout, seconds(text(v[0])?)?)),
    option("report", "FILE", |o, v| add(&mut o.reports, [v[0].into()])),
    // Environment and settings.
    option("x", "NAME=VALUE", export),
    option("genv", "NAME VALUE", |o, v| set_variable(&mut o.environment, v[0], v[1])),
    option("env", "NAME VALUE", |o, v| set_variable(&mut o.program().environment, v[0], v[1])),
    option("genvlist", "NAMES", |o, v| set(&mut o.environment.inherit_only, Some(list(v[0])?))),
    option("envlist", "NAMES", |o, v| set(&mut o.program().environment.inherit_only, Some(list(v[0])?))),
    option("genvnone", "", |o, _| set(&mut o.environment.inherit_only, Some(Vec::new()))),
    option("envnone", "", |o, _| set(&mut o.program().environment.inherit_only, Some(Vec::new()))),
    option("mca gmca omca prtemca", "NAME VALUE", |o, v| set_parameter(o, text(v[0])?, text(v[1])?)),
    option("tune", "FILES", |o, v| add(&mut o.tune_files, list(v[0])?.into_iter().map(Into::into))),
    // Hosts.
    option("host hosts H", "HOST:SLOTS,...", |o, v| add(&mut o.program().hosts, hostfile::parse_list(text(v[0])?)?)),
    option("hostfile machinefile default-hostfile", "FILE", |o, v| {
        set(&mut o.hostfile, Some((v[0].into(), BareName::AllCores)))
    }),
    option("f", "FILE", |o, v| set(&mut o.hostfile, Some((v[0].into(), BareName::OneSlot)))),
    option("ppn", "N", |o, v| set(&mut o.slots_per_host, Some(count(text(v[0])?)?))),
    option("usize", "N", |o, v| set(&mut o.universe_size, Some(count(text(v[0])?)?))),
    option("prefix", "FOLDER", |o, v| set(&mut o.remote_prefix, Some(v[0].into()))),
    option("launcher bootstrap", "KIND", launcher),
    option("launcher-exec bootstrap-exec", "PROGRAM", |o, v| set_parameter(o, "login_program", text(v[0])?)),
    option("iface", "NAME", |o, v| set_parameter(o, "btl_tcp_if_include", text(v[0])?)),
    // Placement.
    option("map-by", "WHAT", |o, v| o.policy.map_by(text(v[0])?)),
    option("bind-to", "WHAT", |o, v| o.policy.bind_to(text(v[0])?)),
    option("rank-by", "WHAT", |o, v| o.policy.rank_by(text(v[0])?)),
    option("N npernode", "N", |o, v| o.policy.map_by(&format!("ppr:{}:node", text(v[0])?))),
    option("npersocket", "N", |o, v| o.policy.map_by(&format!("ppr:{}:package", text(v[0])?))),
    option("pernode", "", |o, _| o.policy.map_by("ppr:1:node")),
    option("cpus-per-rank cpus-per-proc", "N", |o, v| o.policy.map_by(&format!(":pe={}", text(v[0])?))),
    option("cpu-set cpu-list", "CORES", |o, v| o.policy.map_by(&format!(":pe-list={}", text(v[0])?))),
    option("rankfile rf", "FILE", |o, v| set(&mut o.policy.rankfile, Some(v[0].into()))),
    option("use-hwthread-cpus", "", |o, _| o.policy.map_by(":hwtcpus")),
    option("nolocal", "", |o, _| o.policy.map_by(":nolocal")),
    option("nooversubscribe", "", |o, _| o.policy.map_by(":nooversubscribe")),
    option("report-bindings display-map", "", |o, _| set(&mut o.report_bindings, true)),
    option("display", "WHAT", display),
    // Input and output.
    option("stdin", "RANK", |o, v| set(&mut o.input, input(text(v[0])?)?)),
    option("output", "HOW", |o, v| o.output.apply(text(v[0])?)),
    option("tag-output", "", |o, _| o.output.apply("tag")),
    option("timestamp-output", "", |o, _| o.output.apply("timestamp")),
    option("merge-stderr-to-stdout", "", |o, _| o.output.apply("merge")),
    option("output-filename", "PREFIX", |o, v| set(&mut o.output.files, Files::Prefix(v[0].into()))),
    option("prepend-rank l", "", |o, _| set(&mut o.output.label, "[%r] ".into())),
    option("prepend-pattern", "PATTERN", |o, v| set(&mut o.output.label, text(v[0])?.into())),
    option("outfile-pattern", "PATTERN", |o, v| set(&mut o.output.redirections[0], Some(text(v[0])?.into()))),
    option("errfile-pattern", "PATTERN", |o, v| set(&mut o.output.redirections[1], Some(text(v[0])?.into()))),
    // What Volley does anyway.
    option("oversubscribe allow-run-as-root genvall envall quiet q noprefix", "", |_, _| Ok(())),
    option("pmixmca", "NAME VALUE", |_, _| Ok(())),
];

fn set<T>(field: &mut T, value: T) -> Parsed<()> {
    *field = value;
    Ok(())
}

fn add<T>(field: &mut Vec<T>, values: impl IntoIterator<Item = T>) -> Parsed<()> {
    field.extend(values);
    Ok(())
}

fn text(word: &OsStr) -> Parsed<&str> {
    word.to_str().ok_or_else(|| "the value is not UTF-8 text".into())
}

fn list(word: &OsStr) -> Parsed<Vec<String>> {
    Ok(text(word)?.split_terminator(',').map(String::from).collect())
}

/// A number of ranks, slots or cores.
pub fn count(text: &str) -> Parsed<u32> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("'{text}' is not a whole number from 1 to {MAX_RANKS}"))
}

/// A time limit. As in the other launchers, 0 and -1 stand for none.
pub fn seconds(text: &str) -> Parsed<Option<Duration>> {
    match text.trim().parse::<f64>() {
        Ok(0.0 | -1.0) => Ok(None),
        Ok(seconds @ 0.0..=1e9) => Ok(Some(Duration::from_secs_f64(seconds))),
        _ => Err("give a number of seconds, or 0 for no limit".into()),
    }
}

fn input(text: &str) -> Parsed<Input> {
    match text {
        "none" => Ok(Input::Nobody),
        _ => text.parse().map(Input::Rank).map_err(|_| "give one rank, or none".into()),
    }
}

fn set_parameter(options: &mut Options, name: &str, value: &str) -> Parsed<()> {
    add(&mut options.parameters, [(name.into(), value.into())])
}

fn launcher(options: &mut Options, values: &[&OsStr]) -> Parsed<()> {
    match text(values[0])? {
        // It goes first, so that `-launcher-exec` wins wherever it stands.
        program @ ("ssh" | "rsh") => options.parameters.insert(0, ("login_program".into(), program.into())),
        "slurm" | "pbs" | "fork" => {}
        _ => return Err("give ssh, rsh or slurm, or name a program with -launcher-exec".into()),
    }
    Ok(())
}

fn display(options: &mut Options, values: &[&OsStr]) -> Parsed<()> {
    match list(values[0])?.iter().all(|what| matches!(&*what.to_lowercase(), "map" | "bind" | "bindings")) {
        true => set(&mut options.report_bindings, true),
        false => Err("give map or bind".into()),
    }
}

fn set_variable(environment: &mut EnvironmentOptions, name: &OsStr, value: &OsStr) -> Parsed<()> {
    if name.is_empty() {
        return Err("the variable has no name".into());
    }
    add(&mut environment.set, [(name.into(), value.into())])
}

/// `-x` covers the whole job when it comes before the first program, and otherwise the program that it comes before.
fn export(options: &mut Options, values: &[&OsStr]) -> Parsed<()> {
    let inherited = std::env::var_os(values[0]);
    let Some((name, value)) = split_pair(values[0]).or(inherited.as_deref().map(|value| (values[0], value))) else {
        return Ok(());
    };
    let is_first = options.programs.len() == 1;
    set_variable(if is_first { &mut options.environment } else { &mut options.program().environment }, name, value)
}
