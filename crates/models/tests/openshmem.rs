//! The queue of an OpenSHMEM lock under loom.

#[path = "../../shmem/src/lock/queue.rs"]
mod queue;

use std::convert::Infallible;
use std::sync::atomic::Ordering::{Acquire, SeqCst};

use loom::sync::atomic::AtomicU32;
use queue::{CLAIMED, Queue, Word};
use volley_models::{Guarded, check, spin_until};

#[derive(Default)]
struct Memory {
    /// The tail, and then the places.
    words: [AtomicU32; 4],
    guarded: Guarded,
}

struct Pe<'a>(&'a Memory, u32);

impl Pe<'_> {
    fn cell(&self, word: Word) -> &AtomicU32 {
        &self.0.words[if let Word::Place(name) = word { name as usize } else { 0 }]
    }
}

impl Queue for Pe<'_> {
    type Error = Infallible;

    fn name(&self) -> u32 {
        self.1
    }

    fn swap(&self, word: Word, new: u32) -> Result<u32, Infallible> {
        Ok(self.cell(word).swap(new, SeqCst))
    }

    fn compare_swap(&self, word: Word, expected: u32, new: u32) -> Result<u32, Infallible> {
        Ok(self.cell(word).compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old))
    }

    fn add(&self, word: Word, bits: u32) -> Result<(), Infallible> {
        self.cell(word).fetch_add(bits, SeqCst);
        Ok(())
    }

    fn await_place(&self, is_wanted: impl Fn(u32) -> bool) -> u32 {
        spin_until(|| Some(self.cell(Word::Place(self.1)).load(Acquire)).filter(|&place| is_wanted(place)))
    }
}

#[test]
fn the_lock_excludes_and_reaches_every_waiter() {
    // A thread's PE, and for each of its turns whether it waits or only tries.
    const ROLES: [&[(u32, &[bool])]; 5] = [
        &[(1, &[true, true]), (2, &[true])],
        &[(1, &[true]), (2, &[false, true])],
        &[(1, &[true]), (2, &[true]), (3, &[true])],
        &[(1, &[true]), (1, &[true]), (2, &[true])],
        &[(1, &[true]), (1, &[false]), (2, &[true])],
    ];
    for roles in ROLES {
        check(if roles.len() == 2 { 5 } else { 2 }, Memory::default, roles, |memory, _, (name, turns)| {
            let pe = Pe(memory, name);
            for &waits in turns {
                if waits {
                    while pe.try_claim() == Ok(false) {
                        pe.await_place(|place| place == 0);
                    }
                    let Ok(()) = pe.line_up();
                } else if pe.try_take() == Ok(false) {
                    continue;
                }
                memory.guarded.touch(true);
                let place = pe.await_place(|_| true);
                assert_ne!(place & CLAIMED, 0);
                let Ok(()) = pe.pass_on(place);
            }
        });
    }
}
