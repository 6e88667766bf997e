//! A program for a whole job, as plain data.
//!
//! Every rank does its part of each step, in order, and a step waits only for what the same or an earlier step starts.
//! So no program can deadlock. Every value is valid, whatever is left out or changed: ranks count modulo the
//! communicator's size, and the model passes over what does not apply. Lengths count elements.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// Decides the data, and whatever differs from rank to rank.
    pub seed: u64,
    pub setup: Setup,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub ranks: usize,
    pub eager_limit: usize,
    pub unexpected_limit: usize,
    pub machine: Machine,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Machine {
    Simulated { nodes: Vec<u32>, has_desks: bool, least_frame: usize },
    Real { sleeps_at_once: bool, single_copy: bool, direct_windows: bool, rdma_windows: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// Unique, and above 0.
    pub id: usize,
    /// The step that made the communicator, or several disjoint ones. If there is none, it is the world.
    pub comm: usize,
    /// Each rank first computes for up to this long.
    pub dawdle: u32,
    /// Each rank waits for its requests up to this many steps later.
    pub lag: usize,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The ranks in the bit set `posters` post their receives before they send. The others send first.
    Messages {
        posters: u64,
        messages: Vec<Message>,
    },
    Cancel(Cancel),
    Partitioned(Partitioned),
    Collective(Collective),
    Construct(Constructor),
    Free,
    Window(Window),
    /// Each thread has a duplicate of the communicator for its world.
    Threads(Vec<Vec<Step>>),
}

/// Where the elements of a buffer lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Plain {
        skip: usize,
    },
    /// Many items of a resized type, whose length is cut to a divisor of the buffer's.
    Items {
        length: usize,
        gap: usize,
    },
    /// A structure of a vector and the elements that are left.
    Vector {
        length: usize,
        gap: usize,
        backwards: bool,
    },
    /// An indexed type with its blocks in a random order.
    Shuffled {
        blocks: usize,
    },
}

pub const PLAIN: Layout = Layout::Plain { skip: 0 };

/// Bytes from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
    pub len: usize,
    /// The sender's and the receiver's.
    pub layouts: [Layout; 2],
}

/// A send, and one more receive on its destination.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub transfer: Transfer,
    pub tag: usize,
    pub sending: Sending,
    pub is_synchronous: bool,
    pub reception: Reception,
    /// Which of the messages that are left the receive asks for.
    pub pick: usize,
    pub any_source: bool,
    pub any_tag: bool,
    /// How much longer the receive's buffer is than it need be.
    pub slack: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sending {
    Nonblocking,
    Blocking,
    Buffered,
    RequestFreed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reception {
    Nonblocking,
    Blocking,
    Probe,
    MatchedProbe,
}

/// One side cancels, in a race with the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Cancel {
    pub transfer: Transfer,
    pub is_synchronous: bool,
    pub by_sender: bool,
    /// Whether a sender that cancels has a receive to race with.
    pub is_posted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partitioned {
    pub transfer: Transfer,
    /// The sender's and the receiver's.
    pub partitions: [usize; 2],
    pub rounds: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Collective {
    pub kind: Kind,
    pub form: Form,
    pub rounds: usize,
    /// Of a block, or of the longest if they are uneven.
    pub len: usize,
    /// The bytes of an element.
    pub width: usize,
    pub root: usize,
    pub is_even: bool,
    pub in_place: bool,
    pub op: Op,
    /// The ranks' buffers take these in turn.
    pub layouts: Vec<Layout>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Neighbors,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Sum,
    Max,
    Xor,
    Replace,
    Keep,
    /// The program's own function, which commutes.
    OwnSum,
    /// The program's own function, which does not.
    Compose,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constructor {
    Dup,
    Split {
        colors: u32,
    },
    SplitByNode,
    Create,
    CreateGroup,
    FromGroup,
    /// Joins two random parts of an intracommunicator, and merges an intercommunicator.
    JoinOrMerge,
    Grid {
        rows: usize,
        periodic: [bool; 2],
    },
    Graph {
        edges: Vec<(usize, usize)>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub storage: Storage,
    /// The bytes of an element.
    pub width: usize,
    pub epochs: Vec<Epoch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Epoch {
    Accesses(Synchrony, Vec<Access>),
    /// All ranks draw three numbers from one counter at once.
    Contest {
        draw: Draw,
        target: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Synchrony {
    Fence,
    PostAndStart,
    SharedLocks,
    ExclusiveLocks,
    LockAll,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    FetchAndAdd,
    CompareAndSwap,
    GetAndPutUnderLock,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub verb: Verb,
    /// From the origin to the target, whichever way the data goes.
    pub transfer: Transfer,
    /// Which half of the target's memory.
    pub half: usize,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Put,
    Get,
    Accumulate(Op),
    GetAccumulate(Op),
}

/// When the origin takes its buffers back, in a passive epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Epoch,
    Request,
    LocalFlush,
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{:?}", self.setup)?;
        write_steps(out, &self.steps, "")
    }
}

fn write_steps(out: &mut fmt::Formatter, steps: &[Step], indent: &str) -> fmt::Result {
    for Step { id, comm, dawdle, lag, action } in steps {
        let comm = if steps.iter().any(|step| step.id == *comm) { format!("comm {comm}") } else { "world".into() };
        write!(out, "{indent}step {id} on {comm} (dawdle {dawdle}, lag {lag}): ")?;
        match action {
            Action::Messages { posters, messages } => {
                writeln!(out, "Messages, posters {posters:#b}")?;
                messages.iter().try_for_each(|message| writeln!(out, "{indent}    {message:?}"))?;
            }
            Action::Window(Window { storage, width, epochs }) => {
                writeln!(out, "Window by {storage:?}, width {width}")?;
                epochs.iter().try_for_each(|epoch| writeln!(out, "{indent}    {epoch:?}"))?;
            }
            Action::Threads(threads) => {
                writeln!(out, "Threads")?;
                for steps in threads {
                    writeln!(out, "{indent}    thread")?;
                    write_steps(out, steps, &format!("{indent}        "))?;
                }
            }
            Action::Cancel(cancel) => writeln!(out, "{cancel:?}")?,
            Action::Partitioned(partitioned) => writeln!(out, "{partitioned:?}")?,
            Action::Collective(collective) => writeln!(out, "{collective:?}")?,
            other => writeln!(out, "{other:?}")?,
        }
    }
    Ok(())
}
