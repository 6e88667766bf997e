//! Short cuts for contiguous data and a mapped target.
//!
//! Each returns false, having done nothing, wherever more is needed, an error included. The caller then makes the
//! general call.

use volley_datatype::{Op, Predefined, copy_bytes};

use super::shared::Control;
use super::update::Update;
use super::window::Window;

impl Window {
    #[inline(always)]
    fn mapped_bytes(&self, rank: i32, displacement: isize, len: usize) -> Option<(*mut u8, &Control)> {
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
        unsafe { copy_bytes(origin, target, len) };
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

    /// # Safety
    /// `result` holds one element, and so does `operand` unless `op` is [`Op::NoOp`].
    #[inline(always)]
    pub unsafe fn fetch_and_op_at_once(
        &self,
        (op, element): (Op, Predefined),
        operand: *const u8,
        result: *mut u8,
        rank: i32,
        displacement: isize,
    ) -> bool {
        let Some((target, control)) = self.mapped_bytes(rank, displacement, element.size()) else { return false };
        // SAFETY: the target's element is in its window.
        Update::new(Some(op), element, true)
            .is_some_and(|update| unsafe { update.try_atomic(control, target, operand, result) })
    }
}
