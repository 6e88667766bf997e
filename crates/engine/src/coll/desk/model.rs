//! Model checks of the slot protocol, over every interleaving and weak ordering that loom knows.

use std::sync::atomic::Ordering;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, fence};
use loom::thread;

use super::slots::{Absence, ROUND, Word, Words};

/// So few that every test wraps round.
const SLOTS: usize = 2;
type Slots<const CELLS: usize = SLOTS> = super::slots::Slots<Surface, SLOTS, CELLS>;

#[derive(Default)]
struct Memory {
    words: [AtomicU64; 4 + 2 * SLOTS],
    /// Loom reports any access to these that is not ordered.
    payloads: [UnsafeCell<u64>; SLOTS],
}

// SAFETY: loom runs one thread at a time, and checks each access to the cells.
unsafe impl Sync for Memory {}

type Surface = std::sync::Arc<Memory>;

fn index_of(word: Word) -> usize {
    match word {
        Word::Mark => 0,
        Word::WaitingIn => 1,
        Word::WaitingAs => 2,
        Word::Awaited => 3,
        Word::Step(slot) => 4 + slot,
        Word::Signature(slot) => 4 + SLOTS + slot,
    }
}

impl Words for Surface {
    fn load(&self, word: Word, order: Ordering) -> u64 {
        self.words[index_of(word)].load(order)
    }

    fn store(&self, word: Word, value: u64, order: Ordering) {
        self.words[index_of(word)].store(value, order);
    }
}

struct Member<const CELLS: usize = SLOTS> {
    slots: Slots<CELLS>,
    rank: u32,
}

impl<const CELLS: usize> Member<CELLS> {
    /// The step serves as the payload and as the signature.
    fn post(&self, step: u64) {
        while !self.slots.has_room(step) {
            thread::yield_now();
        }
        // SAFETY: loom checks the access.
        self.slots.own().payloads[Slots::<CELLS>::cell_of(step)].with_mut(|cell| unsafe { *cell = step });
        self.slots.post(step, step, true);
    }

    fn read(&self, member: u32, step: u64) {
        while self.slots.look(member, step).is_none() {
            thread::yield_now();
        }
        assert_eq!(self.slots.look(member, step), Some(step));
        let payload = &self.slots.members()[member as usize].payloads[Slots::<CELLS>::cell_of(step)];
        // SAFETY: loom checks the access.
        assert_eq!(payload.with(|cell| unsafe { *cell }), step);
    }

    fn bcast(&self, root: u32, step: u64, next: u64) {
        if self.rank == root {
            self.post(step)
        } else {
            self.read(root, step)
        }
        self.slots.leave(next);
    }
}

fn check(members: u32, preemptions: Option<usize>, program: fn(&Member)) {
    check_with_cells(members, preemptions, program);
}

fn check_with_cells<const CELLS: usize>(members: u32, preemptions: Option<usize>, program: fn(&Member<CELLS>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = preemptions;
    model.check(move || {
        let desks: Box<[Surface]> = (0..members).map(|_| Surface::default()).collect();
        let member = |rank| Member { slots: Slots::new(desks.clone(), rank), rank };
        let others: Vec<_> = (1..members).map(member).map(|member| thread::spawn(move || program(&member))).collect();
        program(&member(0));
        others.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_root_never_overwrites_what_is_being_read() {
    check(2, None, |member| (ROUND..ROUND + 4).for_each(|step| member.bcast(0, step, step + 1)));
}

#[test]
fn slots_that_share_a_cell_take_turns() {
    check_with_cells::<1>(2, None, |member| (ROUND..ROUND + 3).for_each(|step| member.bcast(0, step, step + 1)));
}

#[test]
fn a_root_waits_for_its_slowest_reader() {
    // Loom cannot schedule two threads that spin, so here nobody waits: each does what it can and stops.
    check(3, Some(4), |member| {
        for start in (1..=3).map(|round| round * ROUND) {
            let can_go_on =
                if member.rank == 0 { member.slots.has_room(start) } else { member.slots.look(0, start).is_some() };
            if !can_go_on {
                return;
            }
            member.bcast(0, start, start + ROUND);
        }
    });
}

#[test]
fn the_posts_of_all_prove_that_earlier_slots_are_free() {
    check(2, Some(4), |member| {
        for start in (1..=3).map(|round| round * ROUND) {
            member.post(start);
            member.read(1 - member.rank, start);
            member.slots.all_have_reached(start);
            member.slots.leave(start + ROUND);
        }
    });
}

#[test]
fn a_member_that_agrees_is_never_blamed() {
    check(2, None, |member| {
        if member.rank == 0 {
            member.slots.declare(ROUND, ROUND);
            member.bcast(0, ROUND, 2 * ROUND);
            member.slots.declare(2 * ROUND, 2 * ROUND);
        } else {
            assert_eq!(member.slots.absence(0, ROUND, ROUND, ROUND), None);
        }
    });
}

#[test]
fn a_member_that_disagrees_is_found_out() {
    check(2, None, |member| {
        if member.rank == 0 {
            member.slots.declare(ROUND, 7);
            return member.slots.leave(2 * ROUND);
        }
        loop {
            match member.slots.absence(0, ROUND, ROUND, 8) {
                Some(absence) => break assert_eq!(absence, Absence::WaitsAs(7)),
                None => thread::yield_now(),
            }
        }
    });
}

#[test]
fn a_sleeper_sees_the_post_or_is_woken() {
    loom::model(|| {
        let desks: Box<[Surface]> = (0..2).map(|_| Surface::default()).collect();
        let [poster, sleeper] = [0, 1].map(|rank| <Slots>::new(desks.clone(), rank));
        let wakes = thread::spawn(move || {
            poster.post(ROUND, ROUND, false);
            fence(Ordering::SeqCst);
            poster.sleeps_for(1, 0)
        });
        assert!(sleeper.sleep_for(0));
        fence(Ordering::SeqCst);
        let sees = sleeper.look(0, ROUND).is_some();
        assert!(wakes.join().unwrap() || sees);
    });
}
