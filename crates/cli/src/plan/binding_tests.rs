//! Binding on synthesised machines, read from a folder with the shape of `/sys/devices/system`.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use volley_bootstrap::topology::{Topology, parse_cpu_list};

use super::*;
use crate::plan::Options;

/// Writes a machine with two threads a core, numbered as x86 servers do: all first threads, then all second ones.
fn machine(cores: u32, per_package: u32, per_numa: u32, per_l3: u32, allowed: &str) -> Vec<Seat> {
    let root = tempfile::tempdir().unwrap();
    for cpu in 0..2 * cores {
        let core = cpu % cores;
        let write = |path: String, text: String| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        };
        let list = |size: u32| {
            let first = core / size * size;
            format_cpu_list(&(first..first + size).flat_map(|core| [core, core + cores]).collect())
        };
        write(format!("cpu/cpu{cpu}/topology/thread_siblings_list"), list(1));
        write(format!("cpu/cpu{cpu}/topology/core_siblings_list"), list(per_package));
        write(format!("cpu/cpu{cpu}/node{}", core / per_numa), String::new());
        write(format!("node/node{}/cpulist", core / per_numa), list(per_numa));
        for (index, (level, size)) in [(1, 1), (1, 1), (2, 1), (3, per_l3)].into_iter().enumerate() {
            write(format!("cpu/cpu{cpu}/cache/index{index}/level"), level.to_string());
            write(format!("cpu/cpu{cpu}/cache/index{index}/shared_cpu_list"), list(size));
        }
    }
    machine::cores(&Topology::at(root.path()), &parse_cpu_list(allowed).unwrap())
}

/// Two packages of 64 cores, with four NUMA nodes each and an L3 cache for every eight cores.
static LARGE: LazyLock<Vec<Seat>> = LazyLock::new(|| machine(128, 64, 16, 8, "0-255"));
/// Two packages of four cores.
static SMALL: LazyLock<Vec<Seat>> = LazyLock::new(|| machine(8, 4, 4, 4, "0-15"));

fn bind(seats: &[Seat], options: &str, ranks: u32, taken: &[u32]) -> Parsed<Bindings> {
    let policy = Options::parse(&options.split_whitespace().map(Into::into).collect::<Vec<_>>()).unwrap().policy;
    Binder::new(&policy, seats.to_vec(), u32::MAX)?.bind(ranks, |cpu| !taken.contains(&cpu))
}

