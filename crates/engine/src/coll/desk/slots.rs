//! The protocol by which a team's members post to each other in shared memory.
//!
//! All members count the same steps. A member may post once in a step, into that step's slot on its own desk, and
//! anybody may read the post in place. Each member also keeps a mark: it has made all its posts, and finished all its
//! reading, for the steps below that. A slot is used again only when every mark has passed the post that it holds. A long
//! payload lies in a cell, which several slots share, and the same holds for that.
//!
//! Each word has one writer, so there is no read-modify-write.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

/// An operation takes whole rounds of this many steps. So members that disagree on its size still meet at the next.
pub const ROUND: u64 = 1 << 10;

/// A word of a desk.
#[derive(Clone, Copy)]
pub enum Word {
    Mark,
    /// The first step and the signature of an operation in which the member has had to wait.
    WaitingIn,
    WaitingAs,
    /// One more than the member for whose next post or mark the owner would sleep.
    Awaited,
    /// The step of a slot's post, and its signature.
    Step(usize),
    Signature(usize),
}

/// One member's words, all zero at first. The model checker has its own.
pub trait Words {
    fn load(&self, word: Word, order: Ordering) -> u64;
    fn store(&self, word: Word, value: u64, order: Ordering);
}

/// Why a post that is not there will never come.
#[derive(Debug, PartialEq, Eq)]
pub enum Absence {
    WentOn,
    WaitsAs(u64),
}

/// One member's side of the protocol. One thread at a time uses it, and the caller orders their turns.
pub struct Slots<W, const SLOTS: usize, const CELLS: usize> {
    own: W,
    members: Box<[W]>,
    /// The step of each slot's last post. The slot itself may be in a reader's cache.
    posted: [AtomicU64; SLOTS],
    /// The step of the last post that used each cell.
    filled: [AtomicU64; CELLS],
    /// No member's mark is below this.
    floor: AtomicU64,
}

impl<W: Words + Clone, const SLOTS: usize, const CELLS: usize> Slots<W, SLOTS, CELLS> {
    /// How far a member may post ahead of its own mark without deadlock. The start of a round skips a slot.
    pub const MOST_AHEAD: u64 = CELLS as u64 - 2;

    /// The first operation starts at step [`ROUND`].
    pub fn new(members: Box<[W]>, own: u32) -> Self {
        let (posted, filled) = ([const { AtomicU64::new(0) }; _], [const { AtomicU64::new(0) }; _]);
        Slots { own: members[own as usize].clone(), members, posted, filled, floor: AtomicU64::new(ROUND) }
    }

    #[inline(always)]
    pub fn own(&self) -> &W {
        &self.own
    }

    #[inline(always)]
    pub fn members(&self) -> &[W] {
        &self.members
    }

    /// Successive operations begin in successive slots.
    #[inline(always)]
    pub fn slot_of(step: u64) -> usize {
        (step + step / ROUND) as usize % SLOTS
    }

    #[inline(always)]
    pub fn cell_of(step: u64) -> usize {
        const { assert!(SLOTS.is_multiple_of(CELLS)) };
        Self::slot_of(step) % CELLS
    }

    /// The latest post that one of `step` might replace.
    #[inline(always)]
    fn replaced_by(&self, step: u64) -> u64 {
        self.posted[Self::slot_of(step)].load(Relaxed).max(self.filled[Self::cell_of(step)].load(Relaxed))
    }

    /// Whether everybody has left the posts that a post of `step` would replace.
    #[inline(always)]
    pub fn has_room(&self, step: u64) -> bool {
        self.is_known_free(step) || self.replaced_by(step) < self.raise_floor()
    }

    /// The same, without a look at the marks.
    #[inline(always)]
    pub fn is_known_free(&self, step: u64) -> bool {
        self.replaced_by(step) < self.floor.load(Relaxed)
    }

