//! `volley matrix`: turns `.prof` files into matrices.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use volley_params::text;
use volley_prof::{Figure, Traffic, split_file_name};

use crate::failure::{Context, Failure, Result};
use crate::print;

const HELP: &str = "\
Usage: volley matrix [--output NAME] FILE|PREFIX...

Writes NAME_{msg,size,avg}_{all,external,internal,osc,coll}.mat for the files NAME.RANK.prof, or for a file
NAME.prof that joins them. A PREFIX stands for PREFIX.RANK.prof, and for each phase's PREFIX_PHASE.RANK.prof.

  --output NAME   Add all the files up, into one set of matrices with this name
";

const MOST_MEBIBYTES: u64 = 1024;

pub fn main(words: &[OsString]) -> Result<()> {
    let words = words.iter().map(|word| word.to_str().ok_or("it is not UTF-8").context(word.display()));
    let words = words.collect::<Result<Vec<_>>>()?;
    let (mut words, mut output, mut files) = (words.into_iter(), None, BTreeSet::new());
    while let Some(word) = words.next() {
        match word {
            "--help" | "-h" => return print(HELP),
            "--output" | "-o" => {
                output = Some(words.next().ok_or_else(|| Failure::usage(format!("{word} lacks a name")))?)
            }
            _ if let Some(name) = word.strip_prefix("--output=") => output = Some(name),
            _ if word.starts_with('-') => return Err(Failure::usage(format!("there is no option {word}\n{HELP}"))),
            _ => files.extend(files_named(word)?),
        }
    }
    if files.is_empty() {
        return Err(Failure::usage(format!("no file was named\n{HELP}")));
    }
    let (mut sets, mut seen) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    // A file counts once, however many names it is given by.
    for file in files.iter().filter(|file| fs::canonicalize(file).map_or(true, |path| seen.insert(path))) {
        let (name, rank) = split_file_name(file);
        if rank.is_some() && files.contains(&format!("{name}.prof")) {
            let cause = format!("{name}.prof probably holds {file} already, which would then count twice");
            return Err(Failure::usage(format!("{cause}; name either the joined file or the ranks' files")));
        }
        sets.entry(output.unwrap_or(name)).or_default().push(file.as_str());
    }
    sets.into_iter().try_for_each(|(name, files)| save(name, &read(&files)?))
}

/// The files that start with a prefix, or else a file. A prefix is often the name of the program, too.
fn files_named(word: &str) -> Result<Vec<String>> {
    if word.ends_with(".prof") {
        return Ok(vec![word.into()]);
    }
    let (folder, start) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    let is_phase = |rest: &str| rest.strip_prefix('_').is_some_and(|phase| phase.parse::<u64>().is_ok());
    let belongs = |name: &String| match split_file_name(name) {
        (prefix, Some(_)) => prefix.strip_prefix(start).is_some_and(|rest| rest.is_empty() || is_phase(rest)),
        _ => false,
    };
    let names = fs::read_dir(Path::new(".").join(folder)).context(format_args!("cannot read the folder of {word}"))?;
    let names = names.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let files: Vec<_> = names.filter(belongs).map(|name| format!("{folder}{name}")).collect();
    match files.is_empty() {
        true if Path::new(word).metadata().is_ok_and(|it| !it.is_dir()) => Ok(vec![word.into()]),
        true => Err(Failure::new(format!("there is no file {word}.RANK.prof or {word}_PHASE.RANK.prof"))),
        false => Ok(files),
    }
}

fn read(files: &[&str]) -> Result<Traffic> {
    let mut traffic = Traffic::default();
    for file in files {
        let text = text::read_up_to(Path::new(file), MOST_MEBIBYTES).context(format_args!("cannot read {file}"))?;
        volley_prof::read(&text, |line| traffic.add(line))
            .map_err(|damage| Failure::new(format!("{file}, line {}: {}", damage.line, damage.reason)))?;
    }
    Ok(traffic)
}

fn save(name: &str, traffic: &Traffic) -> Result<()> {
    let mut report = String::new();
    for (kind, matrices) in traffic.by_kind() {
        for figure in Figure::ALL {
            let file = format!("{name}_{}_{kind}.mat", figure.name());
            matrices.save(figure, Path::new(&file)).context(format_args!("cannot write {file}"))?;
            report += &format!("{file}\n");
        }
    }
    print(if report.is_empty() { format!("{name}: no rank sent anything, so there is no matrix\n") } else { report })
}
