//! The machine's CPUs, and the cores, caches, NUMA nodes and packages that they share, as `/sys` lists them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

/// CPUs (hardware threads), by the kernel's numbers.
pub type CpuSet = BTreeSet<u32>;

/// The most CPUs that Linux can be built for.
const MAX_CPUS: usize = 8192;
const WORD_BITS: usize = libc::c_ulong::BITS as usize;

/// Reads the kernel's list format, such as `0-3,8`.
pub fn parse_cpu_list(text: &str) -> Option<CpuSet> {
    let mut cpus = CpuSet::new();
    for range in text.trim().split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last as usize >= MAX_CPUS {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus)
}

/// Writes the kernel's list format.
pub fn format_cpu_list(cpus: &CpuSet) -> String {
    let cpus: Vec<u32> = cpus.iter().copied().collect();
    let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

/// A set of CPUs in the form that the scheduler takes.
pub struct Affinity([libc::c_ulong; MAX_CPUS / WORD_BITS]);

impl Affinity {
    pub fn new(cpus: &CpuSet) -> Self {
        let mut words = [0; MAX_CPUS / WORD_BITS];
        cpus.iter().for_each(|&cpu| words[cpu as usize / WORD_BITS] |= 1 << (cpu as usize % WORD_BITS));
        Self(words)
    }

    /// Confines the calling thread. It is one system call, and so is safe between `fork` and `exec`.
    pub fn apply(&self) -> io::Result<()> {
        // SAFETY: the kernel reads only as many bytes as the mask has.
        let status = unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), self.0.as_ptr().cast()) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// The CPUs that the calling thread may run on.
pub fn allowed_cpus() -> io::Result<CpuSet> {
    let Affinity(mut words) = Affinity::new(&CpuSet::new());
    // SAFETY: the kernel writes only as many bytes as the mask has.
    if unsafe { libc::sched_getaffinity(0, size_of_val(&words), words.as_mut_ptr().cast()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((0..MAX_CPUS).filter(|cpu| words[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1 == 1).map(|cpu| cpu as u32).collect())
}

/// How many CPUs this process can keep busy, given its affinity mask and its cgroup's quota.
pub fn usable_cpus() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

/// How many CPUs the machine has, whatever this process may use.
pub fn online_cpus() -> u32 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as u32
}

/// A kind of thing that CPUs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Level {
    HwThread,
    Core,
    L1Cache,
    L2Cache,
    L3Cache,
    Numa,
    Package,
}

/// Reads the layout when asked, and no more files than the question needs.
pub struct Topology {
    root: PathBuf,
}

impl Topology {
    pub fn of_this_machine() -> Self {
        Self::at("/sys/devices/system")
    }

    /// The layout in a folder that has the shape of `/sys/devices/system`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// All CPUs that share `level` with `cpu`, or `None` if the machine does not say.
    pub fn domain(&self, level: Level, cpu: u32) -> Option<CpuSet> {
        let list = |path: String| parse_cpu_list(&self.read(path)?);
        let cache = |level: u32| {
            let file = |index: u32, name: &str| format!("cpu/cpu{cpu}/cache/index{index}/{name}");
            let has_level =
                |&index: &u32| self.read(file(index, "level")).is_some_and(|text| text.trim().parse() == Ok(level));
            // Caches are listed by rising level, and nearly always only the first level has two.
            let index = [level].into_iter().chain(0..2 * level).find(has_level)?;
            list(file(index, "shared_cpu_list"))
        };
        let domain = match level {
            Level::HwThread => Some(CpuSet::from([cpu])),
            Level::Core => list(format!("cpu/cpu{cpu}/topology/thread_siblings_list")),
            Level::L1Cache => cache(1),
            Level::L2Cache => cache(2),
            Level::L3Cache => cache(3),
            Level::Numa => list(format!("node/node{}/cpulist", self.numa_node(cpu)?)),
            Level::Package => list(format!("cpu/cpu{cpu}/topology/core_siblings_list")),
        };
        domain.filter(|domain| domain.contains(&cpu))
    }

    /// The kernel's number for the NUMA node of `cpu`.
    pub fn numa_node(&self, cpu: u32) -> Option<u32> {
        let mut entries = fs::read_dir(self.root.join(format!("cpu/cpu{cpu}"))).ok()?;
        entries.find_map(|entry| entry.ok()?.file_name().to_str()?.strip_prefix("node")?.parse().ok())
    }

    /// Splits `cpus` into the groups that share `level`, ordered by their lowest CPU. Where the machine does not say,
    /// each CPU has its own core and inner caches, and all share the rest.
    pub fn groups(&self, level: Level, cpus: &CpuSet) -> Vec<CpuSet> {
        let mut groups = Vec::new();
        let mut rest = cpus.clone();
        while let Some(&cpu) = rest.first() {
            let domain = self.domain(level, cpu).unwrap_or_else(|| match level {
                Level::L3Cache | Level::Numa | Level::Package => rest.clone(),
                _ => CpuSet::from([cpu]),
            });
            groups.push(domain.into_iter().filter(|cpu| rest.remove(cpu)).collect());
        }
        groups
    }

    fn read(&self, path: String) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }
}
