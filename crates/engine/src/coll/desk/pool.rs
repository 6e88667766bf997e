//! A rank's desks in the node's shared memory: where their parts lie, and which are free.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use volley_transport::shm::{APART, LINE, Region};

use super::slots::{Word, Words};
use crate::coll::span::Span;
use crate::{Engine, Process};

/// How many teams a rank can be in with a desk. Any further ones use messages.
const DESKS: usize = 16;
/// `MPI_COMM_WORLD` has the first desks, one for each tier within a node, so it needs no agreement on them.
pub const WORLD_DESKS: u32 = 2;
/// A rank that only posts can be this many short operations ahead, and this many long pieces.
pub const SLOTS: usize = 32;
pub const CELLS: usize = 8;
/// The longest payload.
pub const CELL: usize = 128 << 10;

/// A desk's words and short payloads. Only long payloads touch other pages.
const TOP: usize = (FIRST_SLOT + SLOTS * SLOT).next_multiple_of(4 << 10);
const LARGEST_PAGE: usize = 64 << 10;
const RELEASES: usize = APART;
const FIRST_SLOT: usize = 2 * APART;
const SLOT: usize = 2 * APART;
const HEADER: usize = 16;
/// The longest payload that lies in its slot, beside the header.
pub const SHORT: usize = SLOT - HEADER;
const CELL_ROOM: usize = CELL + LINE;

/// How much shared memory each rank sets aside for collectives. Pages that are not touched cost nothing.
pub const COMMONS_SIZE: usize = (DESKS * (TOP + CELLS * CELL_ROOM)).next_multiple_of(LARGEST_PAGE);

/// The memory of one desk.
#[derive(Clone)]
pub struct Surface {
    top: Region,
    cells: Region,
}

impl Surface {
    /// `None` unless this process shares memory with the owner.
    pub fn of(engine: &Engine, owner: Process, number: u32) -> Option<Self> {
        let (commons, number) = (commons_of(engine, owner)?, number as usize);
        let cells = commons.part(DESKS * TOP + number * CELLS * CELL_ROOM, CELLS * CELL_ROOM);
        Some(Surface { top: commons.part(number * TOP, TOP), cells })
    }

    /// For the owner: the place for a slot's payload. A long one lies in a cell of `host`, and starts at the same place
    /// in a cache line as the address that it is copied from, which speeds up the copy.
    ///
    /// # Safety
    /// The protocol of [`slots`](super::slots) allows what is done with the bytes.
    #[inline(always)]
    pub unsafe fn place_for<'a>(
        &'a self,
        host: &'a Self,
        slot: usize,
        len: usize,
        source: impl FnOnce() -> usize,
    ) -> Span<'a> {
        let address = if len <= SHORT {
            self.top.address(FIRST_SLOT + slot * SLOT + HEADER, len)
        } else {
            assert!(len <= CELL);
            host.cells.address(slot % CELLS * CELL_ROOM + source() % LINE, len)
        };
        // SAFETY: the bytes are inside the mapping, and the caller answers for their use.
        unsafe { Span::new(address, len) }
    }

    /// For the owner: records where the payload was put. Readers poll this line, so it is written last.
    #[inline(always)]
    pub fn note_place(&self, slot: usize, payload: Span) {
        if payload.len() > SHORT {
            self.skew(slot).store(payload.address().addr() as u64, Relaxed);
        }
    }

    /// Where a posted payload of `len` bytes lies.
    ///
    /// # Safety
    /// As for [`place_for`](Self::place_for).
    #[inline(always)]
    pub unsafe fn payload<'a>(&'a self, host: &'a Self, slot: usize, len: usize) -> Span<'a> {
        // SAFETY: the caller gives the same promise.
        unsafe { self.place_for(host, slot, len, || self.skew(slot).load(Relaxed) as usize) }
    }

    /// Takes the place of a short payload.
    #[inline(always)]
    fn skew(&self, slot: usize) -> &AtomicU64 {
        self.top.word(FIRST_SLOT + slot * SLOT + HEADER)
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: usize, len: usize) {
        (0..HEADER + len).step_by(LINE).for_each(|at| self.top.prefetch_for_reading(offset_of(Word::Step(slot)) + at));
    }

    /// For the owner: takes the lines for a post of `len` bytes from the caches of those who have read them.
    #[inline(always)]
    pub fn claim(&self, slot: usize, len: usize) {
        let used = HEADER + if len <= SHORT { len } else { 0 };
        (0..used).step_by(LINE).for_each(|at| self.top.prefetch_for_writing(offset_of(Word::Step(slot)) + at));
    }

    /// Says that one member will never look at this desk again.
    pub fn release(&self) {
        // ORDERING(released): pairs with the Acquire in `Pool::take`, so our reads precede the wiping.
        self.top.word(RELEASES).fetch_add(1, Release);
    }

    fn wipe(&self) {
        let slots = (0..SLOTS).map(Word::Step);
        slots.chain([Word::Mark, Word::WaitingIn, Word::Awaited]).for_each(|word| self.store(word, 0, Relaxed));
        self.top.word(RELEASES).store(0, Relaxed);
    }
}

