//! Command lines and their files, damaged, on the whole way to each rank's host and CPUs. No rank starts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use volley_bootstrap::topology::Topology;

use super::binding::Binder;
use super::*;
use crate::failure::Failure;

/// Options, and what their `FILE` holds.
const SAMPLES: [(&str, &str); 7] = [
    ("--hostfile FILE -n 5 --map-by node x", "a slots=2 max_slots=4\nme@b:3 # two\r\n[::1]:2\nc port=22 user=me\n"),
    ("-f FILE -ppn 2 --nolocal --map-by seq x : -H b,a:2 -n 1 y", "a:2\nb\nlocalhost\na\n"),
    ("-H a:2,b --rankfile FILE x", "rank 0=a slot=0-3\nrank 1=+n1 slot=0:1,2\nrank 2=c slot=0:*\n"),
    ("--app FILE", "-n 2 -x A=1 x 'a b'\n-np 1 -H a -env B 2 -wdir . y # note\n"),
    (
        "--tune FILE --mca eager_limit 4K -n 2 x",
        "map_by = ppr:2:package:pe=2\n--mca bind_to core:2\nenv_list = A=1;B\n",
    ),
    ("-n 4 --map-by core:pe=2,span --bind-to core:overload-allowed --cpu-set 0-7,9 --stdin 3 x", ""),
    ("-N 2 --bind-to user:0+1,2-3 --rank-by node --timeout 1.5 --output tag -usize 9 x", ""),
];

const SCRAPS: &str = "||| |\n|\0|é|\u{feff}|-|--|:|,|=|#|'|+n|[|0|1|9|-1|4294967295|99999999999999999999";

/// Each replaces so many bytes at a place.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let scraps = select(SCRAPS.split('|').map(Vec::from).collect::<Vec<_>>());
    let scrap = prop_oneof![4 => scraps, 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec((any::<Index>(), 0usize..3, scrap), 0..3)
}

fn damaged(text: &str, edits: &[Edit]) -> Vec<u8> {
    let mut bytes = Vec::from(text);
    for (place, len, scrap) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + len), scrap.iter().copied());
    }
    bytes
}

/// Gives the number of ranks. Each host has 16 cores.
fn plan(line: &[u8], contents: &[u8]) -> Result<usize> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let word = |word: &[u8]| if word == b"FILE" { file.path().into() } else { OsString::from_vec(word.into()) };
    let words: Vec<_> = line.split(|&byte| byte == b' ').map(word).collect();
    let Plan { hosts, job, .. } = Plan::new(Options::parse(&words)?)?;
    let rooms = job.rooms(&hosts);
    let job = job.map(&hosts, rooms)?;
    let seats = machine::cores(&Topology::at(file.path()), &(0..16).collect());
    let binder = Binder::new(&job.policy, seats, 16).map_err(Failure::new)?;
    job.cores.iter().try_for_each(|slot| rankfile::cpus(slot, binder.seats()).map(drop)).map_err(Failure::new)?;
    binder.bind(job.places.len().min(64) as u32, |_| true).map_err(Failure::new)?;
    Ok(job.places.len())
}

#[test]
fn the_samples_are_sound() {
    let sizes = SAMPLES.map(|(line, contents)| plan(line.as_bytes(), contents.as_bytes()).unwrap());
    assert_eq!(sizes, [5, 2, 3, 3, 2, 4, 2]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_gives_a_job_or_one_message((line, contents) in select(&SAMPLES[..]), is_in_file: bool, edits in edits()) {
        let (of_line, of_file) = edits.split_at(if is_in_file && !contents.is_empty() { 0 } else { edits.len() });
        match plan(&damaged(line, of_line), &damaged(contents, of_file)) {
            Ok(ranks) => prop_assert!((1..=MAX_RANKS as usize).contains(&ranks)),
            Err(failure) => prop_assert!(failure.status != 0 && failure.message.matches("volley: ").count() == 1),
        }
    }
}
