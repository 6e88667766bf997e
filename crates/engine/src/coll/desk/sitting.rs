//! One operation's use of a team's desks: posting, waiting and reading, in steps that count from 0.

use std::ops::Range;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::task::{Context, Poll};

use volley_datatype::Buffer;
use volley_transport::shm::Bell;

use super::pool::{SHORT, Surface};
use super::slots::{Absence, ROUND};
use super::{Desk, Slots};
use crate::coll::signature::{SAME_ORDER, Signature};
use crate::coll::span::Span;
use crate::hangs::Clue;
use crate::{Error, ErrorClass, Result};

/// A post that is about to come is awaited in a tight loop, since a turn of the progress loop would delay it.
const SPINS: u32 = 32;
/// Looking for a disagreement takes a cache line from the awaited member, so it is left to long waits.
const POLLS_BEFORE_DOUBT: u32 = 256;
const OPERATIONS_AHEAD: u64 = 3;

/// Dropping it leaves all of the operation's steps, so an error on one rank holds up no other.
pub struct Sitting<'a> {
    desk: &'a Desk,
    start: u64,
    signature: Signature,
}

impl<'a> Sitting<'a> {
    #[inline(always)]
    pub fn new(desk: &'a Desk, signature: Signature, steps: u64) -> Self {
        let start = desk.next_step.load(Relaxed);
        desk.next_step.store(start + steps.next_multiple_of(ROUND), Relaxed);
        Sitting { desk, start, signature }
    }

    /// How many steps a member posts ahead of what it reads.
    #[inline(always)]
    pub fn lead(desk: &Desk) -> u64 {
        // Ranks that share cores should each do as much as they can in a turn.
        if desk.crowded { Slots::MOST_AHEAD.min(super::CELLS as u64 / 2) } else { 1 }
    }

    /// Waits until this member can post in `step`.
    #[inline(always)]
    pub fn room(&self, step: u64) -> impl Future<Output = ()> {
        Polling(
            #[inline(always)]
            move || {
                while !self.desk.slots.has_room(self.start + step) {
                    if self.must_wait_for_room(self.start + step) {
                        return Poll::Pending;
                    }
                }
                Poll::Ready(())
            },
        )
    }

