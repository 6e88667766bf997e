//! What is kept for one peer: the order of its packets, the work that waits, and how far the two are in parting.

use std::collections::{HashMap, VecDeque};

use super::endpoint::{Address, Verb, Work};
use super::packet::Packet;
use crate::Span;
use crate::tcp::Burst;

/// What follows when a piece of work is over.
pub enum Purpose {
    Packet(Packet),
    /// Nothing is lost if it fails, since the peer may have left.
    Farewell(Packet),
    Give(u32),
    Take(u32),
    Access(u64),
}

pub struct Job {
    pub work: Work,
    pub purpose: Purpose,
    /// What the work reads in place of memory that the library has refused.
    pub copy: Option<Vec<u8>>,
}

impl Job {
    pub fn new(verb: Verb, memory: Span, purpose: Purpose) -> Self {
        Job { work: Work { verb, memory }, purpose, copy: None }
    }
}

#[derive(Default)]
pub struct Farewell {
    /// The frame to send next, if any.
    pub to_say: Option<u8>,
    pub awaits_answer: bool,
    /// Whether it has done so since the last frame in either direction.
    pub other_has_parted: bool,
}

pub struct Line {
    pub address: Address,
    /// The packet that frames are being added to.
    pub open: Option<Packet>,
    pub packets_sent: u32,
    /// What the library has had no room for, in order.
    pub waiting: VecDeque<Job>,
    /// The packets and gives that are not over.
    pub unfinished: usize,
    /// Whether the peer is in the list of those to send to.
    pub is_listed: bool,
    /// Whether anything has got through yet, in either direction.
    pub is_proven: bool,
    pub burst: Burst,
    pub farewell: Farewell,
}

impl Line {
    pub fn new(address: Address) -> Self {
        Line {
            address,
            open: None,
            packets_sent: 0,
            waiting: VecDeque::new(),
            unfinished: 0,
            is_listed: false,
            is_proven: false,
            burst: Burst::default(),
            farewell: Farewell::default(),
        }
    }
}

/// Puts one peer's packets in order. Networks that route adaptively, or that cut long packets, let them overtake.
#[derive(Default)]
pub struct Sorter {
    next: u32,
    early: HashMap<u32, Vec<u8>>,
}

impl Sorter {
    #[inline]
    pub fn add<E>(
        &mut self,
        number: u32,
        frames: &[u8],
        mut open: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if number != self.next {
            self.early.insert(number, frames.into());
            return Ok(());
        }
        open(frames)?;
        loop {
            self.next = self.next.wrapping_add(1);
            let Some(frames) = (!self.early.is_empty()).then(|| self.early.remove(&self.next)).flatten() else {
                return Ok(());
            };
            open(&frames)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_are_opened_in_order_however_they_arrive() {
        for seed in 0..50 {
            let (first, mut order) = (u32::MAX - 20, (0..60).collect::<Vec<u8>>());
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
            let (mut sorter, mut opened) = (Sorter { next: first, ..Sorter::default() }, Vec::new());
            for place in order {
                let open = |frames: &[u8]| std::io::Write::write_all(&mut opened, frames);
                sorter.add(first.wrapping_add(place.into()), &[place], open).unwrap();
            }
            assert!(opened.into_iter().eq(0..60) && sorter.early.is_empty(), "seed {seed}");
        }
    }
}
