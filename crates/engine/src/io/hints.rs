//! The hints that tune collective buffering. Those of a file's first rank count for all.

use std::collections::HashMap;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Direction;
use crate::Comm;

/// Places within an aggregator's buffer travel as 32 bits.
const LARGEST_BUFFER: u64 = 1 << 30;

/// Whether collective accesses go through aggregators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buffering {
    Automatic,
    Enable,
    Disable,
}

const BUFFERINGS: [(Buffering, &str); 3] =
    [(Buffering::Automatic, "automatic"), (Buffering::Enable, "enable"), (Buffering::Disable, "disable")];
const BUFFERING_KEYS: [&str; 2] = ["romio_cb_read", "romio_cb_write"];

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Hints {
    pub aggregators: u64,
    pub buffer_size: u64,
    pub striping_unit: u64,
    /// For reads and for writes, an index into `BUFFERINGS`.
    buffering: [u32; 2],
}

impl Hints {
    pub fn defaults(comm: &Comm, is_local: bool, block_size: usize) -> Hints {
        // In the page cache the work is copying, which wants cores and a buffer that stays in their caches.
        // A server wants few clients and large requests.
        let (per_node, buffer_size) = if is_local { (8, 512 << 10) } else { (2, 16 << 20) };
        let aggregators = turns(comm).filter(|&(turn, _)| turn < per_node).count() as u64;
        Hints { aggregators, buffer_size, striping_unit: block_size as u64, buffering: [0; 2] }
    }

    /// Takes the hints that it knows. As the standard allows, one whose value makes no sense changes nothing.
    pub fn update(&mut self, info: &[(String, String)], ranks: u32) {
        let number = |key| value(info, key).and_then(|value| value.parse().ok()).filter(|&number: &u64| number > 0);
        self.aggregators = number("cb_nodes").unwrap_or(self.aggregators).min(ranks.into());
        self.buffer_size = number("cb_buffer_size").unwrap_or(self.buffer_size).min(LARGEST_BUFFER);
        self.striping_unit = number("striping_unit").or(number("cb_block_size")).unwrap_or(self.striping_unit);
        match value(info, "collective_buffering") {
            Some("true") => self.buffering = [Buffering::Automatic as u32; 2],
            Some("false") => self.buffering = [Buffering::Disable as u32; 2],
            _ => {}
        }
        for (buffering, key) in self.buffering.iter_mut().zip(BUFFERING_KEYS) {
            let chosen = BUFFERINGS.iter().position(|&(_, name)| value(info, key) == Some(name));
            *buffering = chosen.map_or(*buffering, |index| index as u32);
        }
    }

    pub fn buffering(&self, direction: Direction) -> Buffering {
        BUFFERINGS[self.buffering[direction as usize] as usize].0
    }

    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let mut entries = vec![
            ("collective_buffering", (self.buffering != [Buffering::Disable as u32; 2]).to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            ("cb_buffer_size", self.buffer_size.to_string()),
            ("striping_unit", self.striping_unit.to_string()),
        ];
        let names = self.buffering.map(|index| BUFFERINGS[index as usize].1.to_owned());
        entries.extend(BUFFERING_KEYS.into_iter().zip(names));
        entries
    }
}

fn value<'a>(info: &'a [(String, String)], key: &str) -> Option<&'a str> {
    info.iter().find(|(known, _)| known == key).map(|(_, value)| value.trim())
}

/// The permissions of a new file, before the umask.
pub(super) fn permissions(info: &[(String, String)]) -> u32 {
    let given = value(info, "file_perm").and_then(|value| u32::from_str_radix(value, 8).ok());
    given.filter(|&bits| bits <= 0o7777).unwrap_or(0o666)
}

/// Each rank, after the number of lower ranks on its node.
fn turns(comm: &Comm) -> impl Iterator<Item = (u32, u32)> {
    let mut seen = HashMap::new();
    comm.group().processes().zip(0..).map(move |(process, rank)| {
        (*seen.entry(comm.engine().node_of(process)).and_modify(|turn| *turn += 1).or_insert(0), rank)
    })
}

/// The ranks that aggregate: no node has a second before every node has one, and so on.
pub(super) fn choose_aggregators(comm: &Comm, count: u64) -> Vec<u32> {
    let mut turns: Vec<_> = turns(comm).collect();
    turns.sort_unstable();
    turns.into_iter().take(count as usize).map(|(_, rank)| rank).collect()
}
