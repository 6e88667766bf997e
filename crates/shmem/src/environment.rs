//! The `SHMEM_*` variables. Each may still be spelt `SMA_*`.

use volley_engine::Result;

use crate::call::bad;
use crate::pe::Pe;

/// Only pages that are touched take memory, unless a network card pins them all. So within these bounds, a node's heaps
/// take a quarter of its memory between them.
const DEFAULT_SIZES: (u64, u64) = (256 << 20, 1 << 30);
const HELP: &str = "\
SHMEM_VERSION         Any value prints the library's version at the start.
SHMEM_INFO            Any value prints this text at the start.
SHMEM_DEBUG           Any value has each PE print where its heap is, and how many PEs' heaps it maps.
SHMEM_SYMMETRIC_SIZE  The bytes in each PE's symmetric heap, such as 4096, 512M or 1.5G.";

fn variable(name: &str) -> Option<(String, String)> {
    ["SHMEM_", "SMA_"].into_iter().map(|prefix| format!("{prefix}{name}")).find_map(|name| {
        let value = std::env::var_os(&name)?.to_string_lossy().into_owned();
        Some((name, value))
    })
}

/// A decimal number, and a factor. The specification has whatever follows the factor ignored.
fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim();
    let (number, suffix) = text.split_at(text.find(|letter| !matches!(letter, '0'..='9' | '.')).unwrap_or(text.len()));
    let power = match suffix.trim_start().chars().next() {
        None => 0,
        Some(factor) => "bkmgt".find(factor.to_ascii_lowercase())?,
    };
    Some((number.parse::<f64>().ok()? * 1024f64.powi(power as i32)).ceil() as usize)
}

pub fn symmetric_size(pes_on_node: usize) -> Result<usize> {
    // The second name is Open MPI's.
    let given = ["SYMMETRIC_SIZE", "SYMMETRIC_HEAP_SIZE"].into_iter().find_map(variable);
    let Some((name, value)) = given.filter(|(_, value)| !value.is_empty()) else {
        let machine = rustix::system::sysinfo();
        let share = machine.totalram * u64::from(machine.mem_unit) / 4 / pes_on_node as u64;
        return Ok(share.clamp(DEFAULT_SIZES.0, DEFAULT_SIZES.1) as usize);
    };
    parse_size(&value)
        .ok_or_else(|| bad!("{name} cannot be '{value}'", "give a number of bytes, such as 4096, 512M or 1.5G"))
}

/// Prints what the variables ask for.
pub fn introduce(me: &Pe) {
    let (number, size, wants_help) = (me.number, me.heap.size, variable("INFO").is_some());
    if number == 0 && (wants_help || variable("VERSION").is_some()) {
        eprintln!("Volley {}, OpenSHMEM 1.5", env!("CARGO_PKG_VERSION"));
    }
    if number == 0 && wants_help {
        eprintln!("{HELP} It is {size}.");
    }
    if variable("DEBUG").is_some() {
        let (start, all, mapped) = (me.heap.start, me.peers.len(), me.peers.iter().flat_map(|peer| peer.heap).count());
        eprintln!("volley: PE {number} has {size} bytes of heap at {start:#x}, and maps {mapped} of {all} heaps");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_read_as_the_specification_says() {
        let sizes = [("20m", 20 << 20), ("3.1M", 3_250_586), (".5m", 1 << 19), ("20kk", 20 << 10), (" 2 GB", 2 << 30)];
        sizes.into_iter().for_each(|(text, size)| assert_eq!(super::parse_size(text), Some(size), "{text}"));
        ["m", "-1", "1x", "1.2.3", "1e9"]
            .into_iter()
            .for_each(|text| assert_eq!(super::parse_size(text), None, "{text}"));
    }
}