fn show(seats: &[Seat], options: &str, ranks: u32) -> String {
    bind(seats, options, ranks, &[]).unwrap().cpus.iter().map(format_cpu_list).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_default_follows_the_borders() {
    assert_eq!(show(&LARGE, "", 2), "0-63,128-191 64-127,192-255");
    assert_eq!(show(&LARGE, "", 3), "0-31,128-159 32-63,160-191 64-127,192-255");
    assert!(show(&LARGE, "", 16).starts_with("0-7,128-135 8-15,136-143 "));
    assert!(show(&LARGE, "", 128).starts_with("0,128 1,129 "));
    assert!(show(&LARGE, "", 256).starts_with("0 128 1 129 "));
    assert_eq!(show(&LARGE, "", 257), "");
}

#[test]
fn only_allowed_cpus_are_used() {
    assert_eq!(show(&machine(8, 4, 4, 4, "2-7,10"), "", 3), "2-3,10 4-5 6-7");
}

#[test]
fn a_machine_that_tells_nothing_has_a_core_for_each_cpu() {
    let seats = machine::cores(&Topology::at("/nonexistent"), &(0..4).collect());
    assert_eq!(show(&seats, "", 2), "0-1 2-3");
}

#[test]
fn a_quota_limits_the_slots() {
    let policy = Policy::default();
    let binder = Binder::new(&policy, LARGE.clone(), 4).unwrap();
    assert_eq!((binder.slots(), binder.is_crowded(4), binder.is_crowded(5)), (4, false, true));
    assert_eq!(Binder::new(&policy, LARGE.clone(), 256).unwrap().slots(), 128);
}

#[test]
fn policies_place_as_asked() {
    for (options, ranks, expected) in [
        ("--bind-to none", 2, ""),
        ("--bind-to core", 3, "0,8 1,9 2,10"),
        ("--bind-to hwthread", 3, "0 8 1"),
        ("--bind-to numa", 2, "0-3,8-11 4-7,12-15"),
        ("--map-by package", 3, "0-3,8-11 4-7,12-15 0-3,8-11"),
        ("--map-by socket --bind-to core", 4, "0,8 4,12 1,9 5,13"),
        ("--map-by socket --bind-to core --rank-by fill", 4, "0,8 1,9 4,12 5,13"),
        ("--map-by ppr:2:package:PE=2", 4, "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15"),
        ("--map-by slot:PE=3", 2, "0-2,8-10 3-5,11-13"),
        ("--map-by package:PE=3", 2, "0-2,8-10 4-6,12-14"),
        ("--map-by l3cache:PE=2,SPAN", 2, "0-1,8-9 4-5,12-13"),
        ("--map-by node:PE=2 --use-hwthread-cpus", 2, "0,8 1,9"),
        ("-bind-to core:2", 2, "0-1,8-9 2-3,10-11"),
        ("-bind-to user:3,0+5", 3, "3 0,5 3"),
        ("--cpu-set 2,5 --bind-to core", 2, "2,10 5,13"),
        ("--map-by pe-list=1,6 --bind-to none", 2, "1,6,9,14 1,6,9,14"),
        ("--bind-to core", 17, ""),
        ("--cpu-set 0 --bind-to core:overload-allowed", 3, "0,8 0,8 0,8"),
    ] {
        assert_eq!(show(&SMALL, options, ranks), expected, "{options}");
    }
}

#[test]
fn what_cannot_be_had_is_refused() {
    assert!(bind(&SMALL, "--map-by slot:PE=3", 3, &[]).unwrap_err().contains("need 9, and there are 8"));
    assert!(bind(&SMALL, "--cpu-set 8", 1, &[]).unwrap_err().contains("no core 8"));
    assert!(bind(&SMALL, "-bind-to user:16", 1, &[]).unwrap_err().contains("CPU 16"));
}

#[test]
fn on_a_full_machine_only_explicit_binding_remains() {
    let taken: Vec<_> = (1..8).collect();
    assert!(bind(&SMALL, "", 2, &taken).unwrap().cpus.is_empty());
    assert_eq!(bind(&SMALL, "--bind-to core", 2, &taken).unwrap().cpus.len(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn the_default_gives_every_cpu_to_exactly_one_rank(kept in prop::sample::subsequence(LARGE.clone(), 1..=128), pick in 0u32..256) {
        let ranks = 1 + pick % (2 * kept.len() as u32);
        let shares = bind(&kept, "", ranks, &[]).unwrap().cpus;
        let mut all: Vec<_> = shares.iter().flatten().copied().collect();
        all.sort();
        prop_assert_eq!(shares.iter().filter(|cpus| !cpus.is_empty()).count(), ranks as usize);
        prop_assert_eq!(all, Vec::from_iter(machine::cpus(&kept)));
    }

    #[test]
    fn jobs_that_fit_together_have_a_core_for_each_rank(
        jobs in prop::collection::vec((1u32..=32, "|--bind-to core|--map-by numa --bind-to core|--map-by l3cache"), 2..=4),
    ) {
        let mut taken = Vec::new();
        for (ranks, options) in jobs {
            let Bindings { cpus, claimed } = bind(&LARGE, &options, ranks, &taken).unwrap();
            prop_assert_eq!(claimed.len(), ranks as usize);
            for (cpus, own) in cpus.iter().zip(claimed) {
                prop_assert!(cpus.contains(&own) && !taken.contains(&own));
                taken.push(own);
            }
        }
    }
}
