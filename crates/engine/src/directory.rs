//! The processes that this one knows: their numbers as peers, their nodes, and how to reach them.
//!
//! A rank of the own job is the peer of that number. Processes of other jobs are numbered on from there, as they
//! become known. Whoever makes a communicator that spans jobs first gives each member the others' [`Contact`]s.

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use hashbrown::HashMap;
use volley_bootstrap::Job;
use volley_bootstrap::handshake::{self, Secret};
use volley_transport::Peer;
use volley_transport::tcp::{self, Callee, Card};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Group, JobId, Process};

/// Who this process is, and where the other ranks of its job run.
pub(crate) struct Roster {
    pub me: Process,
    pub size: u32,
    pub node_of: Box<dyn Fn(u32) -> u32 + Send + Sync>,
}

/// Ranks that can share memory. Those of different jobs never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(JobId, u32);

impl NodeId {
    /// Two nodes' fingerprints differ, in their high bits too, but for a chance of about 2^-48.
    pub(crate) fn fingerprint(self) -> u64 {
        let mut hasher = siphasher::sip::SipHasher13::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// All that another job must know of a process.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Contact {
    job: u32,
    rank: u32,
    node: u32,
    secret: Secret,
    pub card: Card,
}

impl Contact {
    pub fn process(&self) -> Process {
        Process { job: JobId(self.job), rank: self.rank }
    }
}

/// The peers behind a group's ranks. While this lives, the process counts as connected to them.
pub(crate) struct Routes {
    /// The members' ranks are the peers' numbers.
    peers: Group,
    _tie: Option<Arc<Group>>,
}

impl Routes {
    #[inline(always)]
    pub fn peer(&self, rank: u32) -> Peer {
        Peer(self.peers.process(rank).rank)
    }
}

/// What is known of other jobs.
#[derive(Default)]
struct Others {
    /// By peer, less the size of the own job. A process may connect before its contact is here.
    entries: Vec<(Process, Option<Box<Contact>>)>,
    places: HashMap<Process, u32>,
    ties: Vec<Weak<Group>>,
}

impl Others {
    fn place(&mut self, process: Process) -> u32 {
        *self.places.entry(process).or_insert_with(|| {
            self.entries.push((process, None));
            self.entries.len() as u32 - 1
        })
    }

    fn contact(&self, process: Process) -> Option<&Contact> {
        self.entries[*self.places.get(&process)? as usize].1.as_deref()
    }
}

pub(crate) struct Directory {
    pub roster: Roster,
    job: Arc<Job>,
    others: RwLock<Others>,
    /// Stays false in most jobs, which then never take the lock.
    knows_others: AtomicBool,
}

impl Directory {
    pub fn new(roster: Roster, job: Arc<Job>) -> Self {
        Directory { roster, job, others: RwLock::default(), knows_others: false.into() }
    }

    pub fn job(&self) -> Arc<Job> {
        self.job.clone()
    }

    fn others(&self) -> RwLockReadGuard<'_, Others> {
        self.others.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn others_mut(&self) -> RwLockWriteGuard<'_, Others> {
        // A thread that holds a group with such processes has synchronized with the one that learnt of them.
        self.knows_others.store(true, Relaxed);
        self.others.write().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    pub fn is_own(&self, process: Process) -> bool {
        process.job == self.roster.me.job && process.rank < self.roster.size
    }

    /// Those that are of this job, as ranks of the world.
    pub fn world_ranks(&self, processes: impl Iterator<Item = Process>) -> impl Iterator<Item = u32> {
        processes.filter(|&process| self.is_own(process)).map(|process| process.rank)
    }

    pub fn knows_others(&self) -> bool {
        self.knows_others.load(Relaxed)
    }

    pub fn process_of(&self, peer: Peer) -> Process {
        tcp::Directory::process(self, peer)
    }

    pub fn node_of(&self, process: Process) -> NodeId {
        let node = match self.is_own(process) {
            true => (self.roster.node_of)(process.rank),
            false => self.others().contact(process).expect("a group's members have been introduced").node,
        };
        NodeId(process.job, node)
    }

    pub fn routes(&self, group: &Group) -> Routes {
        if !self.knows_others.load(Relaxed) || group.processes().all(|process| self.is_own(process)) {
            return Routes { peers: group.clone(), _tie: None };
        }
        let number = |process| Process { rank: tcp::Directory::peer(self, process).0, ..self.roster.me };
        let (peers, tie) = (group.processes().map(number).collect(), Arc::new(group.clone()));
        let ties = &mut self.others_mut().ties;
        if ties.len() == ties.capacity() {
            ties.retain(|tie| tie.strong_count() > 0);
            ties.reserve(ties.len());
        }
        ties.push(Arc::downgrade(&tie));
        Routes { peers, _tie: Some(tie) }
    }

    /// This process's contact, given where it listens.
    pub fn own_contact(&self, card: Card) -> Contact {
        let Process { job, rank } = self.roster.me;
        Contact { job: job.0, rank, node: (self.roster.node_of)(rank), secret: network_secret(&self.job), card }
    }

    /// Returns the group of the contacts' processes.
    pub fn learn(&self, contacts: &[Contact]) -> Group {
        for contact in contacts.iter().filter(|contact| !self.is_own(contact.process())) {
            let mut others = self.others_mut();
            let place = others.place(contact.process());
            others.entries[place as usize].1 = Some(Box::new(*contact));
        }
        contacts.iter().map(Contact::process).collect()
    }
}

/// What a process must prove to connect to a rank. Other jobs are told it, so it must not open the launcher's doors.
pub(crate) fn network_secret(job: &Job) -> Secret {
    handshake::derive(job.secret(), b"ranks")
}

impl tcp::Directory for Directory {
    fn peer(&self, process: Process) -> Peer {
        Peer(if self.is_own(process) { process.rank } else { self.roster.size + self.others_mut().place(process) })
    }

    fn process(&self, peer: Peer) -> Process {
        match peer.0.checked_sub(self.roster.size) {
            Some(place) => self.others().entries[place as usize].0,
            None => Process { rank: peer.0, ..self.roster.me },
        }
    }

    fn callee(&self, peer: Peer) -> io::Result<Callee> {
        let process = self.process(peer);
        let known = if self.is_own(process) {
            let record = self.job.address_of(process.rank).map_err(io::Error::other)?;
            Card::read_from_prefix(&record).ok().map(|(card, _)| (card, network_secret(&self.job)))
        } else {
            self.others().contact(process).map(|contact| (contact.card, contact.secret))
        };
        let (card, secret) = known.ok_or_else(|| io::Error::other("it has given no network address"))?;
        Ok(Callee { process, secret, card })
    }

    fn is_needed(&self, peer: Peer) -> bool {
        let process = self.process(peer);
        self.is_own(process) || self.others().ties.iter().filter_map(Weak::upgrade).any(|tie| tie.contains(process))
    }
}
