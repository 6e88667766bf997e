//! Atomics on 32 and 64 bits. Reals are only fetched and swapped, so all elements are unsigned words here.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use volley_datatype::{Buffer, Datatype, Predefined};
use volley_engine::Result;
use volley_engine::rma::Finish;

use crate::call::{Call, Op, bad};
use crate::pe::{Pe, Spot, Use};
use crate::team::Handle;

pub trait Word: Copy + Default + Into<u64> {
    const ELEMENT: Predefined;

    /// Gives the old value if it is `wanted`. `expected` is for a compare-and-swap.
    ///
    /// # Safety
    /// `cell` is an aligned word.
    unsafe fn update(cell: *mut u8, op: Op, operand: Self, expected: Self, is_wanted: bool) -> Self;
}

macro_rules! word {
    ($word:ty, $atomic:ty, $element:ident) => {
        impl Word for $word {
            const ELEMENT: Predefined = Predefined::$element;

            #[inline(always)]
            unsafe fn update(cell: *mut u8, op: Op, operand: Self, expected: Self, is_wanted: bool) -> Self {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(cell.cast()) };
                // ORDERING(delivered): as the short cuts in `api/routines.txt`, with which these pair.
                match op {
                    Op::Add => cell.fetch_add(operand, SeqCst),
                    Op::Swap if is_wanted => cell.swap(operand, SeqCst),
                    Op::Swap => {
                        cell.store(operand, Release);
                        0
                    }
                    Op::CompareSwap => {
                        cell.compare_exchange(expected, operand, SeqCst, SeqCst).unwrap_or_else(|old| old)
                    }
                    Op::And => cell.fetch_and(operand, SeqCst),
                    Op::Or => cell.fetch_or(operand, SeqCst),
                    Op::Xor => cell.fetch_xor(operand, SeqCst),
                    _ => cell.load(Acquire),
                }
            }
        }
    };
}

word!(u32, AtomicU32, Uint32);
word!(u64, AtomicU64, Uint64);

impl Pe {
    /// Like [`locate`](Self::locate), for bytes that start with a word of `size`, which must be aligned.
    #[inline(always)]
    pub fn locate_word(&self, name: &str, address: *const u8, size: usize, pe: u32, usage: Use) -> Result<Spot<'_>> {
        let spot = self.locate(name, address, size, pe, usage)?;
        if address.addr() & (size - 1) != 0 {
            return Err(bad!("{name} ({address:p}) is not aligned", "pass an address that is a multiple of {size}"));
        }
        Ok(spot)
    }

    /// The operands are a value and, for a compare-and-swap, the expected one.
    ///
    /// # Safety
    /// The spot is an aligned word. `old` is null, or valid until the operation completes.
    #[inline(always)]
    unsafe fn update<W: Word>(
        &self,
        spot: Spot,
        op: Op,
        operands: [W; 2],
        old: *mut W,
        is_blocking: bool,
    ) -> Result<()> {
        let (size, fetches) = (size_of::<W>(), !old.is_null());
        if let Some(cell) = spot.mapped {
            // SAFETY: the caller's promise.
            let found = unsafe { W::update(cell, op, operands[0], operands[1], fetches) };
            self.count(spot, if op == Op::Fetch { 0 } else { size }, fetches.then_some(size));
            if fetches {
                // SAFETY: the caller's promise.
                unsafe { old.write_unaligned(found) };
                self.note_read(cell.addr() ^ found.into() as usize);
            }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.update_by_window(spot, op, operands, old, is_blocking) }?;
        }
        if op != Op::Fetch
            && let Some(bell) = self.peers[spot.pe as usize].bell
        {
            // A PE that waits for this would otherwise sleep to the end of its nap.
            bell.ring();
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn update_by_window<W: Word>(
        &self,
        spot: Spot,
        op: Op,
        mut operands: [W; 2],
        old: *mut W,
        is_blocking: bool,
    ) -> Result<()> {
        let (datatype, operands) = (Datatype::predefined(W::ELEMENT), operands.as_mut_ptr());
        // SAFETY: the window uses or copies operands this short before it returns, and the caller vouches for `old`.
        let buffer = |word: *mut W| unsafe { Buffer::contiguous(word.cast(), size_of::<W>()) };
        let (value, result, target) =
            (buffer(operands), (!old.is_null()).then(|| buffer(old)), spot.items(1, &datatype));
        match &result {
            Some(result) if op == Op::CompareSwap => {
                spot.window.compare_and_swap(&value, &buffer(operands.wrapping_add(1)), result, target)?;
            }
            _ => _ = spot.window.accumulate(&value, result.as_ref(), target, op.in_engine(), Finish::WithEpoch)?,
        }
        self.note_issued(spot, is_blocking && result.is_some())
    }

    /// Starts an update of a word that [`locate_word`](Self::locate_word) has found.
    #[inline(always)]
    pub fn post<W: Word>(&self, spot: Spot, op: Op, value: W) -> Result<()> {
        // SAFETY: the spot has been checked, and nothing is fetched.
        unsafe { self.update(spot, op, [value; 2], ptr::null_mut(), false) }
    }

    /// Like [`post`](Self::post), but waits for the old value.
    pub fn fetch<W: Word>(&self, spot: Spot, op: Op, operands: [W; 2]) -> Result<W> {
        let mut old = W::default();
        // SAFETY: the spot has been checked, and the operation is over on return.
        unsafe { self.update(spot, op, operands, &raw mut old, true) }.map(|()| old)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_atomic(
    call: &'static Call,
    ctx: Handle,
    old: *mut u8,
    target: *const u8,
    operands: *const u8,
    pe: c_int,
) {
    call.run(|me| {
        let (op, is_blocking, usage) =
            (call.op, !call.nonblocking, if call.op == Op::Fetch { Use::Read } else { Use::Write });
        let spot = me.locate_word(usage.argument(), target, call.size(), me.target(ctx, pe)?, usage)?;
        if call.nonblocking && old.is_null() {
            return Err(bad!("fetch is NULL", "pass the address for the old value"));
        }
        // SAFETY: the routine passes two operands, the spot has been checked, and the program vouches for `old`.
        unsafe {
            match call.size() {
                4 => me.update::<u32>(spot, op, *operands.cast(), old.cast(), is_blocking),
                _ => me.update::<u64>(spot, op, *operands.cast(), old.cast(), is_blocking),
            }
        }
    })
}