    #[inline(never)]
    fn raise_floor(&self) -> u64 {
        // ORDERING(left): pairs with the Release in `leave`, so a member's reads precede our next write.
        let lowest = self.members.iter().map(|member| member.load(Word::Mark, Acquire)).min();
        self.all_have_reached(lowest.expect("a team has members"));
        self.floor.load(Relaxed)
    }

    /// A member that keeps this one from having room in `step`.
    pub fn blocker(&self, step: u64) -> Option<u32> {
        let last = self.replaced_by(step);
        self.members.iter().position(|member| member.load(Word::Mark, Relaxed) <= last).map(|member| member as u32)
    }

    /// Names the one member that must wake this one. If that is news, the caller must fence and look again.
    pub fn sleep_for(&self, member: u32) -> bool {
        let is_news = self.own.load(Word::Awaited, Relaxed) != u64::from(member) + 1;
        if is_news {
            self.own.store(Word::Awaited, u64::from(member) + 1, Relaxed);
        }
        is_news
    }

    /// Whether `sleeper` needs what `member` has written before its last fence.
    pub fn sleeps_for(&self, sleeper: u32, member: u32) -> bool {
        self.members[sleeper as usize].load(Word::Awaited, Relaxed) == u64::from(member) + 1
    }

    /// Notes what spares a look at the marks: a member that posts in an operation has left all before its start.
    #[inline(always)]
    pub fn all_have_reached(&self, step: u64) {
        self.floor.store(step.max(self.floor.load(Relaxed)), Relaxed);
    }

    /// Publishes a post, whose payload has been written since [`has_room`](Self::has_room).
    #[inline(always)]
    pub fn post(&self, step: u64, signature: u64, uses_cell: bool) {
        let slot = Self::slot_of(step);
        if uses_cell {
            self.filled[Self::cell_of(step)].store(step, Relaxed);
        }
        self.posted[slot].store(step, Relaxed);
        self.own.store(Word::Signature(slot), signature, Relaxed);
        // ORDERING(posted): pairs with the Acquire in `look`, which then sees the payload.
        self.own.store(Word::Step(slot), step, Release);
    }

    /// The signature of a member's post, if it is there. It stays there until we leave its step.
    #[inline(always)]
    pub fn look(&self, member: u32, step: u64) -> Option<u64> {
        let (words, slot) = (&self.members[member as usize], Self::slot_of(step));
        (words.load(Word::Step(slot), Acquire) == step).then(|| words.load(Word::Signature(slot), Relaxed))
    }

    /// Ends this member's part in all steps below `mark`.
    #[inline(always)]
    pub fn leave(&self, mark: u64) {
        // ORDERING(left): pairs with the Acquires in `raise_floor` and `absence`.
        self.own.store(Word::Mark, mark, Release);
    }

    /// Tells the others what this member waits in, in case they all wait and nobody posts.
    pub fn declare(&self, start: u64, signature: u64) {
        if self.own.load(Word::WaitingIn, Relaxed) == start {
            return;
        }
        // ORDERING(waiting): each pairs with an Acquire in `absence`, which then sees our earlier posts.
        self.own.store(Word::WaitingAs, signature, Release);
        self.own.store(Word::WaitingIn, start, Release);
    }

    /// Proof that a member disagrees on the operation that began at `start`, if there is any.
    pub fn absence(&self, member: u32, start: u64, step: u64, signature: u64) -> Option<Absence> {
        let words = &self.members[member as usize];
        let went_on = (words.load(Word::Mark, Acquire) > step).then_some(Absence::WentOn);
        let theirs = (words.load(Word::WaitingIn, Acquire) == start).then(|| words.load(Word::WaitingAs, Acquire));
        // A member that has found the disagreement first has gone on too, but its declaration says more.
        let absence = theirs.filter(|&theirs| theirs != signature).map(Absence::WaitsAs).or(went_on);
        // A member that agrees has posted before it wrote anything that counts against it.
        absence.filter(|_| self.look(member, step).is_none())
    }
}
