//! The nodes and slots of the Slurm allocation that `mpirun` runs in.

use super::MAX_RANKS;
use super::hostfile::{self, Mention};
use super::spellings::count;
use crate::failure::{Failure, Result};

const MAX_NODES: usize = MAX_RANKS as usize;
const MAX_NAME_BYTES: usize = 255;

/// Empty outside an allocation.
pub fn allocation() -> Result<Vec<Mention>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(list) = variable("SLURM_JOB_NODELIST").or_else(|| variable("SLURM_NODELIST")) else {
        return Ok(Vec::new());
    };
    let unreadable = || {
        Failure::new(format!(
            "cannot read Slurm's list of nodes, '{list}'; unset SLURM_JOB_NODELIST and SLURM_NODELIST"
        ))
    };
    let names = expand_names(&list).ok_or_else(unreadable)?;
    // Within a step, such as an interactive shell, the tasks are only the step's.
    let counts = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
        .into_iter()
        .find_map(|name| expand_counts(&variable(name)?).filter(|counts| counts.len() == names.len()));
    let node = |(index, name): (usize, &String)| {
        let slots = counts.as_ref().map(|counts| counts[index]);
        Ok(Mention { slots, ..hostfile::parse_host(name).map_err(|_| unreadable())? })
    };
    names.iter().enumerate().map(node).collect()
}

/// Reads a list such as `login,n[08-10,12],rack[1-2]gpu[1-4]`.
fn expand_names(list: &str) -> Option<Vec<String>> {
    let mut in_brackets = false;
    let patterns = list.split(|c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c == ',' && !in_brackets
    });
    let mut all = Vec::new();
    for pattern in patterns {
        let (mut names, mut rest) = (vec![String::new()], pattern);
        while let Some((text, after)) = rest.split_once('[') {
            let ranges;
            (ranges, rest) = after.split_once(']')?;
            let numbers = expand_numbers(ranges)?;
            if names.len().checked_mul(numbers.len())? > MAX_NODES - all.len()
                || names[0].len() + text.len() > MAX_NAME_BYTES
            {
                return None;
            }
            names =
                names.iter().flat_map(|name| numbers.iter().map(move |number| [name, text, number].concat())).collect();
        }
        if rest.len() > MAX_NAME_BYTES || all.len() == MAX_NODES {
            return None;
        }
        all.extend(names.into_iter().map(|name| name + rest));
    }
    Some(all)
}

fn expand_numbers(ranges: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, first, last) = (first.len(), first.parse::<u32>().ok()?, last.parse::<u32>().ok()?);
        if width > 10 || last.checked_sub(first)? as usize >= MAX_NODES - numbers.len() {
            return None;
        }
        numbers.extend((first..=last).map(|number| format!("{number:0width$}")));
    }
    Some(numbers)
}

/// Reads a list such as `4(x2),3`.
fn expand_counts(list: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in list.split(',') {
        let (slots, times) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        let length = counts.len() + count(times).ok()? as usize;
        counts.resize(Some(length).filter(|&length| length <= MAX_NODES)?, count(slots).ok()?);
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_are_expanded_as_scontrol_does() {
        assert_eq!(
            expand_names("a,n[08-10,7]-ib,r[1-2]g[1,3]").unwrap().join(" "),
            "a n08-ib n09-ib n10-ib n7-ib r1g1 r1g3 r2g1 r2g3"
        );
        assert_eq!(expand_counts("4(x2),3"), Some(vec![4, 4, 3]));
        for list in ["n[2-1]", "n[1", "n[]", "n[0-4000000000]", "a[1-9999]b[1-9999]"] {
            assert_eq!(expand_names(list), None, "{list}");
        }
    }

    proptest! {
        #[test]
        fn any_list_is_expanded_or_refused(list in r"(\[1-3\]|\(x2\)|[n0-9,é\[\]-]){0,8}") {
            prop_assert!(expand_names(&list).is_none_or(|names| !names.is_empty() && !names.concat().contains('[')));
            prop_assert!(expand_counts(&list).is_none_or(|counts| !counts.contains(&0)));
        }
    }
}
