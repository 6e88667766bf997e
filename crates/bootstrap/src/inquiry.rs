//! What the launcher asks a rank in order to explain a hang, and what the rank answers.

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Process;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    /// The [`Account`] repeats it.
    pub round: u32,
    /// Whether sleeping threads are woken to say what they wait for.
    pub is_detailed: bool,
    /// What was sent to these ranks is not in flight.
    pub exited: Ranks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// `None` unless a thread sleeps in MPI, and none has been woken.
    pub rest: Option<Rest>,
    /// Empty unless the inquiry was detailed.
    pub details: Details,
}

/// The state of a rank that sleeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    /// Differs from that of an earlier account if anything has happened in between.
    pub mark: [u64; 2],
    /// What the rank has sent beyond shared memory less what it has received from there, wrapping round.
    pub balance: u64,
    /// Something other than the job's ranks that may end the wait.
    pub outside_work: Option<String>,
    /// Why the rank might go on all the same.
    pub doubt: Option<Doubt>,
    /// Whether it has threads that are not blocked in MPI, whatever it has promised about them.
    pub has_other_threads: bool,
    /// Whether it uses a session or `MPI_THREAD_MULTIPLE`.
    pub has_many_callers: bool,
    pub cpu_time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Doubt {
    OtherThreads,
    Debugger,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// One for each thread that sleeps.
    pub waits: Vec<Wait>,
    /// For some of the rank's communicators.
    pub collectives: Vec<(ScopeId, Started)>,
    /// The window, and the ranks whose locks are held or wanted.
    pub locks: Vec<(ScopeId, Ranks)>,
}

/// How many collectives a rank has started on a communicator: blocking ones, and nonblocking ones.
pub type Started = [u32; 2];
/// The same on all ranks.
pub type ScopeId = u128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// From the innermost frame. The rank's host turns it into `call` and `place`.
    pub stack: Stack,
    pub call: Option<String>,
    pub place: Option<String>,
    /// Any of these would let the thread go on.
    pub needs: Vec<Need>,
    pub needs_left_out: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack {
    pub files: Vec<OsString>,
    /// An index into `files`, and an address as that file has it.
    pub frames: Vec<(usize, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub want: Want,
    pub scope: Option<Scope>,
    /// In the world, and in the scope. `None` if any member will do, or none in particular is awaited.
    pub peer: Option<(u32, u32)>,
    /// Negative for any.
    pub tag: Option<i32>,
    pub near_miss: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Want {
    Message,
    /// Of a message that this rank sends.
    Receive,
    /// With what this rank has started.
    Collective(Started),
    Lock,
    /// Words that the peer completes, as in "an answer from".
    Deed(String),
    /// Words that complete "waits for".
    Other(String),
}

/// A communicator, window or file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub id: ScopeId,
    pub label: String,
    /// Those that the need may be met by, as far as they are of this job.
    pub members: Ranks,
}

/// A set of ranks, which takes little room if they are evenly spaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ranks(Vec<Run>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Run {
    first: u32,
    step: u32,
    count: u32,
}

impl Run {
    fn ranks(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }

    fn last(self) -> u32 {
        self.first + (self.count - 1) * self.step
    }
}

impl Ranks {
    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|run| run.ranks())
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|run| run.count as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, rank: u32) -> bool {
        let run = self.0.get(self.0.partition_point(|run| run.last() < rank));
        run.is_some_and(|run| rank.checked_sub(run.first).is_some_and(|distance| distance.is_multiple_of(run.step)))
    }

    /// The sum of `amounts`, which are by rank, over the ranks that are not in the set.
    pub fn sum_outside(&self, amounts: &[u64]) -> u64 {
        (0..).zip(amounts).filter(|&(rank, _)| !self.contains(rank)).fold(0, |sum, (_, &it)| sum.wrapping_add(it))
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks: Vec<_> = ranks.into_iter().collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (mut runs, mut rest) = (Vec::new(), &ranks[..]);
        while let [first, ..] = *rest {
            let step = rest.get(1).map_or(1, |second| second - first);
            let even = 1 + rest.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
            // A few ranks with gaps read better one by one.
            let count = if step == 1 || even > 4 { even } else { 1 };
            runs.push(Run { first, step, count: count as u32 });
            rest = &rest[count..];
        }
        Ranks(runs)
    }
}

/// As "rank 3" or "ranks 0-2, 7". A long list is cut short.
impl fmt::Display for Ranks {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_RUNS: usize = 6;
        let run = |run @ &Run { first, step, count }: &Run| match (count, step) {
            (1, _) => first.to_string(),
            (_, 1) => format!("{first}-{}", run.last()),
            _ => format!("{first}, {}, ..., {}", first + step, run.last()),
        };
        let (shown, rest) = self.0.split_at(self.0.len().min(MOST_RUNS));
        let noun = if self.len() == 1 { "rank" } else { "ranks" };
        write!(out, "{noun} {}", shown.iter().map(run).collect::<Vec<_>>().join(", "))?;
        if rest.is_empty() { Ok(()) } else { write!(out, " and {} more", Ranks(rest.into()).len()) }
    }
}

/// The abstract name of the datagram socket on which a rank's service thread sleeps.
pub fn service_name(process: Process) -> String {
    format!("volley-{:08x}-rank-{}", process.job.0, process.rank)
}

/// Has a rank's service thread look for an inquiry. If this fails, the rank only counts as one that did not answer.
pub fn knock(process: Process) {
    let send = || -> io::Result<usize> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(&[], &SocketAddr::from_abstract_name(service_name(process))?)
    };
    let _ = send();
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::Ranks;

    proptest! {
        #[test]
        fn a_set_of_ranks_holds_what_it_was_given(runs in prop::collection::vec((0..90u32, 1..4u32, 0..9u32), 0..5)) {
            let given = || runs.iter().flat_map(|&(first, step, count)| (0..count).map(move |at| first + at * step));
            let (ranks, model) = (given().collect::<Ranks>(), given().collect::<BTreeSet<_>>());
            prop_assert!(ranks.iter().eq(model.iter().copied()) && ranks.len() == model.len());
            prop_assert!((0..130).all(|rank| ranks.contains(rank) == model.contains(&rank)));
        }
    }

    #[test]
    fn sets_of_ranks_are_short_to_read() {
        let text = |ranks: &mut dyn Iterator<Item = u32>| ranks.collect::<Ranks>().to_string();
        assert_eq!(text(&mut (3..4)), "rank 3");
        assert_eq!(text(&mut (0..4096).filter(|&rank| rank != 1)), "ranks 0, 2-4095");
        assert_eq!(text(&mut (1..4096).step_by(2)), "ranks 1, 3, ..., 4095");
        assert_eq!(text(&mut (2..64).map(|root| root * root)), "ranks 4, 9, 16, 25, 36, 49 and 56 more");
    }
}
