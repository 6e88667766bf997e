//! The device of a buffer that lies wholly on one GPU.

use std::any::Any;
use std::sync::{Arc, Mutex};

use volley_datatype::{Buffer, Device};

use crate::conveyor::{Conveyor, Stream};
use crate::ipc::Import;
use crate::locate::Allocation;
use crate::pool::{Block, Memory};
use crate::{Gpu, Mark};

#[derive(Debug)]
pub(crate) struct Resident {
    pub gpu: &'static Gpu,
    pub owner: Owner,
}

#[derive(Debug)]
pub(crate) enum Owner {
    /// The allocation of the lowest byte.
    Program(Allocation),
    Volley(Block),
    Peer(#[expect(dead_code, reason = "it keeps the memory mapped")] Arc<Import>),
    Unknown,
}

impl Resident {
    pub fn device(allocation: Allocation) -> Arc<dyn Device> {
        Arc::new(Resident { gpu: allocation.gpu, owner: Owner::Program(allocation) })
    }

    pub fn of(buffer: &Buffer) -> Option<&Resident> {
        (&**buffer.device()? as &dyn Any).downcast_ref()
    }

    /// # Safety
    /// As for [`Buffer::contiguous`].
    pub unsafe fn bytes(self, address: usize, len: usize) -> Buffer {
        // SAFETY: the caller gives the same promise.
        unsafe { Buffer::contiguous(std::ptr::with_exposed_provenance_mut(address), len) }.on_device(Arc::new(self))
    }
}

impl Device for Resident {
    fn read(&self, buffer: &Buffer, offset: usize, out: &mut [u8]) {
        Conveyor::new(self.gpu, buffer.clone(), offset + out.len()).read(offset, out);
    }

    fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]) {
        Conveyor::new(self.gpu, buffer.clone(), offset + data.len()).write(offset, data);
    }

    fn copy(&self, to: (&Buffer, usize), from: (&Buffer, usize), len: usize) -> bool {
        let is_near = Gpu::of(from.0) == Some(self.gpu);
        if is_near {
            let current = self.gpu.enter();
            self.gpu.enqueue_copy(&current, to, from, len);
            self.gpu.finish(&current);
        }
        is_near
    }

    fn streamed(&self, buffer: &Buffer, end: usize) -> Option<Arc<dyn Device>> {
        Some(Arc::new(Stream(Mutex::new(Conveyor::new(self.gpu, buffer.clone(), end)))))
    }
}

impl Gpu {
    /// The GPU that holds all of a buffer, unless that is [streamed](Buffer::streamed).
    #[inline]
    pub fn of(buffer: &Buffer) -> Option<&'static Gpu> {
        buffer.device()?;
        Resident::of(buffer).map(|resident| resident.gpu)
    }

    /// `len` bytes of this GPU's memory.
    ///
    /// # Safety
    /// As for [`Buffer::contiguous`].
    pub unsafe fn bytes(&'static self, address: *mut u8, len: usize) -> Buffer {
        // SAFETY: the caller gives the same promise.
        unsafe { Resident { gpu: self, owner: Owner::Unknown }.bytes(address.addr(), len) }
    }

    /// New memory that lasts as long as the buffer and its clones, if the GPU has plenty to spare.
    pub fn scratch(&'static self, len: usize) -> Option<Buffer> {
        let block = self.take_block(Memory::Device, len)?;
        let address = block.address();
        // SAFETY: the buffer owns the block.
        Some(unsafe { Resident { gpu: self, owner: Owner::Volley(block) }.bytes(address, len) })
    }

    /// A packed copy of a buffer on a GPU, in that GPU's [`scratch`](Self::scratch) memory.
    pub fn copy_of(buffer: &Buffer) -> Option<Buffer> {
        Gpu::of(buffer)?.scratch(buffer.len()).inspect(|copy| copy.copy_from(0, buffer, 0, buffer.len()))
    }

    /// Starts to copy the first `len` bytes between buffers of this GPU.
    ///
    /// # Safety
    /// Both buffers must be kept, and left alone, until the mark is reached.
    pub unsafe fn start_copy(&'static self, to: &Buffer, from: &Buffer, len: usize) -> Mark {
        assert!(len <= to.len().min(from.len()) && Gpu::of(to) == Some(self) && Gpu::of(from) == Some(self));
        let current = self.enter();
        self.enqueue_copy(&current, (to, 0), (from, 0), len);
        self.mark(&current)
    }
}

/// Device memory as a network card takes it.
#[derive(Clone, Copy, Debug)]
pub struct Direct {
    pub address: *mut u8,
    pub ordinal: i32,
}

/// For a buffer without gaps that is not managed. It waits for the work in the program's default stream.
pub fn direct(buffer: &Buffer) -> Option<Direct> {
    let (Resident { gpu, owner }, (address, layout)) = (Resident::of(buffer)?, buffer.placement());
    let is_managed = match owner {
        Owner::Program(allocation) => allocation.is_managed,
        Owner::Volley(_) | Owner::Peer(_) => false,
        Owner::Unknown => Allocation::at(gpu.driver, address.addr())?.is_managed,
    };
    if layout.is_some() || is_managed {
        return None;
    }
    gpu.settle(&gpu.enter());
    Some(Direct { address, ordinal: gpu.ordinal })
}
