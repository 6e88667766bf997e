//! The frames of one-sided communication. Nothing in them is trusted.

use volley_datatype::{Op, Predefined};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::rma::LockKind;
use crate::rma::operation::Action;
use crate::rma::update::Update;

/// Word: the target's number for the window. Head: an [`Order`]. The payload starts a stream of the target's layout,
/// if there is one, and the operands.
pub const ORDER: u8 = 0x40;
/// More of that stream.
pub const MORE: u8 = 0x41;
/// The oldest orders that have had no answer are carried out. Word: how many.
pub const DONE: u8 = 0x42;
/// Data for the oldest such order, which is carried out once all of it has come.
pub const RESULT: u8 = 0x43;
/// The oldest such order was not carried out. Word: a [`Refusal`].
pub const REFUSED: u8 = 0x44;
/// The origin has the lock. Word and payload: its number for the window, and the target's rank.
pub const GRANT: u8 = 0x45;

const PUT: u8 = 0;
const GET: u8 = 1;
const UPDATE: u8 = 2;
const FETCH_AND_UPDATE: u8 = 3;
const LOCK: u8 = 4;
const TRY_LOCK: u8 = 5;
const UNLOCK: u8 = 6;
const REVIEW: u8 = 7;
const COMPARE_AND_SWAP: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Refusal {
    OutsideWindow,
    NoWindow,
    NoMemory,
    Malformed,
}

impl Refusal {
    pub fn from_number(number: u32) -> Self {
        let all = [Refusal::OutsideWindow, Refusal::NoWindow, Refusal::NoMemory];
        all.get(number as usize).copied().unwrap_or(Refusal::Malformed)
    }
}

/// What a message asks of the target's lock.
#[derive(Clone, Copy)]
pub enum Locking {
    Lock(LockKind),
    /// Takes it shared if that needs no wait.
    Try,
    Unlock(LockKind),
    /// Somebody has released it in shared memory, so the queue may move.
    Review,
}

#[derive(Clone, Copy)]
pub enum Verb {
    Access(Action),
    Locking(Locking),
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Order {
    /// Of the section. For a lock, the origin's number for the window.
    pub offset: i64,
    /// Of the section. For a lock, the target's rank.
    pub len: u64,
    pub layout_len: u32,
    verb: u8,
    detail: u8,
    element: u8,
    /// Not zero if the origin may take the order back.
    pub errand: u8,
}

impl Order {
    #[inline(always)]
    pub fn new(verb: Verb, offset: i64, len: u64) -> Self {
        let is_exclusive = |kind| u8::from(kind == LockKind::Exclusive);
        let (verb, detail, element) = match verb {
            Verb::Access(Action::Put) => (PUT, 0, 0),
            Verb::Access(Action::Get) => (GET, 0, 0),
            Verb::Access(Action::Update(Update { op, element, fetches })) => {
                let verb = if fetches { FETCH_AND_UPDATE } else { UPDATE };
                (verb, op.map_or(COMPARE_AND_SWAP, |op| op as u8), element as u8)
            }
            Verb::Locking(Locking::Lock(kind)) => (LOCK, is_exclusive(kind), 0),
            Verb::Locking(Locking::Try) => (TRY_LOCK, 0, 0),
            Verb::Locking(Locking::Unlock(kind)) => (UNLOCK, is_exclusive(kind), 0),
            Verb::Locking(Locking::Review) => (REVIEW, 0, 0),
        };
        Order { offset, len, verb, detail, element, ..Order::default() }
    }

    /// `None` if the fields make no sense together.
    #[inline(always)]
    pub fn verb(&self) -> Option<Verb> {
        let kind = if self.detail == 0 { LockKind::Shared } else { LockKind::Exclusive };
        let len = isize::try_from(self.len).ok()? as usize;
        Some(match self.verb {
            PUT if len > 0 => Verb::Access(Action::Put),
            GET if len > 0 => Verb::Access(Action::Get),
            UPDATE | FETCH_AND_UPDATE if len > 0 => {
                let op = if self.detail == COMPARE_AND_SWAP { None } else { Some(Op::from_number(self.detail)?) };
                let element = Predefined::from_number(self.element)?;
                let is_whole = len == element.size() || op.is_some() && len.is_multiple_of(element.size());
                Verb::Access(Action::Update(Update::new(op, element, self.verb != UPDATE).filter(|_| is_whole)?))
            }
            LOCK => Verb::Locking(Locking::Lock(kind)),
            TRY_LOCK => Verb::Locking(Locking::Try),
            UNLOCK => Verb::Locking(Locking::Unlock(kind)),
            REVIEW => Verb::Locking(Locking::Review),
            _ => return None,
        })
    }
}
