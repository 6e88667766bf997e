//! Requests: the table of operations in flight, and what they report when they end.

use smallvec::SmallVec;
use volley_datatype::Buffer;
use volley_transport::Peer;

use crate::{ANY_SOURCE, ANY_TAG, Error, ErrorClass, PROC_NULL, Result};

const INDEX_BITS: u32 = 23;
const GENERATIONS: u8 = 1 << 5;
/// The program may fill half of the table, which leaves the other half for messages that arrive unasked.
pub(crate) const MOST_REQUESTS: usize = 1 << (INDEX_BITS - 1);

/// Stands for "no slot" in tables and on the wire.
pub(crate) const NO_SLOT: u32 = u32::MAX;

/// An operation in flight: a slot's index and generation, in 28 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(u32);

impl Request {
    /// Any operation that ended in the call that started it, with nothing to report. It takes no slot.
    pub const DONE: Request = Request(0);

    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// Any bits will do: each use of a request checks it.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Request(bits)
    }
}

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: usize,
    pub cancelled: bool,
}

impl Status {
    /// Of an operation that received nothing.
    pub const EMPTY: Status = Status { source: ANY_SOURCE, tag: ANY_TAG, bytes: 0, cancelled: false };
    /// Of a receive from [`PROC_NULL`].
    pub const FROM_NOBODY: Status = Status { source: PROC_NULL, ..Status::EMPTY };
}

/// How an operation ended. A truncated receive has both a status and an error.
#[derive(Clone, Debug)]
pub struct Completion {
    pub status: Status,
    pub error: Option<Error>,
}

impl Completion {
    pub const EMPTY: Completion = Completion { status: Status::EMPTY, error: None };

    #[inline]
    pub fn into_result(self) -> Result<Status> {
        self.error.map_or(Ok(self.status), Err)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Free,
    /// A message that no receive has matched.
    Unexpected,
    /// A receive that no message has matched.
    Posted,
    /// A message that a matched probe has taken out of the queue.
    Probed,
    /// A matched receive whose data is still coming.
    Receiving,
    /// A send of which nothing has left.
    Queued,
    /// A send that is handing frames to the transport.
    Sending,
    /// A send that waits for its receiver's go-ahead.
    Announced,
    /// Something that ends by [`Requests::finish`] from outside the message protocol.
    Running,
    Done,
}

/// One operation. A message that arrives unasked takes a slot too, and the receive that matches it adopts that.
///
/// A free slot has no buffer, copy, error or flag, so that an operation writes only the fields that it needs.
pub(crate) struct Slot {
    pub stage: Stage,
    generation: u8,
    /// Nobody will ask for the result, so the slot is freed when the operation ends.
    pub detached: bool,
    /// The peer's link counts this operation among its open handshakes.
    pub in_handshake: bool,
    /// How many pieces of the data a transport is carrying, and whether the operation waits only for those.
    pub flights: u8,
    pub is_landing: bool,
    /// The label that an error will carry. A send cannot fail, and keeps its tag here.
    pub owner: u32,
    pub status: Status,
    pub buffer: Buffer,
    pub error: Option<Error>,
    pub channel: u32,
    pub peer: Peer,
    /// The other side's slot; in a free slot, the next free one.
    pub partner: u32,
    /// The length of the whole message, of the part that travels unasked, and of the part that has travelled.
    pub length: usize,
    pub eager: usize,
    pub moved: usize,
    /// The binary logarithm of how much of a send goes into one frame.
    pub piece_bits: u8,
    /// The receiver of a matched send would take an offer of device memory.
    pub is_invited: bool,
    /// The data of an unexpected message, or of a send that does not borrow the program's buffer.
    pub copy: Stash,
}

pub(crate) type Stash = SmallVec<[u8; 16]>;

impl Slot {
    /// Whether the caller may have a name for it. Generations come round again, so a stale name can fit any slot.
    #[inline(always)]
    fn is_named(&self) -> bool {
        !matches!(self.stage, Stage::Free | Stage::Unexpected) && !self.detached
    }

    /// Gives a buffer to a slot that has none.
    #[inline(always)]
    pub fn lend(&mut self, buffer: &Buffer) {
        debug_assert!(self.buffer.is_empty());
        std::mem::forget(std::mem::replace(&mut self.buffer, buffer.clone()));
    }

    fn free() -> Self {
        Slot {
            stage: Stage::Free,
            generation: 0,
            detached: false,
            in_handshake: false,
            flights: 0,
            is_landing: false,
            owner: 0,
            status: Status::EMPTY,
            buffer: Buffer::EMPTY,
            error: None,
            channel: 0,
            peer: Peer(0),
            partner: NO_SLOT,
            length: 0,
            eager: 0,
            moved: 0,
            piece_bits: 0,
            is_invited: false,
            copy: SmallVec::new(),
        }
    }
}

const _: () = assert!(size_of::<Slot>() == 128, "two cache lines");

pub(crate) struct Requests {
    slots: Vec<Slot>,
    first_free: u32,
    /// The messages that have joined a flood since the free slots were last in order.
    flooded: usize,
}

impl Requests {
    pub fn new() -> Self {
        // The first slot stays free for ever, so that no live request equals `Request::DONE`.
        Requests { slots: vec![Slot::free()], first_free: NO_SLOT, flooded: 0 }
    }

