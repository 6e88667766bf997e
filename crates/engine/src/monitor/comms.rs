//! The list of communicators. It is kept at all times, since counting can start at any.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use slab::Slab;
use volley_figures::{At, CommTraffic, runs};

use crate::{Comm, Engine, Group};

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
}

impl Registry {
    #[inline]
    pub fn entry(&mut self, comm: &Comm) -> &mut Entry {
        let key = comm.listing.key().unwrap_or_else(|| self.add(comm));
        &mut self.entries[key]
    }

    fn add(&mut self, comm: &Comm) -> usize {
        let (id, members, peers) = (self.next_id, comm.group().clone(), comm.peers().clone());
        let (name, is_freed, counted, reported) = Default::default();
        let key = self.entries.insert(Entry { id, name, members, peers, is_freed, counted, reported });
        comm.listing.0.store(key + 1, Relaxed);
        self.next_id += 1;
        key
    }

    /// `keep` may refuse only those that are freed.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        self.entries.retain(|_, entry| keep(entry));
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
        let entry = &mut books.comms.entries[key];
        entry.is_freed = true;
        if !books.is_on && entry.counted == CommTraffic::default() {
            books.comms.entries.remove(key);
        }
    }
}

impl Engine {
    /// The members that are of this job, as ranks of the world.
    pub(super) fn world_runs(&self, group: &Group) -> Vec<Range<u32>> {
        runs(self.directory.world_ranks(group.processes()))
    }
}
