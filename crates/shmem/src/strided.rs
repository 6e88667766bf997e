//! Puts and gets of elements that lie a stride apart. A stride may also be zero or negative.

use std::ffi::c_int;

use volley_datatype::{Buffer, Constructor, Datatype, Predefined, Unit};
use volley_engine::Result;

use crate::access::require_buffer;
use crate::call::{Call, bad};
use crate::pe::{Pe, Spot, Use};
use crate::team::Handle;

/// At least one element, each `step` bytes after the one before.
#[derive(Clone, Copy)]
pub struct Strided {
    first: *mut u8,
    step: isize,
    count: usize,
    size: usize,
}

impl Strided {
    pub fn new(call: &Call, first: *mut u8, stride: isize, count: usize) -> Result<Self> {
        let size = call.size();
        let fits = |step: &isize| {
            step.unsigned_abs().max(size).checked_mul(count).is_some_and(|len| len <= isize::MAX as usize)
        };
        let step = stride.checked_mul(size as isize).filter(fits);
        let step =
            step.ok_or_else(|| bad!("{count} elements with a stride of {stride} fit no memory", "check both numbers"))?;
        Ok(Strided { first, step, count, size })
    }

    /// Finds the first element on a PE, if all are symmetric.
    pub fn locate<'a>(self, me: &'a Pe, name: &str, pe: u32, usage: Use) -> Result<Spot<'a>> {
        let to_last = self.step * (self.count - 1) as isize;
        let lowest =
            me.locate(name, self.first.wrapping_offset(to_last.min(0)), to_last.unsigned_abs() + self.size, pe, usage)?;
        if to_last >= 0 { Ok(lowest) } else { me.locate(name, self.first, self.size, pe, usage) }
    }

    /// # Safety
    /// The elements are valid while the buffer is used.
    pub unsafe fn buffer(self) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { Buffer::new(self.first, 1, &self.datatype()) }.expect("`new` has checked")
    }

    fn datatype(self) -> Datatype {
        let (count, length, stride) = (self.count as i64, self.size as i64, self.step as i64);
        let old = Datatype::predefined(Predefined::Byte);
        Datatype::new(Constructor::Vector { count, length, stride, unit: Unit::Bytes, old }).expect("`new` has checked")
    }

    /// # Safety
    /// Both name as many elements of one size, and are valid.
    pub unsafe fn copy_from(self, source: Strided) {
        unsafe fn each<const SIZE: usize>(from: Strided, to: Strided) {
            for index in 0..to.count as isize {
                // SAFETY: the caller's promise.
                unsafe { to.first.offset(index * to.step).copy_from(from.first.offset(index * from.step), SIZE) };
            }
        }
        let each = [each::<1>, each::<2>, each::<4>, each::<8>, each::<16>][self.size.ilog2() as usize];
        // SAFETY: the caller's promise.
        unsafe { each(source, self) };
    }
}

/// # Safety
/// The local side is null or valid.
unsafe fn transfer(
    call: &'static Call,
    ctx: Handle,
    usage: Use,
    sides: [(*mut u8, isize); 2],
    count: usize,
    pe: c_int,
) {
    call.run(|me| {
        let pe = me.target(ctx, pe)?;
        if count == 0 {
            return Ok(());
        }
        let [symmetric, local] = sides.map(|(first, stride)| Strided::new(call, first, stride, count));
        let (symmetric, local) = (symmetric?, local?);
        let spot = symmetric.locate(me, usage.argument(), pe, usage)?;
        require_buffer(usage, local.first)?;
        if let Some(first) = spot.mapped {
            let theirs = Strided { first, ..symmetric };
            // SAFETY: the spot is mapped, and the caller vouches for `local`.
            unsafe { if usage == Use::Write { theirs.copy_from(local) } else { local.copy_from(theirs) } };
            me.note_copy(spot, usage, call.bytes(count));
            return Ok(());
        }
        // SAFETY: the caller vouches for `local`, and the operation is over with it when `note_issued` returns.
        let buffer = unsafe { local.buffer() };
        spot.transfer(usage, &buffer, spot.items(1, &symmetric.datatype()))?;
        me.note_issued(spot, true)
    })
}

macro_rules! entry {
    ($name:ident, $usage:expr, |$dest:ident, $source:ident| $sides:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            call: &'static Call,
            ctx: Handle,
            dest: *mut u8,
            source: *mut u8,
            dest_stride: isize,
            source_stride: isize,
            count: usize,
            pe: c_int,
        ) {
            let ($dest, $source) = ((dest, dest_stride), (source, source_stride));
            // SAFETY: the program vouches for its own buffer.
            unsafe { transfer(call, ctx, $usage, $sides, count, pe) }
        }
    };
}

entry!(volley_shmem_iput, Use::Write, |dest, source| [dest, source]);
entry!(volley_shmem_iget, Use::Read, |dest, source| [source, dest]);
