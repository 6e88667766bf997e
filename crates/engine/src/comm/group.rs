//! Ordered sets of processes.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Error, ErrorClass, JobId, Process, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Entry {
    process: Process,
    /// Down the table, these are the ranks in the order of their processes.
    sorted: u32,
}

/// Equal groups have equal forms: a table is used only where no range will do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Members {
    /// Evenly spaced ranks of one job, which take no memory.
    Range {
        job: JobId,
        first: u32,
        stride: i32,
    },
    Table(Arc<[Entry]>),
}

/// An ordered set of processes. A clone takes constant memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    size: u32,
    members: Members,
}

/// How alike two groups are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    SameOrder,
    SameMembers,
    Different,
}

impl Group {
    pub const EMPTY: Group = Group { size: 0, members: Members::Range { job: JobId(0), first: 0, stride: 1 } };

    /// `size` consecutive ranks of one job.
    pub fn consecutive(first: Process, size: u32) -> Self {
        if size == 0 { Group::EMPTY } else { Group::spaced(first, 1, size) }
    }

    fn spaced(first: Process, stride: i32, size: u32) -> Self {
        Group { size, members: Members::Range { job: first.job, first: first.rank, stride } }
    }

    /// Distinct processes in the given order.
    pub fn of(processes: &[Process]) -> Self {
        let step = |from: Process, to: Process| (from.job == to.job).then(|| to.rank.wrapping_sub(from.rank) as i32);
        let size = processes.len() as u32;
        let (first, stride) = match *processes {
            [] => return Group::EMPTY,
            [only] => (only, Some(1)),
            [first, second, ..] => (first, step(first, second)),
        };
        match stride {
            Some(stride) if processes.windows(2).all(|pair| step(pair[0], pair[1]) == Some(stride)) => {
                Group::spaced(first, stride, size)
            }
            _ => {
                let mut ranks: Vec<u32> = (0..size).collect();
                ranks.sort_unstable_by_key(|&rank| processes[rank as usize]);
                let entries = processes.iter().zip(ranks).map(|(&process, sorted)| Entry { process, sorted });
                Group { size, members: Members::Table(entries.collect()) }
            }
        }
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// The member of a rank below the size.
    #[inline(always)]
    pub fn process(&self, rank: u32) -> Process {
        assert!(rank < self.size);
        match self.members {
            Members::Range { job, first, stride } => {
                Process { job, rank: first.wrapping_add(rank.wrapping_mul(stride as u32)) }
            }
            Members::Table(ref table) => table[rank as usize].process,
        }
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = Process> {
        (0..self.size).map(|rank| self.process(rank))
    }

    /// The rank of a process, if it is a member. This takes logarithmic time at most.
    pub fn rank_of(&self, process: Process) -> Option<u32> {
        match self.members {
            Members::Range { job, first, stride } => {
                let distance = process.rank.wrapping_sub(first) as i32;
                let rank = (distance / stride) as u32;
                (job == process.job && distance % stride == 0 && rank < self.size).then_some(rank)
            }
            Members::Table(ref table) => {
                let found = table.binary_search_by_key(&process, |entry| table[entry.sorted as usize].process);
                Some(table[found.ok()?].sorted)
            }
        }
    }

    pub fn contains(&self, process: Process) -> bool {
        self.rank_of(process).is_some()
    }

    /// The first member that `other` lacks, by its rank here.
    pub fn first_outside(&self, other: &Group) -> Option<u32> {
        if self == other { None } else { (0..self.size).find(|&rank| !other.contains(self.process(rank))) }
    }

    pub fn likeness(&self, other: &Group) -> Likeness {
        if self == other {
            Likeness::SameOrder
        } else if self.size == other.size && self.first_outside(other).is_none() {
            Likeness::SameMembers
        } else {
            Likeness::Different
        }
    }

    pub fn union(&self, other: &Group) -> Group {
        self.processes().chain(other.processes().filter(|&process| !self.contains(process))).collect()
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.processes().filter(|&process| other.contains(process)).collect()
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.processes().filter(|&process| !other.contains(process)).collect()
    }

    /// The members of ranks that are known to be distinct and in range.
    pub(super) fn select(&self, ranks: impl IntoIterator<Item = u32>) -> Group {
        ranks.into_iter().map(|rank| self.process(rank)).collect()
    }

    /// Checks a rank that the program gave.
    pub fn check_rank(&self, rank: i64) -> Result<u32> {
        u32::try_from(rank).ok().filter(|&rank| rank < self.size).ok_or_else(|| {
            let error = Error::new(ErrorClass::Rank, format!("there is no rank {rank} in a group of {}", self.size));
            match self.size {
                0 => error,
                size => error.with_cure(format!("pass ranks from 0 to {}", size - 1)),
            }
        })
    }

    /// The members of the given ranks, in that order. It stops at the first that is out of range or repeated.
    pub fn including(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Group> {
        let mut seen = hashbrown::HashSet::new();
        let member = |rank| match self.check_rank(rank)? {
            rank if seen.insert(rank) => Ok(self.process(rank)),
            rank => Err(Error::new(ErrorClass::Rank, format!("rank {rank} is named twice"))
                .with_cure("name each rank once at most")),
        };
        ranks.into_iter().map(member).collect()
    }
}

/// The processes must be distinct.
impl FromIterator<Process> for Group {
    fn from_iter<I: IntoIterator<Item = Process>>(processes: I) -> Self {
        Group::of(&processes.into_iter().collect::<SmallVec<[Process; 16]>>())
    }
}
