//! The objects of one kind by handle. Slots never move, so a lookup takes no lock.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::handle::{Handle, Object};
use crate::lock;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicPtr, AtomicU32};

const INDEX_BITS: u32 = 22;
const GENERATIONS: u32 = 1 << (28 - INDEX_BITS);
pub const CAPACITY: u32 = 1 << INDEX_BITS;
const CHUNK: usize = 1024;
/// A freed slot waits behind this many others, so a handle comes back only after thousands of frees.
const QUARANTINE: u32 = 128;

#[derive(Default)]
struct Slot {
    /// The handle while the object lives. Afterwards, the next generation and the next free slot, under kind 0.
    state: AtomicU32,
    object: AtomicPtr<()>,
}

/// The free slots are a queue, linked through their states.
struct Free {
    first: u32,
    last: u32,
    count: u32,
    never_used: u32,
}

/// Starts as all zeros, so a static one takes no room in the library's file.
pub struct Table<T> {
    chunks: [AtomicPtr<[Slot; CHUNK]>; CAPACITY as usize / CHUNK],
    free: Mutex<Free>,
    objects: PhantomData<Arc<T>>,
}

impl<T: Object> Table<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            free: Mutex::new(Free { first: 0, last: 0, count: 0, never_used: 0 }),
            objects: PhantomData,
        }
    }

    #[inline(always)]
    fn slot(&self, bits: u32) -> Option<&Slot> {
        let index = (bits % CAPACITY) as usize;
        // ORDERING(chunk): pairs with the store in `reserve`.
        // SAFETY: a chunk is never freed.
        let chunk = unsafe { self.chunks[index / CHUNK].load(Acquire).as_ref() }?;
        Some(&chunk[index % CHUNK])
    }

    fn used_slot(&self, bits: u32) -> &Slot {
        self.slot(bits).expect("its chunk was made when it was reserved")
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Option<NonNull<T>> {
        // ORDERING(slot): pairs with the store in `insert`.
        let slot = self.slot(handle.bits()).filter(|slot| slot.state.load(Acquire) == handle.bits())?;
        // A free slot's state can equal a wrong handle, but then its object is null.
        NonNull::new(slot.object.load(Relaxed).cast())
    }

    /// Takes a slot out of use, and returns its generation and index.
    fn reserve(&self) -> Option<u32> {
        let mut free = lock(&self.free);
        if free.count > QUARANTINE || (free.count > 0 && free.never_used == CAPACITY) {
            let index = free.first;
            let state = self.used_slot(index).state.load(Relaxed);
            (free.first, free.count) = (state % CAPACITY, free.count - 1);
            return Some(state - state % CAPACITY + index);
        }
        let index = free.never_used;
        let chunk = self.chunks.get(index as usize / CHUNK)?;
        if chunk.load(Relaxed).is_null() {
            let slots: Box<[Slot]> = (0..CHUNK).map(|_| Slot::default()).collect();
            // ORDERING(chunk): pairs with the load in `slot`.
            chunk.store(Box::into_raw(slots).cast(), Release);
        }
        free.never_used += 1;
        Some(index)
    }

    pub fn insert(&self, make: impl FnOnce(Handle) -> Arc<T>) -> Option<Handle> {
        let handle = Handle::pack(T::KIND, self.reserve()?);
        let slot = self.used_slot(handle.bits());
        slot.object.store(Arc::into_raw(make(handle)).cast_mut().cast(), Relaxed);
        // ORDERING(slot): pairs with the load in `get`, which then sees the whole object.
        slot.state.store(handle.bits(), Release);
        Some(handle)
    }

    pub fn remove(&self, handle: Handle) -> Option<Arc<T>> {
        let mut free = lock(&self.free);
        let object = self.get(handle)?;
        let (index, slot) = (handle.bits() % CAPACITY, self.used_slot(handle.bits()));
        slot.object.store(ptr::null_mut(), Relaxed);
        slot.state.store((handle.bits() / CAPACITY + 1) % GENERATIONS * CAPACITY, Relaxed);
        if free.count == 0 {
            free.first = index;
        } else {
            let last = &self.used_slot(free.last).state;
            last.store(last.load(Relaxed) + index, Relaxed);
        }
        (free.last, free.count) = (index, free.count + 1);
        // SAFETY: this is the count that `insert` put in the slot, and the lock lets one caller take it.
        Some(unsafe { Arc::from_raw(object.as_ptr()) })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    struct Group(usize);
    crate::handle::object!(Group);

    #[test]
    fn live_handles_find_their_objects_and_freed_ones_find_nothing() {
        let (mut live, mut freed, mut seed) = (Vec::new(), HashSet::new(), 1usize);
        for step in 0..12_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            if live.is_empty() || (seed >> 40) % 8 < 5 {
                let handle = Handle::insert(Group(step)).unwrap();
                assert!(!freed.contains(&handle), "{handle} came back at step {step}");
                live.push((handle, step));
            } else {
                let (handle, made) = live.swap_remove((seed >> 20) % live.len());
                assert_eq!(handle.remove::<Group>().unwrap().0, made);
                freed.insert(handle);
            }
        }
        assert!(live.len() > CHUNK);
        assert!(live.iter().all(|&(handle, made)| handle.get::<Group>().unwrap().0 == made));
        assert!(freed.iter().all(|handle| handle.get::<Group>().is_err() && handle.remove::<Group>().is_err()));
    }
}
