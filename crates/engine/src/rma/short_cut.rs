//! Short cuts for contiguous data and a mapped target.
//!
//! Each returns false, having done nothing, wherever more is needed, an error included. The caller then makes the
//! general call.

use volley_datatype::{Op, Predefined, copy_bytes};

use super::shared::Control;
use super::update::{PART, Update};
use super::window::Window;

/// The end of what a program has just written is still in the first-level cache, so a put copies that first.
const WARM_TAIL: usize = 24 << 10;
/// Past this length, that saves nothing worth a second copy.
const LONGEST_CACHED: usize = 256 << 10;

impl Window {
    #[inline(always)]
    fn mapped_bytes(&self, rank: i32, displacement: isize, len: usize) -> Option<(*mut u8, &Control)> {
        // The general call counts.
        if self.engine().bookkeeper.is_active() {
            return None;
        }
        let target = self.targets.get(rank as usize).filter(|target| target.mapped != 0 && self.may_access(target))?;
        let offset = usize::try_from(displacement).ok()?.checked_mul(target.part.unit)?;
        let address = std::ptr::with_exposed_provenance_mut(target.mapped.wrapping_add(offset));
        (offset.checked_add(len)? <= target.limit).then_some((address, target.control.as_ref()?))
    }

    /// # Safety
    /// `origin` is readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn put_at_once(&self, origin: *const u8, len: usize, rank: i32, displacement: isize) -> bool {
        let Some((target, _)) = self.mapped_bytes(rank, displacement, len) else { return false };
        // SAFETY: the target's bytes are in its window.
        unsafe {
            if (2 * WARM_TAIL..LONGEST_CACHED).contains(&len) {
                let head = len - WARM_TAIL;
                target.add(head).copy_from(origin.add(head), WARM_TAIL);
                target.copy_from(origin, head);
            } else {
                copy_bytes(origin, target, len);
            }
        }
        self.note_stores();
        true
    }

    /// # Safety
    /// `result` is writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn get_at_once(&self, result: *mut u8, len: usize, rank: i32, displacement: isize) -> bool {
        let Some((target, _)) = self.mapped_bytes(rank, displacement, len) else { return false };
        // SAFETY: the target's bytes are in its window.
        unsafe { copy_bytes(target, result, len) };
        true
    }

    /// Updates `count` elements with no gaps between them.
    ///
    /// # Safety
    /// `result` holds so many, and so does `operands` unless `op` is [`Op::NoOp`].
    #[inline(always)]
    pub unsafe fn accumulate_at_once(
        &self,
        (op, element, count): (Op, Predefined, usize),
        operands: *const u8,
        result: Option<*mut u8>,
        rank: i32,
        displacement: isize,
    ) -> bool {
        let len = count.saturating_mul(element.size());
        let Some((target, control)) = self.mapped_bytes(rank, displacement, len) else { return false };
        let Some(update) = Update::new(Some(op), element, result.is_some()) else { return false };
        if count == 1 {
            // SAFETY: the target's element is in its window.
            return unsafe { update.try_atomic(control, target, operands, result.unwrap_or_default()) };
        }
        let is_one_part = result.is_none() && element.is_contiguous() && (1..=PART).contains(&len);
        if is_one_part {
            let _inside = control.enter_alone();
            // SAFETY: the target's elements are in its window, and the gate keeps other updates away from them.
            unsafe { update.combine(target, operands, len) };
            self.note_stores();
        }
        is_one_part
    }
}
