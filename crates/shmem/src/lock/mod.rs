//! Locks. A lock's `long` is two words of a [`Queue`]: the tail, which counts only on the lock's home, and a place.

mod queue;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use queue::{CLAIMED, Queue, Word};
use volley_engine::{Error, Result};

use crate::call::{Call, Op, bad};
use crate::lifetime::THREAD_MULTIPLE;
use crate::pe::{Pe, Spot, Use};

struct Lock<'a> {
    me: &'a Pe,
    tail: Spot<'a>,
    place: &'a AtomicU32,
}

impl<'a> Lock<'a> {
    fn at(me: &'a Pe, address: *mut u8) -> Result<Self> {
        let own = me.locate_word("lock", address, size_of::<u64>(), me.number, Use::Write)?;
        // An array of locks is spread over all PEs.
        let home = (own.offset / size_of::<u64>() % me.peers.len()) as u32;
        let tail = me.locate("lock", address, size_of::<u32>(), home, Use::Write)?;
        // SAFETY: the `long` is aligned and symmetric, and only atomics touch it.
        let place = unsafe { AtomicU32::from_ptr(address.cast::<u32>().add(1)) };
        Ok(Lock { me, tail, place })
    }

    fn locate(&self, word: Word) -> Result<Spot<'a>> {
        let Word::Place(name) = word else { return Ok(self.tail) };
        if name as usize > self.me.peers.len() {
            return Err(bad!(
                "the lock holds a value that no lock routine wrote",
                "set it to 0 on all PEs before its first use"
            ));
        }
        self.me.locate("lock", self.place.as_ptr().cast(), size_of::<u32>(), name - 1, Use::Write)
    }

    fn set(&self) -> Result<()> {
        while !self.try_claim()? {
            if self.me.thread_level != THREAD_MULTIPLE {
                return Err(bad!(
                    "this PE holds the lock already, or the lock did not start as 0",
                    "set it to 0 on all PEs before its first use, and clear it before setting it again"
                ));
            }
            self.await_place(|place| place == 0);
        }
        self.line_up()
    }

    fn try_set(&self) -> Result<bool> {
        let is_taken = self.try_take()?;
        if !is_taken {
            self.me.engine.progress();
        }
        Ok(is_taken)
    }

    fn clear(&self) -> Result<()> {
        let place = self.place.load(Acquire);
        if place & CLAIMED == 0 {
            return Err(bad!("this PE does not hold the lock", "clear a lock once, on the PE that has set it"));
        }
        self.me.complete()?;
        fence(SeqCst);
        self.pass_on(place)
    }
}

impl Queue for Lock<'_> {
    type Error = Error;

    fn name(&self) -> u32 {
        self.me.number + 1
    }

    fn swap(&self, word: Word, new: u32) -> Result<u32> {
        self.me.fetch(self.locate(word)?, Op::Swap, [new; 2])
    }

    fn compare_swap(&self, word: Word, expected: u32, new: u32) -> Result<u32> {
        self.me.fetch(self.locate(word)?, Op::CompareSwap, [new, expected])
    }

    fn add(&self, word: Word, bits: u32) -> Result<()> {
        self.me.post(self.locate(word)?, Op::Add, bits)
    }

    fn await_place(&self, is_wanted: impl Fn(u32) -> bool) -> u32 {
        // ORDERING(lock-passed): pairs with the update by which another PE sets the bits.
        self.me.wait_for(|| Some(self.place.load(Acquire)).filter(|&place| is_wanted(place)))
    }
}

/// Returns whether it has the lock.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_lock(call: &'static Call, address: *mut u8) -> bool {
    call.run(|me| {
        Lock::at(me, address).and_then(|lock| if call.waits { lock.set().map(|()| true) } else { lock.try_set() })
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_unlock(call: &'static Call, address: *mut u8) {
    call.run(|me| Lock::at(me, address)?.clear())
}
