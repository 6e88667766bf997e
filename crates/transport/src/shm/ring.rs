//! A queue of frames with one writer and one reader.
//!
//! The reader polls the word where the next descriptor will stand, so a short frame's flag, header and payload
//! travel in one cache line. Before the writer publishes a frame it clears that word of the following one, so bytes
//! left from an earlier lap never pass for a descriptor. The writer looks at the reader's position only when it
//! runs out of known room.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::descriptor::Descriptor;
use super::distance::Distance;
use super::primitives::Region;
use super::{APART, Bell, LINE};
use crate::{Frame, Header, Pace};

/// The reader's position: laps in the high half, offset in the low.
const READ: usize = 0;
/// Not zero while the writer has a frame that found no room.
const STALLED: usize = APART;
pub(super) const FIRST_FRAME: usize = 2 * APART;

/// The kind that sends the reader back to the first frame.
const WRAP: u8 = 0xFF;
/// The most bytes that the writer prepares for the next frame. Longer copies use stores that need no preparation.
const LONGEST_PREFETCH: usize = 1024;
/// How much the writer prepares at a time for longer frames to a far reader.
const CLAIM: usize = 16 << 10;
/// A payload of this length takes longer to copy than the next frame takes to write.
const LONG_PAYLOAD: usize = 8 << 10;

/// Where the parts of a frame lie.
#[derive(Clone, Copy)]
struct Extent {
    payload: usize,
    next: usize,
}

impl Extent {
    /// For the writer: also the descriptor, which tells the reader of a short frame where the next one is.
    #[inline(always)]
    fn plan(frame: Descriptor, at: usize, pace: Pace) -> (Self, Descriptor) {
        if frame.head_len() + frame.payload_len() > LINE - 8 {
            return (Extent::of_long(frame, at), frame);
        }
        let payload = at + 8 + frame.head_len();
        let next = round_up(payload + frame.payload_len(), if pace == Pace::Alone { LINE } else { 8 });
        (Extent { payload, next }, frame.with_step(next - at))
    }

    /// A long payload keeps off the line that the reader polls, which the writer would lose again and again.
    #[inline(always)]
    fn of_long(frame: Descriptor, at: usize) -> Self {
        let payload = round_up(at + 8 + frame.head_len(), LINE);
        Extent { payload, next: round_up(payload + frame.payload_len(), LINE) }
    }

    /// For the reader, whose pace through a burst is that of this sum.
    #[inline(always)]
    fn of(frame: Descriptor, at: usize) -> Self {
        if frame.step() == 0 {
            std::hint::cold_path();
            return Extent::of_long(frame, at);
        }
        Extent { payload: at + 8 + frame.head_len(), next: at + frame.step() }
    }
}

#[inline(always)]
fn round_up(offset: usize, unit: usize) -> usize {
    (offset + unit - 1) & !(unit - 1)
}

#[derive(Clone, Copy)]
struct Position {
    lap: u32,
    at: usize,
}

impl Position {
    fn of_reader(memory: Region) -> Self {
        // ORDERING(ring-free): pairs with the Release in `Reader::offer`, whose reads thus precede our writes.
        let bits = memory.word(READ).load(Acquire);
        Position { lap: (bits >> 32) as u32, at: FIRST_FRAME.max(bits as u32 as usize) }
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        u64::from(self.lap) << 32 | self.at as u64
    }

    fn next_lap(self) -> Self {
        Position { lap: self.lap.wrapping_add(1), at: FIRST_FRAME }
    }
}

/// The writing end.
pub(super) struct Writer {
    memory: Region,
    next: Position,
    /// Frames may end before this offset without a look at the reader.
    limit: usize,
    /// In this lap, the lines before this offset are in the writer's cache.
    claimed: usize,
    distance: Distance,
}

impl Writer {
    /// # Safety
    /// The ring is empty, has no other writer, and is more than twice as long as any frame.
    pub unsafe fn new(memory: Region) -> Self {
        Writer { memory, next: Position::of_reader(memory), limit: 0, claimed: 0, distance: Distance::default() }
    }

    /// Returns false, having sent nothing, if there is no room.
    #[inline(always)]
    pub fn send(&mut self, header: Header<'_>, len: usize, pace: Pace, fill: impl FnOnce(&mut [u8])) -> bool {
        let bare = Descriptor::new(header, len);
        let (mut extent, mut frame) = Extent::plan(bare, self.next.at, pace);
        if extent.next >= self.limit {
            if !self.make_room(bare, pace) {
                return false;
            }
            (extent, frame) = Extent::plan(bare, self.next.at, pace);
        }
        let (memory, at) = (self.memory, self.next.at);
        // SAFETY: all below `limit` is inside the ring, and the reader has left it. The reader does not enter this
        // frame before the last store.
        unsafe {
            memory.word_unchecked(extent.next).store(0, Relaxed);
            fill(&mut memory.lend_mut(extent.payload, len));
            memory.lend_mut(at + 8, header.head.len()).copy_from_slice(header.head);
            // ORDERING(ring-filled): pairs with the Acquire in `Reader::peek`.
            memory.word_unchecked(at).store(frame.0, Release);
        }
        self.next.at = extent.next;
        self.prepare_for_another(extent.next - at);
        true
    }

