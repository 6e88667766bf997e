//! Accumulates and compare-and-swap: how they change memory, and how they pass the target's gate.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use smallvec::SmallVec;
use volley_datatype::{Buffer, Kernel, Op, Predefined};

use super::shared::Control;

/// The most bytes that are updated in one stay inside the gate.
pub const PART: usize = 256 << 10;
/// The most that a stay handles if data must be staged, so that the copies remain in the first-level cache.
const STAGED_PART: usize = 16 << 10;

/// Memory that an update may have to copy out and back. Offsets count packed bytes.
pub trait Memory {
    type Error;

    /// The address of the bytes, if this process can reach them and they have no gaps.
    fn in_place(&self) -> Option<*mut u8>;
    /// How many bytes to copy at a time.
    fn part(&self) -> usize;
    fn read(&self, at: usize, out: &mut [u8]) -> Result<(), Self::Error>;
    fn write(&self, at: usize, data: &mut [u8]) -> Result<(), Self::Error>;
}

impl Memory for Buffer {
    type Error = Infallible;

    fn in_place(&self) -> Option<*mut u8> {
        self.as_contiguous()
    }

    fn part(&self) -> usize {
        if self.as_contiguous().is_some() || self.device().is_some() { PART } else { STAGED_PART }
    }

    fn read(&self, at: usize, out: &mut [u8]) -> Result<(), Infallible> {
        self.pack(at, out);
        Ok(())
    }

    fn write(&self, at: usize, data: &mut [u8]) -> Result<(), Infallible> {
        self.unpack(at, data);
        Ok(())
    }
}

/// A change that is atomic for each element, and that the standard allows on its type.
#[derive(Clone, Copy)]
pub struct Update {
    /// `None` compares and swaps one element. Its operands are the new value and the expected one.
    pub op: Option<Op>,
    pub element: Predefined,
    pub fetches: bool,
}

/// Whether the type is an integer or `MPI_BYTE`.
#[inline(always)]
fn has_bits(element: Predefined) -> bool {
    Op::Band.is_defined_on(element)
}

impl Update {
    #[inline(always)]
    pub fn new(op: Option<Op>, element: Predefined, fetches: bool) -> Option<Self> {
        let is_allowed = match op {
            Some(op) => op.is_defined_on(element),
            None => has_bits(element) || Op::Land.is_defined_on(element),
        };
        is_allowed.then_some(Update { op, element, fetches })
    }

    /// How many values the origin gives for each element.
    #[inline(always)]
    pub fn operands(self) -> usize {
        match self.op {
            Some(Op::NoOp) => 0,
            Some(_) => 1,
            None => 2,
        }
    }

    /// Updates `len` bytes of whole elements in mapped memory, from `at` on.
    #[inline(always)]
    pub fn apply(self, control: &Control, target: &Buffer, at: usize, len: usize, operands: &Buffer, result: &Buffer) {
        assert!(at <= target.len() && len <= target.len() - at);
        let holds =
            |buffer: &Buffer, elements: usize| buffer.as_contiguous().filter(|_| buffer.len() >= elements * len);
        if len == self.element.size()
            && let Some(first) = target.as_contiguous()
            && let Some((operands, result)) = holds(operands, self.operands()).zip(holds(result, self.fetches.into()))
            // SAFETY: all three buffers are long enough.
            && unsafe { self.try_atomic(control, first.add(at), operands, result) }
        {
            return;
        }
        if target.device().is_some() && self.apply_on_gpu(control, target, at, len, operands, result) {
            return;
        }
        let Ok(()) = self.apply_alone(control, target, at, len, operands, result);
    }

