//! A lock that is free for a thread that has it to itself.
//!
//! An atomic read-modify-write waits for all earlier stores, and after a send those are stores to lines that
//! another core holds. So a thread that takes the lock many times in a row gets a bias, and from then on enters with
//! plain loads and stores. Another thread withdraws the bias, and pays with `membarrier` for the fence that the
//! favoured thread skips.

use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{
    AtomicBool, AtomicPtr, NOBODY, TURNS_FOR_A_BIAS, UnsafeCell, YIELDS_TO_A_BUSY_THREAD, has_heavy_fence, heavy_fence,
    light_fence, spin_until, this_thread,
};

const LOOKS_FOR_A_BUSY_THREAD: u32 = 4;

/// Each favoured thread has a flag of its own: one that acts on a stale bias must not clear its successor's.
#[repr(align(128))]
pub struct Seat {
    pub thread: usize,
    pub inside: AtomicBool,
}

fn nobody() -> *mut Seat {
    ptr::from_ref::<Seat>(&NOBODY).cast_mut()
}

/// Guarded by `taken`.
#[derive(Default)]
struct Record {
    last_thread: usize,
    turns: u32,
    #[expect(clippy::vec_box, reason = "seats must not move")]
    seats: Vec<Box<Seat>>,
}

/// A mutual-exclusion lock for short sections that never block. It is not reentrant.
pub struct BiasedLock<T> {
    /// `NOBODY`, or one of `record.seats`. Changed only under `taken`.
    favoured: AtomicPtr<Seat>,
    taken: AtomicBool,
    contended: AtomicBool,
    record: UnsafeCell<Record>,
    value: UnsafeCell<T>,
}

// SAFETY: `lock` gives one thread at a time access to the cells.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        // Registering is quick only while the process has one thread, so it is done as early as possible.
        has_heavy_fence();
        BiasedLock {
            favoured: AtomicPtr::new(nobody()),
            taken: AtomicBool::new(false),
            contended: AtomicBool::new(false),
            record: UnsafeCell::default(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    fn favoured(&self) -> &Seat {
        // SAFETY: seats live as long as the lock.
        unsafe { &*self.favoured.load(Acquire) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        let seat = self.favoured();
        if seat.thread == this_thread() && !seat.inside.load(Relaxed) {
            seat.inside.store(true, Relaxed);
            // ORDERING(bias): pairs with the heavy fence in `withdraw_bias`. It sees our flag, or we see its change.
            light_fence();
            if ptr::eq(self.favoured(), seat) {
                return Guard { lock: self, held: &seat.inside };
            }
            seat.inside.store(false, Release);
        }
        Guard { lock: self, held: self.lock_without_bias() }
    }

    /// Whether threads are taking turns at the lock, so that one that only waits should make way.
    #[inline(always)]
    pub fn is_contended(&self) -> bool {
        self.contended.load(Relaxed)
    }

    /// Returns the flag whose clearing unlocks.
    #[cold]
    fn lock_without_bias(&self) -> &AtomicBool {
        let me = this_thread();
        self.make_way();
        spin_until(|| !self.taken.load(Relaxed) && !self.taken.swap(true, Acquire));
        self.withdraw_bias(me);
        // SAFETY: we hold `taken`.
        let record = unsafe { &mut *self.record.get() };
        if record.last_thread != me {
            self.contended.store(record.last_thread != 0, Relaxed);
            (record.last_thread, record.turns) = (me, 0);
        }
        record.turns = record.turns.saturating_add(1);
        if record.turns < TURNS_FOR_A_BIAS {
            return &self.taken;
        }
        self.contended.store(false, Relaxed);
        if !has_heavy_fence() {
            return &self.taken;
        }
        if !record.seats.iter().any(|seat| seat.thread == me) {
            record.seats.push(Box::new(Seat { thread: me, inside: AtomicBool::new(false) }));
        }
        let seat = record.seats.iter().find(|seat| seat.thread == me).expect("it was just added");
        seat.inside.store(true, Relaxed);
        self.favoured.store(ptr::from_ref::<Seat>(seat).cast_mut(), Release);
        let inside = &self.favoured().inside;
        self.taken.store(false, Release);
        inside
    }

    /// Threads that take turns call by call all run slowly, so a newcomer leaves a busy thread a short stint.
    fn make_way(&self) {
        let is_held = |_| {
            std::hint::spin_loop();
            self.favoured().inside.load(Relaxed) || self.taken.load(Relaxed)
        };
        if !self.taken.load(Relaxed) && ptr::eq(self.favoured(), nobody()) {
            return;
        }
        for _ in 0..YIELDS_TO_A_BUSY_THREAD {
            if !(0..LOOKS_FOR_A_BUSY_THREAD).any(is_held) {
                return;
            }
            std::thread::yield_now();
        }
    }

    fn withdraw_bias(&self, me: usize) {
        let seat = self.favoured();
        if ptr::eq(seat, nobody()) {
            return;
        }
        if seat.thread == me {
            self.taken.store(false, Release);
            panic!("a thread tried to take a lock that it holds");
        }
        self.favoured.store(nobody(), Relaxed);
        heavy_fence();
        // ORDERING(lock): pairs with the Release in `Guard::drop`.
        spin_until(|| !seat.inside.load(Acquire));
    }
}

impl<T: Default> Default for BiasedLock<T> {
    fn default() -> Self {
        BiasedLock::new(T::default())
    }
}

/// Access to the value, until it is dropped.
pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    held: &'a AtomicBool,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a guard proves that the lock is held.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: a guard proves that the lock is held, and there is one guard at a time.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // ORDERING(lock): pairs with the Acquires in `lock_without_bias` and `withdraw_bias`.
        self.held.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_the_bias_moves_between_threads() {
        let lock = BiasedLock::new(0);
        let bursts = |thread: u32| (0..300).map(move |burst| (burst * 37 + thread * 11) % (3 * TURNS_FOR_A_BIAS));
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let lock = &lock;
                scope.spawn(move || {
                    for turns in bursts(thread) {
                        for _ in 0..turns {
                            let mut count = lock.lock();
                            let before = std::hint::black_box(*count);
                            std::hint::spin_loop();
                            *count = before + 1;
                        }
                        std::thread::yield_now();
                    }
                });
            }
        });
        assert_eq!(*lock.lock(), (0..4).flat_map(bursts).sum::<u32>());
    }
}