    /// Where to write the `len` bytes of a post for which there is [`room`](Self::room), and that starts with the
    /// bytes of `source` at `offset`.
    #[inline(always)]
    pub fn draft(&self, step: u64, len: usize, source: &Buffer, offset: usize) -> Span<'a> {
        let (slots, step) = (&self.desk.slots, self.start + step);
        debug_assert!(slots.has_room(step));
        let source = || source.as_contiguous().map_or(0, |start| start.addr() + offset);
        // SAFETY: every member has left the slot's last post, and none reads it again before the next.
        unsafe { slots.own().place_for(self.host(self.desk.rank, step), Slots::slot_of(step), len, source) }
    }

    /// Publishes the draft.
    #[inline(always)]
    pub fn post(&self, step: u64, draft: Span) {
        self.desk.slots.own().note_place(Slots::slot_of(self.start + step), draft);
        self.desk.slots.post(self.start + step, self.signature.0, draft.len() > SHORT);
        self.ring();
        // The next operation is probably like this one, and its post then need not wait for its lines.
        let next = self.start + ROUND;
        if step == 0 && self.desk.slots.is_known_free(next) {
            self.desk.slots.own().claim(Slots::slot_of(next), draft.len());
        }
    }

    #[inline(always)]
    pub fn post_bytes(&self, step: u64, data: &Buffer, bytes: Range<usize>) {
        let draft = self.draft(step, bytes.len(), data, bytes.start);
        draft.pack_shared(data, bytes.start);
        self.post(step, draft);
    }

    /// Waits for the posts of some members.
    #[inline(always)]
    pub fn arrival(
        &self,
        step: u64,
        mut members: impl Iterator<Item = u32> + Unpin,
    ) -> impl Future<Output = Result<()>> {
        let (step, mut awaited, mut polls) = (self.start + step, members.next(), 0u32);
        Polling(
            #[inline(always)]
            move || {
                let mut spins = if polls == 0 { self.spins() } else { 0 };
                while let Some(member) = awaited {
                    match self.desk.slots.look(member, step) {
                        Some(theirs) if theirs == self.signature.0 => awaited = members.next(),
                        Some(theirs) if self.is_only_marked(theirs) => awaited = members.next(),
                        Some(theirs) => return Poll::Ready(Err(self.disagreement(member, theirs))),
                        None if spins > 0 => {
                            spins -= 1;
                            std::hint::spin_loop();
                        }
                        None if self.has_just_asked_to_be_woken(member) => {}
                        None => {
                            polls = polls.saturating_add(1);
                            return self.keep_waiting(member, step, polls);
                        }
                    }
                }
                Poll::Ready(Ok(()))
            },
        )
    }

    /// Notes that the posts of all others have arrived, so they have left every earlier operation.
    #[inline(always)]
    pub fn all_are_here(&self) {
        self.desk.slots.all_have_reached(self.start);
    }

    /// Notes that one other member's post has arrived.
    #[inline(always)]
    pub fn root_is_here(&self) {
        if self.desk.size == 2 {
            self.all_are_here();
        }
    }

    /// In a run of one-way operations, asks for the next posts of `len` bytes: their writers may well be ahead.
    #[inline(always)]
    pub fn look_ahead(&self, members: impl Iterator<Item = u32>, len: usize) {
        let is_in_run = self.desk.last_one_way.load(Relaxed) + ROUND == self.start;
        self.desk.last_one_way.store(self.start, Relaxed);
        // To ask for a line that has yet to be written would only slow its writer down.
        let is_ahead = |&member: &u32| self.desk.slots.look(member, self.start).is_some();
        for member in members.take_while(|_| is_in_run && len <= SHORT).filter(is_ahead) {
            let surface = &self.desk.slots.members()[member as usize];
            (1..=OPERATIONS_AHEAD).for_each(|ahead| surface.prefetch(Slots::slot_of(self.start + ahead * ROUND), len));
        }
    }

    /// The `len` bytes of a post that has arrived, or of this member's own. Use them only until leaving the step.
    #[inline(always)]
    pub fn read(&self, member: u32, step: u64, len: usize) -> Span<'a> {
        let step = self.start + step;
        debug_assert!(self.desk.slots.look(member, step).is_some());
        // SAFETY: the owner does not write the slot again until our mark has passed the step.
        unsafe {
            self.desk.slots.members()[member as usize].payload(self.host(member, step), Slots::slot_of(step), len)
        }
    }

    /// In a team of two, each member now takes over the cell that it has read, whose lines are in its cache.
    ///
    /// Both must have posted `len` bytes in the step and read the other's. Their signatures matched, so both get here.
    #[inline(always)]
    pub fn trade_places(&self, step: u64, len: usize) {
        if len > SHORT && self.desk.size == 2 {
            let traded = &self.desk.traded;
            traded.store(traded.load(Relaxed) ^ 1 << Slots::cell_of(self.start + step), Relaxed);
        }
    }

    /// The desk that has the cell for a member's long payload.
    #[inline(always)]
    fn host(&self, member: u32, step: u64) -> &'a Surface {
        &self.desk.slots.members()[(member ^ self.desk.traded.load(Relaxed) >> Slots::cell_of(step) & 1) as usize]
    }

    /// Ends this member's part in the steps below `step`, which is not the operation's end.
    #[inline(always)]
    pub fn leave_before(&self, step: u64) {
        if step > 0 {
            self.desk.slots.leave(self.start + step);
            self.desk.engine.desks.count_step();
            self.ring();
        }
    }

    #[inline(always)]
    fn spins(&self) -> u32 {
        if self.desk.engine.patience.yields_at_once() { 0 } else { SPINS }
    }

    #[inline(always)]
    fn ring(&self) {
        for (place, bell) in self.desk.bells.iter().enumerate() {
            if bell.is_set() {
                self.wake_if_awaited(place);
            }
        }
    }

    /// To wake every sleeper for each post would cost a team p² wake-ups a step.
    #[cold]
    fn wake_if_awaited(&self, place: usize) {
        let Desk { slots, bells, rank, .. } = self.desk;
        if slots.sleeps_for(place as u32 + u32::from(place as u32 >= *rank), *rank) {
            bells[place].ring();
        }
    }

    /// Tells `member` if this rank is falling asleep for it. After a yes, the caller must look once more.
    #[inline(never)]
    fn has_just_asked_to_be_woken(&self, member: u32) -> bool {
        let is_news = self.desk.engine.bell.is_some_and(Bell::is_set) && self.desk.slots.sleep_for(member);
        if is_news {
            // ORDERING(awaited): pairs with the fence in `Bell::is_set`. We see its post, or it sees our word.
            fence(SeqCst);
        }
        is_news
    }

    #[inline(never)]
    fn must_wait_for_room(&self, step: u64) -> bool {
        let Some(member) = self.desk.slots.blocker(step) else { return false };
        self.desk.miss(member);
        self.note_wait(None);
        // Each look takes the mark's line from a member that has posts enough to read, and so slows it down.
        (0..self.spins()).for_each(|_| std::hint::spin_loop());
        !self.has_just_asked_to_be_woken(member)
    }

    #[inline(always)]
    fn note_wait(&self, member: Option<u32>) {
        let desk = self.desk;
        let rank = move || member.map(|member| desk.ranks_in_comm[member as usize]);
        desk.engine.note(move || Clue::Collective {
            context: desk.context,
            member: rank(),
            desk: std::ptr::from_ref(desk).addr(),
        });
    }

    #[inline(never)]
    fn keep_waiting(&self, member: u32, step: u64, polls: u32) -> Poll<Result<()>> {
        self.note_wait(Some(member));
        let slots = &self.desk.slots;
        self.desk.engine.note_awaited(|| self.desk.group.process(self.desk.ranks_in_comm[member as usize]), step);
        self.desk.miss(member);
        let is_falling_asleep = self.desk.engine.bell.is_some_and(Bell::is_set);
        if polls < POLLS_BEFORE_DOUBT && !is_falling_asleep {
            return Poll::Pending;
        }
        slots.declare(self.start, self.signature.unmarked().0);
        // Of two members that declare at once, one must see the other.
        fence(SeqCst);
        match slots.absence(member, self.start, step, self.signature.unmarked().0) {
            None => Poll::Pending,
            Some(Absence::WaitsAs(theirs)) => Poll::Ready(Err(self.disagreement(member, theirs))),
            Some(Absence::WentOn) => {
                let rank = self.desk.ranks_in_comm[member as usize];
                let cause = format!("rank {rank} has left this collective without sending what this rank waits for");
                Poll::Ready(Err(Error::new(ErrorClass::NotSame, cause).with_cure(SAME_ORDER)))
            }
        }
    }

    /// Whether a signature differs from ours just in the mark of [`devices`](super::devices), which is then noted.
    #[cold]
    fn is_only_marked(&self, theirs: u64) -> bool {
        let agrees = Signature(theirs).unmarked() == self.signature.unmarked();
        self.desk.has_devices.fetch_or(agrees, Relaxed);
        agrees
    }

    #[cold]
    fn disagreement(&self, member: u32, theirs: u64) -> Error {
        let ranks = self.desk.engine.job_size();
        self.signature.disagreement(self.desk.ranks_in_comm[member as usize], Signature(theirs), ranks)
    }
}

impl Drop for Sitting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.desk.slots.leave(self.desk.next_step.load(Relaxed));
        self.ring();
    }
}

/// As `poll_fn`, whose `poll` is not always inlined.
struct Polling<F>(F);

impl<T, F: FnMut() -> Poll<T> + Unpin> Future for Polling<F> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        self.0()
    }
}
