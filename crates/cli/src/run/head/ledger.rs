//! What each rank has done, and whether that fails the job. Nothing here touches the system.

use volley_bootstrap::failure_status;
use volley_bootstrap::limits::MORE_MEMORY;

use crate::failure::{Failure, Result};
use crate::run::family::Exit;

#[derive(Clone, Default)]
struct Entry {
    host: String,
    pid: i32,
    has_memory_limit: bool,
    has_used_mpi: bool,
    active: bool,
    in_barrier: bool,
    exit: Option<Exit>,
}

pub struct Ledger {
    is_spawned: bool,
    ranks: Vec<Entry>,
    in_barrier: usize,
    /// The first rank that exited outside a barrier, which can therefore never finish.
    absent: Option<u32>,
}

const FINALIZE_CURE: &str = "every rank that calls MPI_Init must call MPI_Finalize before it exits, or else MPI_Abort.";

impl Ledger {
    pub fn new(size: usize, is_spawned: bool) -> Self {
        Self { is_spawned, ranks: vec![Entry::default(); size], in_barrier: 0, absent: None }
    }

    pub fn started(&mut self, rank: u32, host: &str, pid: i32, has_memory_limit: bool) {
        let entry = &mut self.ranks[rank as usize];
        (entry.host, entry.pid, entry.has_memory_limit) = (host.into(), pid, has_memory_limit);
    }

    pub fn set_active(&mut self, rank: u32, active: bool) {
        let entry = &mut self.ranks[rank as usize];
        (entry.active, entry.has_used_mpi) = (active, true);
    }

    /// Whether this completes the barrier.
    pub fn enter_barrier(&mut self, rank: u32) -> Result<bool> {
        self.in_barrier += usize::from(!std::mem::replace(&mut self.ranks[rank as usize].in_barrier, true));
        self.check_barrier()?;
        let complete = self.in_barrier == self.ranks.len();
        if complete {
            self.in_barrier = 0;
            self.ranks.iter_mut().for_each(|entry| entry.in_barrier = false);
        }
        Ok(complete)
    }

    pub fn exited(&mut self, rank: u32, exit: Exit) -> Result<()> {
        let entry = &mut self.ranks[rank as usize];
        entry.exit = Some(exit);
        self.absent.get_or_insert(rank);
        let detail = match exit {
            Exit::Signal(libc::SIGKILL) => {
                "\n  cause: somebody killed it, or the kernel did for want of memory (see dmesg).\
                 \n  cure:  for memory, raise the job's limit (the cgroup's memory.max, or Slurm's --mem)."
            }
            Exit::Signal(libc::SIGXFSZ) => "\n  cure:  raise the limit on the size of files (ulimit -f).",
            Exit::Signal(libc::SIGXCPU) => "\n  cure:  raise the limit on CPU time (ulimit -t).",
            // That is how a failed allocation, a stack that cannot grow and a library that cannot be mapped end.
            Exit::Signal(libc::SIGABRT | libc::SIGSEGV) | Exit::Status(127) if entry.has_memory_limit => {
                &format!("\n  cure:  if it ran out of memory, {MORE_MEMORY}.")
            }
            Exit::Signal(_) => "",
            Exit::Status(0) if entry.active => &format!(" without calling MPI_Finalize\n  cure:  {FINALIZE_CURE}"),
            Exit::Status(_) if entry.active => " without calling MPI_Finalize",
            Exit::Status(_) if self.is_spawned && !entry.has_used_mpi => {
                " without calling MPI_Init, where its parent waits for it"
            }
            // After MPI_Finalize nobody waits for it, so the others may finish their work.
            Exit::Status(status) if status == 0 || entry.has_used_mpi => return self.check_barrier(),
            Exit::Status(_) => "",
        };
        Err(self.blame(rank, exit.status(), &format!("{exit}{detail}")))
    }

    /// Fails if the rank's MPI program, which a script started and whose status is unknown, left while active.
    pub fn check_program_left(&self, rank: u32) -> Result<()> {
        if !self.ranks[rank as usize].active {
            return Ok(());
        }
        Err(self.blame(rank, 1, "ran an MPI program that crashed or exited without calling MPI_Finalize"))
    }

    /// The result of a job whose ranks have all exited without ending it: that of the lowest rank that failed.
    pub fn verdict(&self) -> Result<()> {
        let failed = (0..)
            .zip(&self.ranks)
            .find_map(|(rank, entry)| Some((rank, entry.exit.filter(|exit| exit.status() != 0)?)));
        failed.map_or(Ok(()), |(rank, exit)| Err(self.blame(rank, exit.status(), &exit.to_string())))
    }

    pub fn exited_ranks(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.ranks).filter_map(|(rank, entry)| entry.exit.map(|_| rank))
    }

    /// The rank's host and process.
    pub fn whereabouts(&self, rank: u32) -> String {
        match &self.ranks[rank as usize] {
            Entry { pid: 0, .. } => "not started".into(),
            Entry { host, pid, .. } => format!("{host}, pid {pid}"),
        }
    }

    fn check_barrier(&self) -> Result<()> {
        let Some(rank) = self.absent.filter(|_| self.in_barrier > 0) else { return Ok(()) };
        let exit = self.ranks[rank as usize].exit.expect("an absent rank has exited");
        let cure = "either all of a job's ranks start MPI or none does.";
        let what = format!("{exit} without calling MPI_Init, where other ranks wait for it\n  cure:  {cure}");
        Err(self.blame(rank, exit.status(), &what))
    }

    fn blame(&self, rank: u32, status: u8, what: &str) -> Failure {
        let (size, whereabouts) = (self.ranks.len(), self.whereabouts(rank));
        let kind = if self.is_spawned { "spawned rank" } else { "rank" };
        Failure::with_status(failure_status(status.into()), format!("{kind} {rank} of {size} ({whereabouts}) {what}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_that_never_comes_fails_the_barrier_in_either_order() {
        let mut ledger = Ledger::new(2, false);
        assert_eq!(ledger.enter_barrier(0), Ok(false));
        let late = ledger.exited(1, Exit::Status(0)).unwrap_err();

        let mut ledger = Ledger::new(2, false);
        assert_eq!(ledger.exited(1, Exit::Status(0)), Ok(()));
        assert_eq!(ledger.enter_barrier(0).as_ref(), Err(&late));
        assert!(late.status == 1 && late.message.contains("rank 1 of 2") && late.message.contains("MPI_Init"));
    }

    #[test]
    fn after_finalize_the_lowest_failing_rank_decides() {
        let mut ledger = Ledger::new(3, false);
        for (rank, status) in [(2, 3), (1, 4), (0, 0)] {
            ledger.set_active(rank, true);
            ledger.set_active(rank, false);
            assert_eq!(ledger.exited(rank, Exit::Status(status)), Ok(()));
        }
        assert_eq!(ledger.verdict().unwrap_err().status, 4);
    }
}
