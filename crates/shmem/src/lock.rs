//! Locks, as a queue of PEs that each wait on their own memory (Mellor-Crummey and Scott), so they go in order.
//!
//! A lock's `long` is two words. The first counts on one PE only, the lock's home, and names the last PE in the queue.
//! The second is each PE's place in the queue. PEs are stored as their number plus one, so a zeroed lock is free.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use volley_engine::Result;

use crate::call::{Call, Op, bad};
use crate::lifetime::THREAD_MULTIPLE;
use crate::pe::{Pe, Spot, Use};

/// A thread of this PE holds the lock or is in the queue.
const CLAIMED: u32 = 1 << 31;
/// The PE before this one has passed the lock on.
const GRANTED: u32 = 1 << 30;
/// The PE after this one.
const NEXT: u32 = GRANTED - 1;

struct Lock<'a> {
    me: &'a Pe,
    tail: Spot<'a>,
    place: &'a AtomicU32,
    /// This PE, as the words name it.
    name: u32,
}

impl<'a> Lock<'a> {
    fn at(me: &'a Pe, address: *mut u8) -> Result<Self> {
        let own = me.locate_word("lock", address, size_of::<u64>(), me.number, Use::Write)?;
        // An array of locks is spread over all PEs.
        let home = (own.offset / size_of::<u64>() % me.peers.len()) as u32;
        let tail = me.locate("lock", address, size_of::<u32>(), home, Use::Write)?;
        // SAFETY: the `long` is aligned and symmetric, and only atomics touch it.
        let place = unsafe { AtomicU32::from_ptr(address.cast::<u32>().add(1)) };
        Ok(Lock { me, tail, place, name: me.number + 1 })
    }

    /// Updates the place of the PE of that name, and gives its old value.
    fn update_place(&self, name: u32, op: Op, operands: [u32; 2]) -> Result<u32> {
        self.me.fetch(self.place_of(name)?, op, operands)
    }

    fn place_of(&self, name: u32) -> Result<Spot<'a>> {
        if name as usize > self.me.peers.len() {
            return Err(bad!(
                "the lock holds a value that no lock routine wrote",
                "set it to 0 on all PEs before its first use"
            ));
        }
        self.me.locate("lock", self.place.as_ptr().cast(), size_of::<u32>(), name - 1, Use::Write)
    }

    fn await_place(&self, is_wanted: impl Fn(u32) -> bool) -> u32 {
        // ORDERING(lock-passed): pairs with the update by which another PE sets the bits.
        self.me.wait_for(|| Some(self.place.load(Acquire)).filter(|&place| is_wanted(place)))
    }

    /// A PE has one place, so its threads take turns at it.
    fn try_claim(&self) -> Result<bool> {
        Ok(self.update_place(self.name, Op::CompareSwap, [CLAIMED, 0])? == 0)
    }

    fn vacate(&self) -> Result<()> {
        self.update_place(self.name, Op::Swap, [0; 2]).map(drop)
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
        let before = self.me.fetch(self.tail, Op::Swap, [self.name; 2])?;
        if before != 0 {
            self.me.post(self.place_of(before)?, Op::Add, self.name)?;
            self.await_place(|place| place & GRANTED != 0);
        }
        Ok(())
    }

    fn try_set(&self) -> Result<bool> {
        if self.try_claim()? {
            if self.me.fetch(self.tail, Op::CompareSwap, [self.name, 0])? == 0 {
                return Ok(true);
            }
            self.vacate()?;
        }
        self.me.engine.progress();
        Ok(false)
    }

    fn clear(&self) -> Result<()> {
        let place = self.place.load(Acquire);
        if place & CLAIMED == 0 {
            return Err(bad!("this PE does not hold the lock", "clear a lock once, on the PE that has set it"));
        }
        self.me.complete()?;
        fence(SeqCst);
        if place & NEXT != 0 || self.me.fetch(self.tail, Op::CompareSwap, [0, self.name])? != self.name {
            let next = self.await_place(|place| place & NEXT != 0) & NEXT;
            self.me.post(self.place_of(next)?, Op::Add, GRANTED)?;
        }
        self.vacate()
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
