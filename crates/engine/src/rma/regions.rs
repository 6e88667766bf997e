//! The memory that is attached to a dynamic window.
//!
//! The owner keeps a sorted table in its shared heap, and changes it alone inside its gate. So the node's other ranks
//! check their accesses against it without the owner's help.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::heap::{Block, Place};
use super::operation::Section;
use super::shared::Control;
use crate::{Engine, Error, ErrorClass, Result};

const FIRST_CAPACITY: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    pub place: Place,
    is_on_device: bool,
}

/// How a section lies among the regions.
pub enum Cover {
    Within(Region),
    Several,
    /// Attached, and perhaps partly on a GPU.
    OnDevice,
    Outside,
}

impl Cover {
    pub fn find(regions: &[Region], section: Section) -> Cover {
        let Some(span) = section.span() else { return Cover::Outside };
        let from = |address| &regions[regions.partition_point(|region| region.end <= address)..];
        if let Some(&region) =
            from(span.start).first().filter(|first| first.start <= span.start && span.end <= first.end)
        {
            return if region.is_on_device { Cover::OnDevice } else { Cover::Within(region) };
        }
        let mut has_device = false;
        let mut is_attached = |mut run: Range<usize>| {
            for region in from(run.start) {
                if region.start > run.start || run.is_empty() {
                    break;
                }
                run.start = region.end;
                has_device |= region.is_on_device;
            }
            run.is_empty()
        };
        let mut all_attached = true;
        match section.layout {
            None => all_attached = is_attached(span),
            Some(layout) => layout.for_each_run(0, section.len, |displacement, len| {
                let start = (section.offset + displacement) as usize;
                all_attached &= is_attached(start..start + len);
            }),
        }
        match (all_attached, has_device) {
            (false, _) => Cover::Outside,
            (true, false) => Cover::Several,
            (true, true) => Cover::OnDevice,
        }
    }

    /// Looks in a neighbour's table. `None` if that cannot be mapped.
    pub fn find_at(engine: &Engine, seat: usize, control: &Control, section: Section) -> Option<Cover> {
        loop {
            // Mapping may need the owner's service thread, which may be waiting at the gate. So it comes first.
            let place = Place(control.table().load(Relaxed));
            let table = engine.map_place(seat, place, 0).ok()?;
            let _inside = control.enter_shared();
            if control.table().load(Relaxed) == place.0 {
                // SAFETY: this is the owner's present table, and we are inside its gate.
                return Some(Cover::find(unsafe { entries(table, control) }, section));
            }
        }
    }
}

/// # Safety
/// `table` is the one that `control` names, and nobody changes it while the result is used.
unsafe fn entries<'a>(table: NonNull<u8>, control: &Control) -> &'a [Region] {
    // SAFETY: the owner has written so many entries.
    unsafe { std::slice::from_raw_parts(table.cast().as_ptr(), control.regions().load(Relaxed)) }
}

/// The owner's side.
pub struct Table {
    block: Block,
    capacity: usize,
    control: Control,
}

impl Table {
    pub fn new(engine: &Arc<Engine>, control: Control) -> Result<Self> {
        let block = Block::new(engine, FIRST_CAPACITY * size_of::<Region>(), align_of::<Region>())?;
        control.table().store(block.place.0, Relaxed);
        Ok(Table { block, capacity: FIRST_CAPACITY, control })
    }

    pub fn regions(&self) -> &[Region] {
        // SAFETY: changes take `&mut self`.
        unsafe { entries(self.block.start, &self.control) }
    }

    fn first(&self) -> NonNull<Region> {
        self.block.start.cast()
    }

    pub fn attach(&mut self, engine: &Arc<Engine>, start: usize, len: usize) -> Result<()> {
        let refuse = |why: &str| Error::new(ErrorClass::RmaAttach, format!("the {len} bytes at {start:#x} {why}"));
        let end = start.checked_add(len).ok_or_else(|| refuse("reach past the last address"))?;
        let count = self.regions().len();
        let index = self.regions().partition_point(|region| region.end <= start);
        if let Some(next) = self.regions().get(index).filter(|next| next.start < end) {
            let why = format!("overlap the {} that are attached at {:#x}", next.end - next.start, next.start);
            return Err(refuse(&why).with_cure("detach those first"));
        }
        if count == self.capacity {
            self.grow(engine)?;
        }
        let is_on_device = volley_gpu::is_on_device(std::ptr::without_provenance(start));
        let region = Region { start, end, place: engine.place_of(start, len), is_on_device };
        let _inside = self.control.enter_alone();
        // SAFETY: the table has room for one more, and nobody reads it while we are alone inside the gate.
        unsafe {
            let slot = self.first().add(index);
            slot.copy_to(slot.add(1), count - index);
            slot.write(region);
        }
        self.control.regions().store(count + 1, Relaxed);
        Ok(())
    }

    fn grow(&mut self, engine: &Arc<Engine>) -> Result<()> {
        let larger = Block::new(engine, 2 * self.capacity * size_of::<Region>(), align_of::<Region>())?;
        // SAFETY: both blocks hold `capacity` entries.
        unsafe { self.first().copy_to_nonoverlapping(larger.start.cast(), self.capacity) };
        let inside = self.control.enter_alone();
        self.control.table().store(larger.place.0, Relaxed);
        drop(inside);
        (self.block, self.capacity) = (larger, 2 * self.capacity);
        Ok(())
    }

    /// Returns whether a region started there.
    pub fn detach(&mut self, start: usize) -> bool {
        let count = self.regions().len();
        let Ok(index) = self.regions().binary_search_by_key(&start, |region| region.start) else { return false };
        let _inside = self.control.enter_alone();
        // SAFETY: the entries exist, and nobody reads them while we are alone inside the gate.
        unsafe { self.first().add(index + 1).copy_to(self.first().add(index), count - index - 1) };
        self.control.regions().store(count - 1, Relaxed);
        true
    }
}
