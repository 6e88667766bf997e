//! Ordered sets of processes.

use std::sync::Arc;

use crate::{JobId, Process};

#[derive(Clone, Debug)]
enum Members {
    /// Evenly spaced ranks of one job, which take no memory.
    Range {
        job: JobId,
        first: u32,
        stride: i32,
    },
    Table(Arc<[Process]>),
}

/// An ordered set of processes. A clone takes constant memory.
#[derive(Clone, Debug)]
pub struct Group {
    size: u32,
    members: Members,
}

impl Group {
    /// `size` consecutive ranks of one job.
    pub fn consecutive(first: Process, size: u32) -> Self {
        Group { size, members: Members::Range { job: first.job, first: first.rank, stride: 1 } }
    }

    /// Distinct processes in the given order.
    pub fn of(processes: &[Process]) -> Self {
        Group { size: processes.len() as u32, members: Members::Table(processes.into()) }
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The member of a rank below the size.
    #[inline(always)]
    pub fn process(&self, rank: u32) -> Process {
        assert!(rank < self.size);
        match self.members {
            Members::Range { job, first, stride } => {
                Process { job, rank: first.wrapping_add(rank.wrapping_mul(stride as u32)) }
            }
            Members::Table(ref table) => table[rank as usize],
        }
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = Process> {
        (0..self.size).map(|rank| self.process(rank))
    }
}
