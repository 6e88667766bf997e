//! A queue of frames with many writers and one reader.
//!
//! A frame takes one line-sized slot, stamped with its number. A payload that does not fit there goes to a circular
//! data area. One compare-and-swap reserves both.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::descriptor::Descriptor;
use super::primitives::{Region, fence};
use super::{APART, LINE};
use crate::{Frame, Header};

const RESERVED: usize = 0;
const READ: usize = APART;
/// Bit `n % 64` is set when writer `n` has found no room.
const STARVED: usize = READ + 8;
const FIRST_SLOT: usize = 2 * APART;

/// In a slot, after the stamp (frame number + 1, and the writer's number) and the descriptor.
const BODY: usize = 16;

/// Wrapping counts of slots and of data bytes.
#[derive(Clone, Copy)]
struct Cursor {
    slots: u32,
    data: u32,
}

impl Cursor {
    fn from_bits(bits: u64) -> Self {
        Cursor { slots: (bits >> 32) as u32, data: bits as u32 }
    }

    fn bits(self) -> u64 {
        u64::from(self.slots) << 32 | u64::from(self.data)
    }
}

/// Where the parts of a frame lie.
struct Extent {
    slot: usize,
    payload: usize,
    next: Cursor,
}

/// An inbox of `SLOTS` frames and `DATA` payload bytes: powers of two, `DATA` at least twice the longest payload.
#[derive(Clone, Copy)]
pub(super) struct Inbox<const SLOTS: usize, const DATA: usize>(pub Region);

impl<const SLOTS: usize, const DATA: usize> Inbox<SLOTS, DATA> {
    pub const SIZE: usize = FIRST_SLOT + SLOTS * LINE + DATA;

    fn slot(cursor: Cursor) -> usize {
        FIRST_SLOT + cursor.slots as usize % SLOTS * LINE
    }

    fn extent(frame: Descriptor, cursor: Cursor) -> Extent {
        let (slot, slots) = (Self::slot(cursor), cursor.slots.wrapping_add(1));
        let after_head = BODY + frame.head_len();
        if after_head + frame.payload_len() <= LINE {
            return Extent { slot, payload: slot + after_head, next: Cursor { slots, ..cursor } };
        }
        let (at, size) = (cursor.data as usize % DATA, frame.payload_len().next_multiple_of(LINE));
        let skipped = if at + size > DATA { DATA - at } else { 0 };
        let next = Cursor { slots, data: cursor.data.wrapping_add((skipped + size) as u32) };
        Extent { slot, payload: FIRST_SLOT + SLOTS * LINE + (at + skipped) % DATA, next }
    }

    fn reserve(self, frame: Descriptor) -> Option<Extent> {
        let reserved = self.0.word(RESERVED);
        loop {
            // ORDERING(inbox-free): pairs with the Release in `Reader::receive`, whose reads precede our writes.
            let read = Cursor::from_bits(self.0.word(READ).load(Acquire));
            let seen = reserved.load(Relaxed);
            let extent = Self::extent(frame, Cursor::from_bits(seen));
            let next = extent.next;
            if next.slots.wrapping_sub(read.slots) as usize > SLOTS || next.data.wrapping_sub(read.data) as usize > DATA
            {
                return None;
            }
            if reserved.compare_exchange(seen, next.bits(), Relaxed, Relaxed).is_ok() {
                return Some(extent);
            }
        }
    }

    /// Returns false, having sent nothing, if there is no room; [`Reader::take_starved`] then names this writer.
    pub fn send(self, writer: u32, header: Header<'_>, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let frame = Descriptor::new(header, len);
        let Some(extent) = self.reserve(frame).or_else(|| {
            self.0.word(STARVED).fetch_or(1 << (writer % u64::BITS), Relaxed);
            // ORDERING(inbox-starved): pairs with the fence in `take_starved`. It sees the bit, or we see the room.
            fence(SeqCst);
            self.reserve(frame)
        }) else {
            return false;
        };
        // SAFETY: the reservation gave us this slot and data alone, and the reader waits for the stamp.
        unsafe {
            fill(&mut self.0.lend_mut(extent.payload, len));
            self.0.lend_mut(extent.slot + BODY, header.head.len()).copy_from_slice(header.head);
        }
        self.0.word(extent.slot + 8).store(frame.0, Relaxed);
        // ORDERING(inbox-filled): pairs with the Acquire in `Reader::peek`.
        self.0.word(extent.slot).store(u64::from(writer) << 32 | u64::from(extent.next.slots), Release);
        true
    }
}

/// The reading end.
pub(super) struct Reader<const SLOTS: usize, const DATA: usize> {
    memory: Region,
    next: Cursor,
}

impl<const SLOTS: usize, const DATA: usize> Reader<SLOTS, DATA> {
    /// # Safety
    /// The inbox has never had another reader.
    pub unsafe fn new(inbox: Inbox<SLOTS, DATA>) -> Self {
        Reader { memory: inbox.0, next: Cursor::from_bits(0) }
    }

    /// The writer of the next frame, once that has arrived.
    #[inline(always)]
    pub fn peek(&self) -> Option<u32> {
        // ORDERING(inbox-filled): pairs with the Release in `Inbox::send`.
        let stamp = self.memory.word(Inbox::<SLOTS, DATA>::slot(self.next)).load(Acquire);
        (stamp as u32 == self.next.slots.wrapping_add(1)).then_some((stamp >> 32) as u32)
    }

    fn next_descriptor(&self) -> Descriptor {
        Descriptor(self.memory.word(Inbox::<SLOTS, DATA>::slot(self.next) + 8).load(Relaxed))
    }

    /// The kind of the frame that `peek` has found.
    pub fn next_kind(&self) -> u8 {
        self.next_descriptor().kind()
    }

    /// Lends the next frame to `sink`, if there is one, and then frees its room.
    pub fn receive<R>(&mut self, sink: impl FnOnce(Frame<'_>) -> R) -> Option<R> {
        self.peek()?;
        let (memory, frame) = (self.memory, self.next_descriptor());
        let extent = Inbox::<SLOTS, DATA>::extent(frame, self.next);
        // SAFETY: the frame is published, and no writer can reserve its room until the store below.
        let result = unsafe {
            let head = memory.lend(extent.slot + BODY, frame.head_len());
            sink(Frame { header: frame.header(&head), payload: &memory.lend(extent.payload, frame.payload_len()) })
        };
        self.next = extent.next;
        // ORDERING(inbox-free): pairs with the Acquire in `Inbox::reserve`.
        memory.word(READ).store(self.next.bits(), Release);
        Some(result)
    }

    /// The writers that should try again, as bits of their numbers modulo 64. Call it after receiving.
    pub fn take_starved(&self) -> u64 {
        // ORDERING(inbox-starved): pairs with the fence in `Inbox::send`.
        fence(SeqCst);
        let starved = self.memory.word(STARVED);
        if starved.load(Relaxed) == 0 { 0 } else { starved.swap(0, Relaxed) }
    }
}