#[inline(always)]
fn offset_of(word: Word) -> usize {
    match word {
        Word::Mark => 0,
        Word::WaitingIn => 8,
        Word::WaitingAs => 16,
        Word::Awaited => 24,
        Word::Step(slot) => FIRST_SLOT + slot * SLOT,
        Word::Signature(slot) => FIRST_SLOT + slot * SLOT + 8,
    }
}

impl Words for Surface {
    #[inline(always)]
    fn load(&self, word: Word, order: Ordering) -> u64 {
        self.top.word(offset_of(word)).load(order)
    }

    #[inline(always)]
    fn store(&self, word: Word, value: u64, order: Ordering) {
        self.top.word(offset_of(word)).store(value, order);
    }
}

fn commons_of(engine: &Engine, owner: Process) -> Option<Region> {
    if let Some(memory) = engine.desks.simulated.get() {
        return Some(memory.part(owner.rank as usize * COMMONS_SIZE, COMMONS_SIZE));
    }
    Some(engine.node()?.commons(engine.seat_of(owner)?))
}

/// Which of this rank's desks are in use.
#[derive(Default)]
pub struct Pool {
    /// For each desk, how many members must release it.
    users: Mutex<[u32; DESKS]>,
    /// Grows, roughly, as operations of several steps go on.
    steps: AtomicU64,
    /// A bit for each seat, modulo 64, that a nonblocking operation has waited for. A lost bit is set again by the next poll.
    missed: AtomicU64,
    /// The commons of all simulated ranks.
    pub simulated: std::sync::OnceLock<Region>,
}

impl Pool {
    pub fn steps_made(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    pub(super) fn miss(&self, seat: usize) {
        self.missed.store(self.missed.load(Relaxed) | 1 << (seat % 64), Relaxed);
    }

    /// The seats, among so many, that may have been waited for since the last call.
    pub fn take_missed(&self, seats: usize) -> impl Iterator<Item = usize> + use<> {
        let missed = self.missed.swap(0, Relaxed);
        (0..if missed == 0 { 0 } else { seats }).filter(move |seat| missed >> (seat % 64) & 1 != 0)
    }

    pub(super) fn count_step(&self) {
        self.steps.store(self.steps_made() + 1, Relaxed);
    }

    /// The number of a blank desk, which is free again when `users` members have released it.
    pub fn take(&self, engine: &Engine, users: u32) -> Option<u32> {
        let mut all = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        for number in WORLD_DESKS..DESKS as u32 {
            let surface = Surface::of(engine, engine.process(), number)?;
            if surface.top.word(RELEASES).load(Acquire) == u64::from(all[number as usize]) {
                surface.wipe();
                all[number as usize] = users;
                return Some(number);
            }
        }
        None
    }

    /// Takes back a desk that nobody has used.
    pub fn put_back(&self, number: u32) {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)[number as usize] = 0;
    }
}
