//! The table by which the short cuts in `shmem.h` find the neighbours' heaps.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::pe::Pe;

/// `struct shmemx_route_`. Programs are compiled against it, so it can never change.
#[repr(C)]
pub struct Route {
    pe: AtomicUsize,
    heap: AtomicUsize,
    reach: AtomicUsize,
    shift: AtomicUsize,
}

/// A PE's route is at its number modulo the length. Of PEs that meet there one has it, and the library serves the rest.
pub struct Routes {
    pub table: &'static [Route],
    /// The most bytes that a short cut moves, after checking only where they start.
    pub longest: usize,
}

impl Routes {
    /// Opens every route along which a call needs nothing of the library. No other thread is in a routine yet.
    pub fn open(&self, me: &Pe) {
        // A loop of short cuts would neither yield the core, nor take in the messages that it may be waiting for.
        if self.table.is_empty() || me.engine.is_crowded() {
            return;
        }
        let wanted = me.peers.iter().enumerate().filter(|&(pe, _)| !me.is_needed || pe != me.number as usize);
        for (pe, theirs) in wanted.filter_map(|(pe, peer)| Some((pe, peer.heap?))) {
            let route = &self.table[pe % self.table.len()];
            route.pe.store(pe, Relaxed);
            route.heap.store(me.heap.start, Relaxed);
            route.shift.store(theirs.wrapping_sub(me.heap.start), Relaxed);
            route.reach.store(me.heap.size.saturating_sub(self.longest), Release);
        }
    }

    /// Sends all calls from now on to the library.
    pub fn close(&self) {
        self.table.iter().for_each(|route| route.reach.store(0, Relaxed));
    }
}