    /// Updates one element with an atomic instruction, if its size and alignment allow that.
    ///
    /// # Safety
    /// The pointers are valid for the element, its operands and, if it is fetched, its old value.
    #[inline(always)]
    pub unsafe fn try_atomic(self, control: &Control, target: *mut u8, operands: *const u8, result: *mut u8) -> bool {
        macro_rules! atomically {
            ($atomic:ty, $word:ty) => {{
                let operand = |index| operands.cast::<$word>().add(index).read_unaligned();
                let cell = <$atomic>::from_ptr(target.cast());
                let inside = control.enter_shared();
                let old = match self.op {
                    Some(Op::Sum) if has_bits(self.element) => cell.fetch_add(operand(0), SeqCst),
                    Some(Op::NoOp) => cell.load(SeqCst),
                    Some(Op::Replace) => cell.swap(operand(0), SeqCst),
                    Some(_) => cell.update(SeqCst, SeqCst, |mut word| {
                        self.combine((&raw mut word).cast(), operands, size_of::<$word>());
                        word
                    }),
                    None => cell.compare_exchange(operand(1), operand(0), SeqCst, SeqCst).unwrap_or_else(|old| old),
                };
                drop(inside);
                if self.fetches {
                    result.cast::<$word>().write_unaligned(old);
                }
            }};
        }
        // SAFETY: the element is aligned, and the gate keeps plain updates away from it.
        unsafe {
            match self.element.size() {
                8 if target.addr().is_multiple_of(8) => atomically!(AtomicU64, u64),
                4 if target.addr().is_multiple_of(4) => atomically!(AtomicU32, u32),
                2 if target.addr().is_multiple_of(2) => atomically!(AtomicU16, u16),
                1 => atomically!(AtomicU8, u8),
                _ => return false,
            }
        }
        true
    }

    /// Updates any memory a part at a time, alone inside the gate.
    #[inline(never)]
    pub fn apply_alone<M: Memory>(
        self,
        control: &Control,
        target: &M,
        at: usize,
        len: usize,
        operands: &Buffer,
        result: &Buffer,
    ) -> Result<(), M::Error> {
        let (size, count) = (self.element.size(), self.operands());
        assert!(len.is_multiple_of(size) && len * count <= operands.len());
        // Operands that the old values would overwrite are read first, as on the other routes.
        let is_overwritten = |first: *mut u8| {
            self.fetches && result.as_contiguous().is_some_and(|old| old.addr().abs_diff(first.addr()) < len)
        };
        let unstaged = operands.as_contiguous().filter(|&first| !is_overwritten(first));
        let part = if unstaged.is_some() || operands.device().is_some() { target.part() } else { STAGED_PART };
        let part = len.min(part - part % size);
        let stage = |is_needed: bool, len| SmallVec::<[u8; 64]>::from_elem(0, if is_needed { len } else { 0 });
        let mut values = stage(target.in_place().is_none(), part);
        let mut packed = stage(unstaged.is_none(), part * count);

        for done in (0..len).step_by(part) {
            let part = part.min(len - done);
            let operand = unstaged.map_or_else(
                || {
                    operands.pack(done * count, &mut packed[..part * count]);
                    packed.as_mut_ptr()
                },
                |first| first.wrapping_add(done * count),
            );
            let _inside = control.enter_alone();
            let current = match target.in_place() {
                Some(first) => first.wrapping_add(at + done),
                None => {
                    if self.fetches || self.op != Some(Op::Replace) {
                        target.read(at + done, &mut values[..part])?;
                    }
                    values.as_mut_ptr()
                }
            };
            // SAFETY: both pointers are good for this part, which the gate keeps other updates away from.
            let changed = unsafe {
                if self.fetches {
                    result.copy_from(done, &Buffer::contiguous(current, part), 0, part);
                }
                self.combine(current, operand, part)
            };
            if changed && target.in_place().is_none() {
                target.write(at + done, &mut values[..part])?;
            }
        }
        Ok(())
    }

    /// Changes `len` bytes of elements, and returns whether it wrote to them.
    ///
    /// # Safety
    /// `values` is valid for these bytes, and `operand` for their operands.
    pub unsafe fn combine(self, values: *mut u8, operand: *const u8, len: usize) -> bool {
        // SAFETY: the caller vouches for both pointers.
        unsafe {
            match self.op {
                Some(Op::NoOp) => return false,
                Some(op) => {
                    let kernel = Kernel::find(op, self.element).expect("`new` has checked");
                    kernel.apply(values, operand, values, len / kernel.element_size());
                }
                None if std::slice::from_raw_parts(values, len)
                    != std::slice::from_raw_parts(operand.add(len), len) =>
                {
                    return false;
                }
                None => values.copy_from(operand, len),
            }
        }
        true
    }
}
