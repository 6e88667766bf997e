//! Puts and gets of contiguous data.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use volley_datatype::{Buffer, Datatype, Predefined, copy_flag_or_bytes};
use volley_engine::Result;
use volley_engine::rma::{Finish, Reach, Remote};

use crate::call::{Call, Op, bad};
use crate::pe::{Pe, Spot, Use};
use crate::team::Handle;

const SIGNAL_SET: c_int = 1;
const SIGNAL_ADD: c_int = 2;
/// The window knows more about long copies.
const LONGEST_OWN_COPY: usize = 4096;

impl Spot<'_> {
    pub fn items(self, count: usize, datatype: &Datatype) -> Remote<'_> {
        Remote { rank: self.pe as i32, displacement: self.offset as isize, count, datatype }
    }

    /// Gives the window a put, which writes these items, or a get, which reads them.
    pub fn transfer(self, usage: Use, local: &Buffer, remote: Remote) -> Result<()> {
        match usage {
            Use::Write => self.window.put(local, remote, Finish::WithEpoch).map(drop),
            Use::Read => self.window.get(local, remote, Finish::WithEpoch).map(drop),
        }
    }
}

#[inline(always)]
pub fn require_buffer(usage: Use, local: *const u8) -> Result<()> {
    let name = if usage == Use::Write { "source" } else { "dest" };
    if local.is_null() { Err(bad!("{name} is NULL", "pass a buffer for nelems elements")) } else { Ok(()) }
}

impl Use {
    /// The argument that must be symmetric, in a put or a get.
    #[inline(always)]
    pub fn argument(self) -> &'static str {
        if self == Use::Write { "dest" } else { "source" }
    }
}

impl Pe {
    /// Accounts for a put or a get that has bypassed the window.
    #[inline(always)]
    pub fn note_copy(&self, spot: Spot, usage: Use, len: usize) {
        match usage {
            Use::Write => self.count(spot, len, None),
            Use::Read => {
                self.count(spot, 0, Some(len));
                self.note_read(spot.offset ^ spot.pe as usize);
            }
        }
    }

    /// Writes or reads `count` symmetric elements on a PE. Gives their place if that may not be over yet.
    ///
    /// # Safety
    /// `local` is null or holds so many elements, until the operation completes.
    #[inline(always)]
    unsafe fn transfer(
        &self,
        call: &Call,
        usage: Use,
        (symmetric, local): (*const u8, *mut u8),
        count: usize,
        pe: u32,
    ) -> Result<Option<Spot<'_>>> {
        let len = call.bytes(count);
        if len == 0 {
            return Ok(None);
        }
        let spot = self.locate(usage.argument(), symmetric, len, pe, usage)?;
        require_buffer(usage, local)?;
        let Some(theirs) = spot.mapped.filter(|_| len <= LONGEST_OWN_COPY) else {
            // SAFETY: the caller's promise.
            return unsafe { self.transfer_by_window(call, usage, spot, local, len) };
        };
        let (from, to) = if usage == Use::Write { (local, theirs) } else { (theirs, local) };
        // SAFETY: the spot is mapped, and the caller vouches for `local`.
        unsafe { copy_flag_or_bytes(from, to, len) };
        self.note_copy(spot, usage, len);
        Ok(None)
    }

    #[inline(never)]
    unsafe fn transfer_by_window<'a>(
        &self,
        call: &Call,
        usage: Use,
        spot: Spot<'a>,
        local: *mut u8,
        len: usize,
    ) -> Result<Option<Spot<'a>>> {
        let (Spot { window, pe, offset, .. }, bytes) = (spot, Datatype::predefined(Predefined::Byte));
        // SAFETY: the caller vouches for `local`.
        unsafe {
            let is_done = spot.mapped.is_some()
                && match usage {
                    Use::Write => window.put_at_once(local, len, pe as i32, offset as isize),
                    Use::Read => window.get_at_once(local, len, pe as i32, offset as isize),
                };
            if is_done {
                return Ok(None);
            }
            spot.transfer(usage, &Buffer::contiguous(local, len), spot.items(len, &bytes))?;
        }
        self.note_issued(spot, !call.nonblocking).map(|()| Some(spot))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_put(
    call: &'static Call,
    ctx: Handle,
    dest: *mut u8,
    source: *mut u8,
    count: usize,
    pe: c_int,
) {
    // SAFETY: the program vouches for `source`.
    call.run(|me| unsafe { me.transfer(call, Use::Write, (dest, source), count, me.target(ctx, pe)?) }.map(drop));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_get(
    call: &'static Call,
    ctx: Handle,
    dest: *mut u8,
    source: *mut u8,
    count: usize,
    pe: c_int,
) {
    // SAFETY: the program vouches for `dest`.
    call.run(|me| unsafe { me.transfer(call, Use::Read, (source, dest), count, me.target(ctx, pe)?) }.map(drop));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn volley_shmem_put_signal(
    call: &'static Call,
    ctx: Handle,
    dest: *mut u8,
    source: *mut u8,
    count: usize,
    flag: *mut u8,
    signal: u64,
    op: c_int,
    pe: c_int,
) {
    call.run(|me| {
        let op = match op {
            SIGNAL_SET => Op::Swap,
            SIGNAL_ADD => Op::Add,
            _ => return Err(bad!("sig_op is {op}", "pass SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD")),
        };
        let pe = me.target(ctx, pe)?;
        let flag = me.locate_word("sig_addr", flag, size_of::<u64>(), pe, Use::Write)?;
        // SAFETY: the program vouches for `source`.
        if let Some(data) = unsafe { me.transfer(call, Use::Write, (dest, source), count, pe) }?
            && !me.peers[pe as usize].keeps_order
        {
            data.window.flush(pe as i32, Reach::Target)?;
        }
        // ORDERING(delivered): as in `volley_shmem_fence`.
        fence(Release);
        me.post(flag, op, signal)
    })
}
