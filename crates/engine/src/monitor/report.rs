//! The report's book: a sheet, and where each record lies on it.

use std::io;

use hashbrown::HashMap;
use volley_figures::{At, CallTimes, CommTraffic, PeerRecord, Sheet, Visit};

use super::by_rank::ByRank;
use super::comms::Entry;
use crate::{Engine, Group};

/// So many communicators get a record, which leaves the rest of the sheet to the peers.
const MOST_COMMS: usize = 4096;

pub(super) struct Report {
    pub sheet: Sheet,
    peers: ByRank<At<PeerRecord>>,
    /// Communicators of one name and one group share a record, so a program may make any number of them.
    comms: HashMap<(String, Group), At<CommTraffic>>,
    /// By the address of the name.
    calls: HashMap<usize, At<CallTimes>>,
    free_visits: Vec<At<Visit>>,
    threads_inside: u32,
}

impl Report {
    pub fn new() -> io::Result<Self> {
        let (peers, comms, calls, free_visits, threads_inside) = Default::default();
        Ok(Report { sheet: Sheet::new(volley_figures::now())?, peers, comms, calls, free_visits, threads_inside })
    }

    #[inline]
    pub fn peer(&mut self, rank: u32) -> Option<&mut PeerRecord> {
        let place = self.peers.place(rank);
        if place.is_none() {
            *place = self.sheet.add(PeerRecord { rank: rank.into(), ..PeerRecord::default() }, "", &[]);
        }
        Some(&mut self.sheet[(*place)?])
    }

    #[inline]
    pub fn comm(&mut self, engine: &Engine, entry: &mut Entry) -> Option<&mut CommTraffic> {
        let at = (*entry.reported.get_or_insert_with(|| {
            let is_full = self.comms.len() == MOST_COMMS;
            find_or_add(&mut self.comms, (entry.name.clone(), entry.peers.clone()), || {
                if is_full {
                    return self.sheet.omit();
                }
                self.sheet.add(CommTraffic::default(), &entry.name, &engine.world_runs(&entry.peers))
            })
        }))?;
        Some(&mut self.sheet[at])
    }

    #[inline]
    pub fn enter(&mut self, name: &'static str, now: u64) -> Option<(At<CallTimes>, At<Visit>)> {
        let new = || self.sheet.add(CallTimes::default(), name, &[]);
        let call = find_or_add(&mut self.calls, name.as_ptr().addr(), new)?;
        let visit = self.free_visits.pop().or_else(|| self.sheet.add(Visit::default(), "", &[]))?;
        self.sheet[visit] = Visit { call: call.offset(), since: now, waited: 0, waiting_since: 0 };
        self.threads_inside += 1;
        if self.threads_inside == 1 {
            self.sheet.header().inside_since = now;
        }
        Some((call, visit))
    }

    #[inline]
    pub fn leave(&mut self, call: At<CallTimes>, visit: At<Visit>, now: u64) {
        let Visit { since, waited, .. } = std::mem::take(&mut self.sheet[visit]);
        self.sheet[call].add_call(now - since, waited);
        self.free_visits.push(visit);
        self.threads_inside -= 1;
        if self.threads_inside == 0 {
            let header = self.sheet.header();
            header.inside += now - std::mem::take(&mut header.inside_since);
        }
    }
}

#[inline(always)]
fn find_or_add<K: Eq + std::hash::Hash, T: Copy>(
    places: &mut HashMap<K, T>,
    key: K,
    new: impl FnOnce() -> Option<T>,
) -> Option<T> {
    places.get(&key).copied().or_else(|| new().inspect(|&place| _ = places.insert(key, place)))
}
