//! What a one-sided call does, whichever route it takes.

use std::ops::Range;

use volley_datatype::{Buffer, Layout, copy_flag_or_bytes};

use super::shared::Control;
use super::update::Update;

#[derive(Clone, Copy)]
pub enum Action {
    Put,
    Get,
    Update(Update),
}

impl Action {
    /// How many bytes go to the target for `len` bytes of its memory.
    #[inline(always)]
    pub fn bytes_sent(self, len: usize) -> usize {
        match self {
            Action::Put => len,
            Action::Get => 0,
            Action::Update(update) => len * update.operands(),
        }
    }

    /// Whether the target's old bytes come back.
    #[inline(always)]
    pub fn fetches(self) -> bool {
        match self {
            Action::Put => false,
            Action::Get => true,
            Action::Update(update) => update.fetches,
        }
    }
}

/// An action with the origin's two buffers. One that the action does not need is ignored.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub action: Action,
    pub operands: &'a Buffer,
    pub result: &'a Buffer,
}

impl Operation<'_> {
    /// Carries it out on `len` bytes of mapped memory, from `at` on.
    #[inline(always)]
    pub fn apply(self, control: &Control, target: &Buffer, at: usize, len: usize) {
        match self.action {
            Action::Put
                if len <= size_of::<u64>()
                    && let Some((from, to)) = self.operands.as_contiguous().zip(target.as_contiguous()) =>
            {
                assert!(len <= self.operands.len() && at + len <= target.len());
                // SAFETY: the buffers' makers vouch for these bytes.
                unsafe { copy_flag_or_bytes(from, to.wrapping_add(at), len) }
            }
            Action::Put => target.copy_from(at, self.operands, 0, len),
            Action::Get => self.result.copy_from(0, target, at, len),
            Action::Update(update) => update.apply(control, target, at, len, self.operands, self.result),
        }
    }
}

/// The bytes of a window that an operation touches.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    /// From the window's base to the first byte or, with a layout, to where its displacements count from.
    pub offset: isize,
    pub len: usize,
    /// It holds data.
    pub layout: Option<&'a Layout>,
}

impl Section<'_> {
    /// The offsets from the lowest byte to just past the highest, unless they are negative or overflow.
    #[inline(always)]
    pub fn span(self) -> Option<Range<usize>> {
        let span = match self.layout {
            None => 0..isize::try_from(self.len).ok()?,
            Some(layout) => layout.span(self.items(layout)?).ok()?,
        };
        Some(usize::try_from(self.offset.checked_add(span.start)?).ok()?..self.offset.checked_add(span.end)? as usize)
    }

    fn items(self, layout: &Layout) -> Option<usize> {
        let items = self.len.div_ceil(layout.size());
        isize::try_from(items.checked_mul(layout.size())?).is_ok().then_some(items)
    }

    /// The section of the window that starts at `base`. The buffer may be longer than the section.
    ///
    /// # Safety
    /// The section has a span, and lies in the window, which outlives the buffer's use.
    #[inline(always)]
    pub unsafe fn in_window_at(self, base: usize) -> Buffer {
        let address = std::ptr::with_exposed_provenance_mut(base.wrapping_add_signed(self.offset));
        // SAFETY: the caller vouches for the memory, and MPI's rules for epochs keep conflicting accesses apart.
        unsafe {
            match self.layout {
                None => Buffer::contiguous(address, self.len),
                Some(layout) => Buffer::with_layout(address, self.len.div_ceil(layout.size()), layout)
                    .expect("the section has a span"),
            }
        }
    }
}
