//! Turns the clues of a wait into the program's terms.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use volley_bootstrap::inquiry::{Details, Need, Ranks, Scope, ScopeId, Wait, Want};

use super::Clue;
use crate::comm::Traffic;
use crate::p2p::{Outstanding, Unmatched};
use crate::rma::{Epochs, POSTED};
use crate::{ANY_SOURCE, ANY_TAG, BiasedLock, Comm, Context, Engine, Group, Process};

const MOST_NEEDS: usize = 8;
const MOST_COMMS: usize = 64;

/// What a communicator of the engine's own stands for.
pub(crate) enum Role {
    /// With its name, which may be empty.
    Window(Weak<BiasedLock<Epochs>>, Box<BiasedLock<String>>),
    File(PathBuf),
}

fn plain(want: Want) -> Need {
    Need { want, scope: None, peer: None, tag: None, near_miss: None }
}

fn other(words: impl Into<String>) -> Need {
    plain(Want::Other(words.into()))
}

impl Comm {
    fn id(&self) -> ScopeId {
        zerocopy::transmute!(self.context())
    }

    fn label(&self) -> String {
        let kind = if self.is_inter() { "intercommunicator" } else { "communicator" };
        match (self.role.get(), self.given_name()) {
            (Some(Role::File(path)), _) => format!("the file '{}'", path.display()),
            (Some(Role::Window(_, name)), _) => match name.lock().as_str() {
                "" => format!("an unnamed window of size {}", self.size()),
                name => format!("the window '{name}'"),
            },
            (None, Some(name)) if name.starts_with("MPI_COMM_") => name,
            (None, Some(name)) => format!("the {kind} '{name}'"),
            (None, None) if self.context() == Context::of_world(self.engine().process().job) => "the world".into(),
            (None, None) => format!("an unnamed {kind} of size {}", self.size()),
        }
    }

    fn world_ranks(&self, processes: impl Iterator<Item = Process>) -> Ranks {
        self.engine().directory.world_ranks(processes).collect()
    }

    /// A need that `member` of `group` can meet.
    fn need(&self, want: Want, group: &Group, member: Option<u32>) -> Need {
        let process = member.filter(|&member| member < group.size()).map(|member| group.process(member));
        if process.is_some_and(|process| !self.engine().directory.is_own(process)) {
            return other(format!("a process of another job on {}", self.label()));
        }
        let members = match want {
            Want::Collective(_) => self.world_ranks(self.group().processes().chain(self.peers().processes())),
            _ if member.is_none() => self.world_ranks(group.processes()),
            _ => Ranks::default(),
        };
        let scope = Some(Scope { id: self.id(), label: self.label(), members });
        Need { scope, peer: process.map(|process| process.rank).zip(member), ..plain(want) }
    }

    fn collective_need(&self, group: &Group, member: Option<u32>) -> Need {
        self.need(Want::Collective(self.collectives.started()), group, member)
    }

    /// The need for the other side of a transfer with `member`, which is `want` if the program itself has made it.
    fn transfer_need(&self, want: Want, traffic: Traffic, member: Option<u32>, tag: i32) -> Need {
        let deed = |words: &str| self.need(Want::Deed(words.into()), self.peers(), member);
        match (traffic, self.role.get()) {
            (Traffic::Collective, _) => self.collective_need(self.peers(), member),
            (Traffic::Local, _) => self.collective_need(self.group(), member),
            (Traffic::Partitioned, _) => Need { tag: Some(tag), ..deed("the other side of a partitioned transfer on") },
            (Traffic::Construction, _) => Need { tag: Some(tag), ..deed("the other group's leader,") },
            (Traffic::Program, Some(Role::Window(..))) if tag == POSTED => deed("MPI_Win_post on"),
            (Traffic::Program, Some(Role::Window(..))) => deed("MPI_Win_complete on"),
            (Traffic::Program, _) => Need { tag: Some(tag), ..self.need(want, self.peers(), member) },
        }
    }
}

impl Engine {
    /// `None` if the wait is over.
    pub(super) fn describe_wait(&self, ready: &mut dyn FnMut() -> bool) -> Option<Wait> {
        let (is_over, mut clues) = self.listen_to(ready);
        if is_over {
            return None;
        }
        // The engine's own steps wait for one thing, and may look at others on the side.
        let is_engines = |clue: &Clue| match clue {
            Clue::Message { context, .. } => context.traffic() != Traffic::Program,
            Clue::Answer { .. } => true,
            _ => false,
        };
        let mut is_first = true;
        clues.retain(|clue| std::mem::take(&mut is_first) || !is_engines(clue));
        let needs_left_out = clues.len().saturating_sub(MOST_NEEDS);
        let needs = clues.into_iter().take(MOST_NEEDS).map(|clue| self.follow(clue)).collect();
        Some(Wait { needs, needs_left_out, ..Wait::default() })
    }