    /// A slot for an operation of the program's.
    #[inline(always)]
    pub fn allocate(&mut self, stage: Stage) -> Result<(u32, &mut Slot)> {
        if self.first_free == NO_SLOT && self.slots.len() > MOST_REQUESTS {
            return Err(too_many_requests());
        }
        Ok(self.allocate_unasked(stage))
    }

    /// A slot for a message that has arrived, which cannot be refused.
    #[inline(always)]
    pub fn allocate_unasked(&mut self, stage: Stage) -> (u32, &mut Slot) {
        if self.first_free == NO_SLOT {
            self.grow();
        }
        let index = self.first_free;
        let slot = &mut self.slots[index as usize];
        self.first_free = slot.partner;
        slot.stage = stage;
        (index, slot)
    }

    /// Call it for each message that finds very many others waiting. Slots that are freed in any order would make each
    /// such message a miss in the cache, so they are put in order again as often as that pays.
    #[inline(always)]
    pub fn note_flood(&mut self) {
        self.flooded += 1;
        if self.flooded > self.slots.len() {
            self.order_free_slots();
        }
    }

    #[cold]
    fn order_free_slots(&mut self) {
        (self.first_free, self.flooded) = (NO_SLOT, 0);
        for (index, slot) in self.slots.iter_mut().enumerate().skip(1).rev() {
            if slot.stage == Stage::Free {
                slot.partner = std::mem::replace(&mut self.first_free, index as u32);
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        assert!(self.slots.len() < 1 << INDEX_BITS, "over {MOST_REQUESTS} messages wait for a matching receive");
        self.first_free = self.slots.len() as u32;
        self.slots.push(Slot::free());
    }

    /// The caller's name for a slot.
    #[inline(always)]
    pub fn name(&self, index: u32) -> Request {
        Request(u32::from(self[index].generation) << INDEX_BITS | index)
    }

    /// The slot of a request that has not been freed.
    #[inline(always)]
    pub fn find(&self, request: Request) -> Result<u32> {
        let index = request.0 % (1 << INDEX_BITS);
        match self.slots.get(index as usize) {
            Some(slot) if u32::from(slot.generation) == request.0 >> INDEX_BITS && slot.is_named() => Ok(index),
            _ => Err(stale_request()),
        }
    }

    /// The slot of an index that a peer has named.
    pub fn get(&self, index: u32) -> Option<&Slot> {
        self.slots.get(index as usize)
    }

    /// The first slot that is `wanted`, by a linear search.
    pub fn position(&self, wanted: impl Fn(&Slot) -> bool) -> Option<u32> {
        self.slots.iter().position(wanted).map(|index| index as u32)
    }

    /// Makes the slot's present name stale.
    #[inline(always)]
    pub fn rename(&mut self, index: u32) {
        let slot = &mut self[index];
        slot.generation = (slot.generation + 1) % GENERATIONS;
    }

    /// Ends an operation whose status and error are set.
    #[inline(always)]
    pub fn finish(&mut self, index: u32) {
        let slot = &mut self[index];
        slot.stage = Stage::Done;
        slot.buffer = Buffer::EMPTY;
        if slot.detached {
            self.discard(index);
        }
    }

    /// The result of an operation, if it has ended.
    pub fn peek(&self, index: u32) -> Option<Completion> {
        let slot = &self[index];
        (slot.stage == Stage::Done).then(|| Completion { status: slot.status, error: slot.error.clone() })
    }

    /// Reports the status of an operation that has ended, frees its slot, and returns its error.
    #[inline(always)]
    pub fn retire(&mut self, index: u32, report: impl FnOnce(&Status)) -> Option<Error> {
        let slot = &mut self[index];
        debug_assert_eq!(slot.stage, Stage::Done);
        report(&slot.status);
        let error = if slot.error.is_some() { slot.error.take() } else { None };
        self.release(index);
        error
    }

    /// Gives up the result of an operation, which goes on.
    pub fn detach(&mut self, index: u32) {
        if self[index].stage == Stage::Done {
            self.discard(index);
        } else {
            self[index].detached = true;
            self.rename(index);
        }
    }

    /// Frees a slot in any state.
    #[cold]
    pub fn discard(&mut self, index: u32) {
        self[index] = Slot { generation: self[index].generation, ..Slot::free() };
        self.release(index);
    }

    #[inline(always)]
    fn release(&mut self, index: u32) {
        self.rename(index);
        let next = std::mem::replace(&mut self.first_free, index);
        let slot = &mut self[index];
        slot.stage = Stage::Free;
        slot.partner = next;
    }
}

impl std::ops::Index<u32> for Requests {
    type Output = Slot;

    #[inline(always)]
    fn index(&self, index: u32) -> &Slot {
        &self.slots[index as usize]
    }
}

impl std::ops::IndexMut<u32> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }
}

#[cold]
fn too_many_requests() -> Error {
    Error::new(ErrorClass::NoMem, format!("this process already has {MOST_REQUESTS} requests, which is the limit"))
        .with_cure("complete or free each request with MPI_Wait, MPI_Test or MPI_Request_free")
}

#[cold]
fn stale_request() -> Error {
    Error::new(ErrorClass::Request, "the request has already been completed or freed, or never existed")
        .with_cure("wait for each request once, and do not keep copies of its handle")
}