    /// Takes the lines for a frame like the last away from the reader now, while nobody waits for them.
    #[inline(always)]
    fn prepare_for_another(&mut self, size: usize) {
        if size <= LINE {
            self.memory.prefetch_for_writing(self.next.at + 2 * LINE);
        } else if size < LONG_PAYLOAD {
            self.prepare_for_middling(size);
        }
    }

    #[inline(never)]
    fn prepare_for_middling(&mut self, size: usize) {
        let (start, end) = (self.next.at + LINE, self.next.at + size + 2 * LINE);
        if size <= LONGEST_PREFETCH {
            (start..self.limit.min(end)).step_by(LINE).for_each(|offset| self.memory.prefetch_for_writing(offset));
        } else if self.distance.is_far() && end > self.claimed {
            // Each copy would wait for a far core to give its lines up. One long store waits once for many frames.
            let start = start.max(self.claimed);
            self.claimed = (self.limit - self.limit % LINE).min(start + CLAIM);
            if let Some(len) = self.claimed.checked_sub(start) {
                // SAFETY: the reader has left all below `limit`, and no frame has been written this far.
                unsafe { self.memory.take_over(start, len) };
            }
        }
    }

    #[cold]
    fn make_room(&mut self, frame: Descriptor, pace: Pace) -> bool {
        let look = || Position::of_reader(self.memory);
        // A writer that is stalled looks so often that the line is mostly its own.
        let reader =
            if self.limit != 0 && frame.payload_len() < LONG_PAYLOAD { self.distance.observe(look) } else { look() };
        let end_from = |at| Extent::plan(frame, at, pace).0.next;
        let (end, capacity) = (end_from(self.next.at), self.memory.size());
        // Short frames circle in this first part while the reader keeps up, so they occupy little cache.
        let short_lap = capacity / 8;

        if reader.lap != self.next.lap {
            self.limit = reader.at;
        } else if end_from(FIRST_FRAME) < reader.at
            && (end >= capacity || (end >= short_lap && end - reader.at < short_lap / 4))
        {
            self.memory.word(FIRST_FRAME).store(0, Relaxed);
            // ORDERING(ring-filled): the reader that sees the mark sees the cleared word too.
            self.memory.word(self.next.at).store(WRAP.into(), Release);
            (self.next, self.claimed) = (self.next.next_lap(), 0);
            self.limit = reader.at;
        } else {
            self.limit = capacity.min((end + 1).next_multiple_of(short_lap));
        }
        let found = end_from(self.next.at) < self.limit;
        self.memory.word(STALLED).store((!found).into(), Relaxed);
        if !found {
            // The next frame comes here whatever its size, and so clears the mark.
            self.limit = 0;
        }
        found
    }
}

/// The reading end.
pub(super) struct Reader {
    memory: Region,
    next: Position,
}

impl Reader {
    /// # Safety
    /// The ring has no other reader, and only a [`Writer`] writes it.
    pub unsafe fn new(memory: Region) -> Self {
        Reader { memory, next: Position::of_reader(memory) }
    }

    #[inline(always)]
    fn peek(&self) -> Option<Descriptor> {
        // ORDERING(ring-filled): pairs with the Release in `Writer::send`.
        // SAFETY: the writer ends every frame inside the ring, on a word.
        let bits = unsafe { self.memory.word_unchecked(self.next.at) }.load(Acquire);
        (bits != 0).then_some(Descriptor(bits))
    }

    /// Whether `offer` may find a frame.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.peek().is_some()
    }

    /// Lends the next frame to `sink`, if there is one. If that gives a result, the frame's room is freed.
    #[inline(always)]
    pub fn offer<R>(&mut self, sink: impl FnOnce(Frame<'_>) -> Option<R>) -> Option<R> {
        let mut frame = self.peek()?;
        if frame.kind() == WRAP {
            std::hint::cold_path();
            self.next = self.next.next_lap();
            frame = self.peek()?;
        }
        let (memory, at) = (self.memory, self.next.at);
        let extent = Extent::of(frame, at);
        if frame.payload_len() >= LONG_PAYLOAD || frame.kind() > crate::MAX_KIND {
            std::hint::cold_path();
            // While a long payload is copied, the next frame may well be written already.
            memory.prefetch_for_reading(extent.next);
        }
        if !extent.next.is_multiple_of(LINE) {
            // A frame that ends inside a line is part of a burst.
            memory.prefetch_for_reading(at + 2 * LINE);
        }
        // SAFETY: the writer has published the frame inside the ring, and stays away from it until the last store.
        unsafe {
            let (head, payload) =
                (memory.lend(at + 8, frame.head_len()), memory.lend(extent.payload, frame.payload_len()));
            let result = sink(Frame { header: frame.header(&head), payload: &payload })?;
            self.next.at = extent.next;
            // ORDERING(ring-free): pairs with the Acquire in `Position::of_reader`.
            memory.word_unchecked(READ).store(self.next.bits(), Release);
            Some(result)
        }
    }

    /// Call it after receiving, with the writer's bell.
    #[inline(always)]
    pub fn wake_stalled_writer(&self, bell: Bell) {
        if bell.is_set() && self.writer_is_stalled() {
            bell.wake();
        }
    }

    /// Whether the writer's last frame found no room.
    pub fn writer_is_stalled(&self) -> bool {
        self.memory.word(STALLED).load(Relaxed) != 0
    }
}
