//! Waiting for this PE's variables to meet a condition, and testing whether they do.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use volley_engine::Result;

use crate::call::{Call, Op, bad};
use crate::pe::{Pe, Use};

/// A neighbour's store that is about to come is awaited in a tight loop, since the progress loop would delay it.
const SPINS: u32 = 32;

/// By the values of `SHMEM_CMP_*`: whether a variable that is less than, equal to or greater than the value meets it.
const CONDITIONS: [[bool; 3]; 6] = [
    [false, true, false],
    [true, false, true],
    [false, false, true],
    [true, true, false],
    [true, false, false],
    [false, true, true],
];

#[derive(Clone, Copy)]
struct Condition([bool; 3]);

impl Condition {
    #[inline(always)]
    fn new(cmp: c_int) -> Result<Self> {
        let known = CONDITIONS.get(cmp as usize).copied().map(Condition);
        known.ok_or_else(|| bad!("cmp is {cmp}, which is no comparison", "pass one of SHMEM_CMP_*"))
    }

    #[inline(always)]
    fn allows(self, order: Ordering) -> bool {
        self.0[(order as isize + 1) as usize]
    }
}

/// An integer as a number that sorts as it does.
///
/// # Safety
/// `address` is an aligned element of the call's type.
#[inline(always)]
unsafe fn load(call: &'static Call, address: *mut u8) -> u64 {
    // ORDERING(delivered): pairs with the Release in `volley_shmem_fence`, so what was put before is there.
    // SAFETY: the caller's promise.
    let bits = unsafe {
        match call.size() {
            8 => AtomicU64::from_ptr(address.cast()).load(Acquire),
            4 => AtomicU32::from_ptr(address.cast()).load(Acquire).into(),
            _ => AtomicU16::from_ptr(address.cast()).load(Acquire).into(),
        }
    };
    bits ^ u64::from(call.is_signed) << (8 * call.size() - 1)
}

/// Where a search for any of `count` variables starts. It is scattered, so that each variable has its turn.
fn first_to_try(count: usize) -> usize {
    thread_local!(static SEARCHES: Cell<u64> = const { Cell::new(0) });
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let fraction = SEARCHES.replace(SEARCHES.get().wrapping_add(GOLDEN_RATIO));
    ((u128::from(fraction) * count as u128) >> u64::BITS) as usize
}

impl Pe {
    /// Waits until `look` finds something in this PE's memory.
    #[inline(always)]
    pub fn wait_for<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let spins = if self.is_needed { 0 } else { SPINS };
        for _ in 0..spins {
            if let Some(found) = look() {
                return found;
            }
            std::hint::spin_loop();
        }
        self.engine.wait_for_store(look)
    }

    /// Looks until `look` finds something if the call waits. Otherwise looks once more, after serving the other PEs.
    #[inline(always)]
    fn seek<T>(&self, call: &Call, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        look().or_else(|| {
            if call.waits {
                return Some(self.wait_for(look));
            }
            self.engine.progress();
            look()
        })
    }
}

/// For all variables, gives 1 if they meet the condition. For any, an index or `SIZE_MAX`. For some, how many do.
#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_watch(
    call: &'static Call,
    variables: *mut u8,
    count: usize,
    indices: *mut usize,
    status: *const c_int,
    cmp: c_int,
    values: *mut u8,
) -> usize {
    call.run(|me| {
        let (condition, size) = (Condition::new(cmp)?, call.size());
        if count > 0 {
            me.locate_word("ivar", variables, size, me.number, Use::Read)?;
            if count > 1 {
                me.require_symmetric("ivars", variables, call.bytes(count), Use::Read)?;
            }
            if values.is_null() || call.op == Op::Some && indices.is_null() {
                return Err(bad!("indices or cmp_values is NULL", "pass an array of nelems elements"));
            }
        }
        // SAFETY: the program vouches for `status`, and the index is below `count`.
        let is_watched = |index: usize| status.is_null() || unsafe { *status.add(index) } == 0;
        // SAFETY: the variables have been checked, and the program vouches for the values.
        let is_met = |index: usize| unsafe {
            let value = load(call, values.add(if call.vector { index * size } else { 0 }));
            condition.allows(load(call, variables.add(index * size)).cmp(&value))
        };
        let is_found = |&index: &usize| is_watched(index) && is_met(index);
        let is_empty = || !(0..count).any(is_watched);
        Ok(match call.op {
            Op::Any if is_empty() => usize::MAX,
            Op::Any => {
                let first = first_to_try(count);
                me.seek(call, || (first..count).chain(0..first).find(is_found)).unwrap_or(usize::MAX)
            }
            Op::Some if is_empty() => 0,
            Op::Some => {
                // SAFETY: the program gives room for `count` indices.
                let note = |found, index| unsafe { indices.add(found).write(index) };
                let list = || (0..count).filter(is_found).enumerate().map(|(found, index)| note(found, index)).count();
                me.seek(call, || Some(list()).filter(|&found| found > 0)).unwrap_or(0)
            }
            _ => {
                let mut left = (0..count).filter(|&index| is_watched(index));
                left.all(|index| me.seek(call, || is_met(index).then_some(())).is_some()).into()
            }
        })
    })
}

/// Gives the value that met the condition.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_await_signal(call: &'static Call, flag: *mut u8, cmp: c_int, value: u64) -> u64 {
    call.run(|me| {
        let condition = Condition::new(cmp)?;
        me.locate_word("sig_addr", flag, call.size(), me.number, Use::Read)?;
        // SAFETY: the flag has been checked.
        let look = || Some(unsafe { load(call, flag) }).filter(|found| condition.allows(found.cmp(&value)));
        Ok(me.wait_for(look))
    })
}
