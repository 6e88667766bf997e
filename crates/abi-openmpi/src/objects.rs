//! The addresses of the objects that stand for predefined handles.
//!
//! No handle is ever read through, so a wrong one gives an error and not a crash. The public library's constructor
//! fills both tables before any call can read them.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use volley_binding::{Handle, Word};

const HANDLE_BITS: u32 = 10;
const SLOTS: usize = 512;
/// No object is smaller, so neighbours have different slots.
const SMALLEST_OBJECT: usize = 256;

/// A hash table with linear probing. An entry is an address above a handle, or 0.
static HANDLES: [AtomicI64; SLOTS] = [const { AtomicI64::new(0) }; _];
static ADDRESSES: [AtomicI64; 1 << HANDLE_BITS] = [const { AtomicI64::new(0) }; _];

#[inline(always)]
fn slot(address: Word, probe: usize) -> &'static AtomicI64 {
    &HANDLES[(address as usize / SMALLEST_OBJECT + probe) % SLOTS]
}

/// Records that the object at `address` stands for `handle`.
pub fn define(address: Word, handle: Handle) {
    ADDRESSES[handle.bits() as usize].store(address, Relaxed);
    // A library that was unloaded and loaded again finds its old entries, which it may replace.
    let is_free = |slot: &&AtomicI64| slot.load(Relaxed) == 0 || slot.load(Relaxed) >> HANDLE_BITS == address;
    let free = (0..SLOTS).map(|probe| slot(address, probe)).find(is_free).expect("more slots than objects");
    free.store(address << HANDLE_BITS | Word::from(handle.bits()), Relaxed);
}

#[inline(always)]
pub fn address_of(handle: Handle) -> Option<Word> {
    Some(ADDRESSES.get(handle.bits() as usize)?.load(Relaxed))
}

#[inline(always)]
fn unpack(entry: Word, address: Word) -> Option<Handle> {
    (entry >> HANDLE_BITS == address).then_some(Handle::from_bits(entry as u32 % (1 << HANDLE_BITS)))
}

/// The handle for an address, or an invalid one.
#[inline(always)]
pub fn handle_at(address: Word) -> Handle {
    unpack(slot(address, 0).load(Relaxed), address).unwrap_or_else(|| search(address))
}

#[inline(never)]
fn search(address: Word) -> Handle {
    let entries = (1..SLOTS).map(|probe| slot(address, probe).load(Relaxed));
    entries.take_while(|&entry| entry != 0).find_map(|entry| unpack(entry, address)).unwrap_or(Handle::from_bits(0))
}