    fn comm_of(&self, context: Context) -> Option<Arc<Comm>> {
        self.state.lock().messaging.comm_of(context.with(Traffic::Program))
    }

    fn follow(&self, clue: Clue) -> Need {
        let on = |context, need: &dyn Fn(&Comm) -> Need| {
            let unknown = || other("a partitioned transfer, or one whose communicator has been freed");
            self.comm_of(context).map_or_else(unknown, |comm| need(&comm))
        };
        match clue {
            Clue::Words(words) => other(words),
            Clue::Collective { context, member, desk } => on(context, &|comm| {
                comm.need(Want::Collective(comm.collectives.started_for_wait_at(desk)), comm.group(), member)
            }),
            Clue::Lock { context, target } => on(context, &|comm| comm.need(Want::Lock, comm.group(), Some(target))),
            Clue::Answer { context, target } => {
                on(context, &|comm| comm.need(Want::Deed("an answer from".into()), comm.group(), Some(target)))
            }
            Clue::Message { context, source, tag } => on(context, &|comm| {
                let need = comm.transfer_need(Want::Message, context.traffic(), source.try_into().ok(), tag);
                let near_miss = (need.want == Want::Message).then(|| self.near_miss(comm, source, tag)).flatten();
                Need { near_miss, ..need }
            }),
            Clue::Request(slot) => {
                let outstanding = self.state.lock().messaging.outstanding(slot);
                match outstanding {
                    Outstanding::Receive { context, source, tag } => {
                        self.follow(Clue::Message { context, source, tag })
                    }
                    Outstanding::Send { context, peer, tag } => on(context, &|comm| {
                        let group = if context.traffic() == Traffic::Local { comm.group() } else { comm.peers() };
                        let member = group.rank_of(self.directory.process_of(peer));
                        comm.transfer_need(Want::Receive, context.traffic(), member, tag)
                    }),
                    Outstanding::Data => other("the rest of a message"),
                    Outstanding::Other => {
                        let first = self.listen_to(|| self.poll_task_of(slot)).1.into_iter().next();
                        first.map_or_else(|| other("a request"), |clue| self.follow(clue))
                    }
                }
            }
        }
    }

    /// A message that has arrived, and that the receive would match but for one thing.
    fn near_miss(&self, comm: &Comm, source: i32, tag: i32) -> Option<String> {
        let sender = u32::try_from(source).ok().map(|source| comm.peers().process(source));
        let messages = self.state.lock().messaging.unmatched();
        let judge = |message: &Unmatched| {
            let from = self.directory.process_of(message.peer);
            let same_comm = message.context == comm.context();
            let same_source = source == ANY_SOURCE || sender == Some(from);
            let same_tag = tag == ANY_TAG || tag == message.tag;
            let (rank, its_tag) = (from.rank, message.tag);
            let (likelihood, difference) = match (same_comm, same_source, same_tag) {
                _ if !self.directory.is_own(from) => return None,
                (true, true, false) => (3, format!("has tag {its_tag}, not {tag}")),
                (false, true, true) => match self.comm_of(message.context) {
                    Some(other) if other.role.get().is_some() => return None,
                    Some(other) => (2, format!("has the right tag, but is on {}", other.label())),
                    None => (2, "has the right tag, but is on a communicator that this rank lacks".into()),
                },
                (true, false, true) => (1, "has the right tag, but not the right source".into()),
                _ => return None,
            };
            Some((likelihood, format!("a message from rank {rank} has arrived, which {difference}")))
        };
        // Of equals, the last counts, and should be the oldest.
        messages.iter().rev().filter_map(judge).max_by_key(|(likelihood, _)| *likelihood).map(|(_, words)| words)
    }

    pub(super) fn details(&self, waits: Vec<Wait>) -> Details {
        let comms = self.state.lock().messaging.comms();
        let locks = |comm: &Arc<Comm>| {
            let Some(Role::Window(epochs, _)) = comm.role.get() else { return None };
            let targets = epochs.upgrade()?.lock().locked_targets(comm.size());
            let ranks = comm.world_ranks(targets.into_iter().map(|target| comm.group().process(target)));
            (!ranks.is_empty()).then(|| (comm.id(), ranks))
        };
        Details {
            waits,
            collectives: comms.iter().take(MOST_COMMS).map(|comm| (comm.id(), comm.collectives.started())).collect(),
            locks: comms.iter().filter_map(locks).take(MOST_COMMS).collect(),
        }
    }
}
