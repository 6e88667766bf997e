//! A rank's own part of a window, as a target.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use volley_datatype::Buffer;
use volley_transport::shm::Node;

use super::heap::Block;
use super::operation::Section;
use super::regions::{Cover, Table};
use super::shared::Control;
use crate::{Engine, Error, ErrorClass, Result};

/// What a dynamic window has attached.
pub struct Attached {
    table: Table,
    /// The addresses of regions of no bytes, which may lie anywhere but must be detached like any other.
    empty: Vec<usize>,
}

/// Offsets count from `base`, which is 0 in a dynamic window.
pub struct Exposure {
    pub base: usize,
    pub size: usize,
    pub is_on_device: bool,
    pub control: Control,
    pub node: Option<Arc<Node>>,
    pub attached: Option<Arc<Mutex<Attached>>>,
}

/// The memory behind an [`Exposure`]. It holds the engine, so it is kept apart from what the engine holds.
pub struct Backing {
    pub control_block: Block,
    pub control: Control,
    pub data: Option<Block>,
    pub attached: Option<Arc<Mutex<Attached>>>,
}

impl Backing {
    /// `data` is the size and alignment of the memory to allocate for the window itself.
    pub fn new(engine: &Arc<Engine>, data: Option<(usize, usize)>, is_dynamic: bool) -> Result<Self> {
        let node = engine.node().map(Arc::as_ref);
        let control_block = Block::new(engine, Control::size(node), Control::ALIGNMENT)?;
        // SAFETY: the block has this size, and the window keeps it until its views are gone.
        let control = unsafe {
            control_block.start.write_bytes(0, Control::size(node));
            Control::new(control_block.start, node)
        };
        let data = data.map(|(size, alignment)| Block::new(engine, size, alignment)).transpose()?;
        let table = is_dynamic.then(|| Table::new(engine, control)).transpose()?;
        let attached = table.map(|table| Arc::new(Mutex::new(Attached { table, empty: Vec::new() })));
        Ok(Backing { control_block, control, data, attached })
    }
}

impl Attached {
    pub fn lock(this: &Mutex<Self>) -> MutexGuard<'_, Self> {
        this.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cover(&self, section: Section) -> Cover {
        Cover::find(self.table.regions(), section)
    }

    pub fn attach(&mut self, engine: &Arc<Engine>, start: usize, len: usize) -> Result<()> {
        if len == 0 {
            self.empty.push(start);
            return Ok(());
        }
        self.table.attach(engine, start, len)
    }

    pub fn detach(&mut self, start: usize) -> Result<()> {
        if let Some(index) = self.empty.iter().rposition(|&address| address == start) {
            self.empty.swap_remove(index);
        } else if !self.table.detach(start) {
            return Err(Error::new(ErrorClass::RmaAttach, format!("no memory is attached at {start:#x}"))
                .with_cure("pass the address that MPI_Win_attach was given, once"));
        }
        Ok(())
    }
}

impl Exposure {
    /// The section's memory, if all of it is in the window.
    ///
    /// # Safety
    /// The window outlives the buffer's use.
    #[inline(always)]
    pub unsafe fn find(&self, section: Section) -> Option<Buffer> {
        let is_on_device = match self.attached.as_ref().map(|attached| Attached::lock(attached).cover(section)) {
            None => section.span().filter(|span| span.end <= self.size).map(|_| self.is_on_device)?,
            Some(Cover::Outside) => return None,
            Some(cover) => matches!(cover, Cover::OnDevice),
        };
        // SAFETY: the section is in the window.
        let buffer = unsafe { section.in_window_at(self.base) };
        Some(if is_on_device { volley_gpu::locate_runs(buffer) } else { buffer })
    }
}
