//! The list of communicators. It is kept at all times, since counting can start at any.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use slab::Slab;
use volley_figures::{At, CollectiveCounts, CommTraffic, runs};

use crate::{Comm, Engine, Group};

/// So many freed communicators are listed one by one. The later ones share an entry.
pub(super) const MOST_FREED: usize = 1024;

/// A communicator's key in the list plus one, or 0. It changes only under the books' lock.
#[derive(Default)]
pub(crate) struct Listing(AtomicUsize);

impl Listing {
    fn key(&self) -> Option<usize> {
        self.0.load(Relaxed).checked_sub(1)
    }
}

pub(super) struct Entry {
    pub id: u64,
    pub name: String,
    pub members: Group,
    /// The remote group of an intercommunicator, and otherwise `members`.
    pub peers: Group,
    pub is_freed: bool,
    pub counted: CommTraffic,
    /// Its record in the report, once that has been sought.
    pub reported: Option<Option<At<CommTraffic>>>,
}

#[derive(Default)]
pub(super) struct Registry {
    entries: Slab<Entry>,
    next_id: u64,
    freed: usize,
    /// The key of the entry that the later freed communicators share.
    shared: Option<usize>,
}

impl Registry {
    #[inline]
    pub fn entry(&mut self, comm: &Comm) -> &mut Entry {
        let key = comm.listing.key().unwrap_or_else(|| self.add(comm));
        &mut self.entries[key]
    }

    fn add(&mut self, comm: &Comm) -> usize {
        let key = self.insert(String::new(), comm.group().clone(), comm.peers().clone());
        comm.listing.0.store(key + 1, Relaxed);
        key
    }

    fn insert(&mut self, name: String, members: Group, peers: Group) -> usize {
        let (id, (is_freed, counted, reported)) = (self.next_id, Default::default());
        self.next_id += 1;
        self.entries.insert(Entry { id, name, members, peers, is_freed, counted, reported })
    }

    /// The counts of the freed communicators that have no entry of their own, if there have been any.
    pub fn unlisted(&mut self) -> Option<&mut CollectiveCounts> {
        Some(&mut self.entries[self.shared?].counted.classes)
    }

    /// `keep` may refuse only those that are freed.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        self.entries.retain(|_, entry| keep(entry));
        self.freed = self.entries.iter().filter(|(_, entry)| entry.is_freed).count();
    }

    /// In the order of their making.
    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        let mut entries: Vec<_> = self.entries.iter_mut().map(|(_, entry)| entry).collect();
        entries.sort_unstable_by_key(|entry| entry.id);
        entries.into_iter()
    }
}

impl Comm {
    /// Lists the communicator in the counts under this name, which may be empty. Otherwise its first collective does.
    pub fn set_name(&self, name: &str) {
        let mut books = self.engine().bookkeeper.books.lock();
        let entry = books.comms.entry(self);
        (entry.name, entry.reported) = (name.into(), None);
    }

    pub(crate) fn given_name(&self) -> Option<String> {
        let books = self.engine().bookkeeper.books.lock();
        Some(books.comms.entries[self.listing.key()?].name.clone()).filter(|name| !name.is_empty())
    }

    pub(crate) fn unlist(&self) {
        let Some(key) = self.listing.key() else { return };
        let books = &mut *self.engine().bookkeeper.books.lock();
        let comms = &mut books.comms;
        if !books.is_on && comms.entries[key].counted == CommTraffic::default() {
            comms.entries.remove(key);
        } else if comms.freed < MOST_FREED {
            comms.entries[key].is_freed = true;
            comms.freed += 1;
        } else {
            let Entry { counted, peers, .. } = comms.entries.remove(key);
            books.counters.spread(self.engine(), &counted, &peers);
            let world = || self.engine().job_group();
            let shared =
                comms.shared.unwrap_or_else(|| comms.insert("other freed communicators".into(), world(), world()));
            comms.shared = Some(shared);
            comms.entries[shared].counted.classes.add(counted.classes);
        }
    }
}

impl Engine {
    /// The members that are of this job, as ranks of the world.
    pub(super) fn world_runs(&self, group: &Group) -> Vec<Range<u32>> {
        runs(self.directory.world_ranks(group.processes()))
    }
}
