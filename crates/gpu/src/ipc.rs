//! Lets the processes of one machine map each other's device memory.
//!
//! Mapping takes far longer than most copies, so mappings are kept. They are found by the allocation's id, which is
//! never reused, and not by its address, which is.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use volley_datatype::{Buffer, Layout};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::driver::{Attribute, IPC_LAZY_ENABLE_PEER_ACCESS, IpcHandle, SUCCESS};
use crate::locate::{Allocation, reach_of};
use crate::ptx::MOST_LOOPS;
use crate::resident::{Owner, Resident};
use crate::{Gpu, lock, sweeper};

/// Handles are remembered until there are so many.
const MOST_HANDLES: usize = 1024;

/// A link between GPUs carries shorter runs so wastefully that packing them first is quicker.
const SHORTEST_REMOTE_RUN: usize = 64;

/// Process ids can be equal across containers.
static THIS_PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(std::process::id()));

/// Some bytes of a process's device memory, as its neighbours can find them.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Offer {
    handle: IpcHandle,
    process: u64,
    /// Of the whole allocation, in that process.
    id: u64,
    start: usize,
    size: usize,
    /// Of the buffer: its address within the allocation, which may wrap, and its packed length.
    offset: usize,
    len: usize,
}

/// A peer's allocation in one of our contexts.
#[derive(Debug)]
pub(crate) struct Import {
    gpu: &'static Gpu,
    address: usize,
}

impl Drop for Import {
    fn drop(&mut self) {
        if let Some(_current) = self.gpu.try_enter() {
            // SAFETY: no buffer refers to the mapping any more.
            unsafe { (self.gpu.driver.cuIpcCloseMemHandle)(self.address) };
        }
    }
}

struct Known {
    id: u64,
    size: usize,
    /// `None` if the driver has refused it.
    import: Option<Arc<Import>>,
    last_use: Instant,
}

#[derive(Default)]
pub(crate) struct Sharing {
    /// By allocation id.
    handles: Mutex<BTreeMap<u64, IpcHandle>>,
    /// By process, and address there.
    imports: Mutex<BTreeMap<(u64, usize), Known>>,
}

impl Sharing {
    pub fn close(&self, is_stale: impl Fn(Instant) -> bool) {
        let is_idle = |known: &Known| known.import.as_ref().is_none_or(|import| Arc::strong_count(import) == 1);
        // Unmapping may wait for the device, so it happens once the lock is free.
        let stale: Vec<_> = lock(&self.imports).extract_if(.., |_, it| is_stale(it.last_use) && is_idle(it)).collect();
        drop(stale);
    }
}

impl Offer {
    /// Stands for no offer where one must be sent.
    pub const NOTHING: Offer =
        Offer { handle: IpcHandle([0; _]), process: 0, id: 0, start: 0, size: 0, offset: 0, len: 0 };

    pub fn is_nothing(&self) -> bool {
        self.size == 0
    }

    /// Describes a buffer for [`accept_described`](Self::accept_described), if another GPU can read it well where it
    /// lies. It waits for the work in the program's default stream.
    pub fn describe(buffer: &Buffer) -> Option<Vec<u8>> {
        let layout = buffer.placement().1;
        // Only a regular layout is sure to be short to describe.
        layout
            .is_none_or(|it| it.mean_run() >= SHORTEST_REMOTE_RUN && it.flatten(MOST_LOOPS).table.is_none())
            .then_some(())?;
        let mut description = Offer::of(buffer)?.as_bytes().to_vec();
        layout.inspect(|layout| layout.encode(&mut description));
        Some(description)
    }

    /// As [`accept`](Self::accept), for what a neighbour has [described](Self::describe).
    ///
    /// # Safety
    /// As for [`accept`](Self::accept).
    pub unsafe fn accept_described(description: &[u8], gpu: &'static Gpu) -> Option<Buffer> {
        let (offer, layout) = Offer::read_from_prefix(description).ok()?;
        // SAFETY: the caller gives the same promise.
        let bytes = unsafe { offer.accept(gpu) }?;
        if layout.is_empty() {
            return Some(bytes);
        }
        let (layout, _) = Layout::decode(layout).ok()?;
        // SAFETY: the owner has seen that the items lie within the allocation.
        let items = unsafe { Buffer::with_layout(bytes.placement().0, offer.len / layout.size(), &layout) }.ok()?;
        Some(items.on_device(bytes.device()?.clone()))
    }

    /// `None` for memory that cannot be shared: managed, from a pool, from `cuMemMap`, or of several allocations.
    fn of(buffer: &Buffer) -> Option<Offer> {
        let (Resident { gpu, owner }, bytes) = (Resident::of(buffer)?, reach_of(buffer));
        let allocation = match owner {
            Owner::Program(allocation) => allocation.clone(),
            Owner::Volley(block) => Allocation::at(gpu.driver, block.address())?,
            _ => Allocation::at(gpu.driver, bytes.start)?,
        };
        let Allocation { id, range, .. } = Some(allocation).filter(|it| it.is_shareable && it.holds(&bytes))?;
        let current = gpu.enter();
        let handle = gpu.handle_for(id, range.start)?;
        gpu.settle(&current);
        let (start, size) = (range.start, range.len());
        let offset = buffer.placement().0.addr().wrapping_sub(start);
        Some(Offer { handle, process: *THIS_PROCESS, id, start, size, offset, len: buffer.len() })
    }

    /// For memory that neighbours will use without telling its owner, whose `cudaMemcpy` and `cudaMemset` must
    /// therefore have ended when they return.
    pub fn lasting(buffer: &Buffer) -> Option<Offer> {
        let (gpu, offer) = (Gpu::of(buffer)?, Offer::of(buffer)?);
        let _current = gpu.enter();
        // SAFETY: the value is a Boolean, as the attribute wants.
        (unsafe { (gpu.driver.cuPointerSetAttribute)(&1, Attribute::SyncMemops, offer.start) } == SUCCESS)
            .then_some(offer)
    }

    /// The bytes as a buffer on `gpu`, unless that cannot reach them.
    ///
    /// # Safety
    /// As for [`Buffer::contiguous`]: their owner must keep them for as long as they are used.
    pub unsafe fn accept(&self, gpu: &'static Gpu) -> Option<Buffer> {
        let (start, owner) = if self.process == *THIS_PROCESS {
            Allocation::at(gpu.driver, self.start).filter(|own| own.gpu == gpu).map(|_| (self.start, Owner::Unknown))?
        } else {
            self.import(gpu).map(|import| (import.address, Owner::Peer(import)))?
        };
        // SAFETY: the caller vouches for the owner, and the buffer keeps the mapping.
        Some(unsafe { Resident { gpu, owner }.bytes(start.wrapping_add(self.offset), self.len) })
    }

    fn import(&self, gpu: &'static Gpu) -> Option<Arc<Import>> {
        let (mut imports, key) = (lock(&gpu.sharing.imports), (self.process, self.start));
        if let Some(known) = imports.get_mut(&key).filter(|known| known.id == self.id) {
            known.last_use = Instant::now();
            return known.import.clone();
        }
        // Whatever was at these addresses has been freed.
        let below_end = (self.process, 0)..(self.process, self.start + self.size);
        imports.extract_if(below_end, |&(_, start), old| start + old.size > self.start).for_each(drop);
        let (_current, mut address) = (gpu.enter(), 0);
        // SAFETY: the driver checks the handle.
        let code =
            unsafe { (gpu.driver.cuIpcOpenMemHandle_v2)(&raw mut address, self.handle, IPC_LAZY_ENABLE_PEER_ACCESS) };
        let import = (code == SUCCESS).then(|| Arc::new(Import { gpu, address }));
        imports.insert(key, Known { id: self.id, size: self.size, import: import.clone(), last_use: Instant::now() });
        sweeper::start();
        import
    }
}

impl Gpu {
    fn handle_for(&self, id: u64, start: usize) -> Option<IpcHandle> {
        let mut handles = lock(&self.sharing.handles);
        if let Some(&handle) = handles.get(&id) {
            return Some(handle);
        } else if handles.len() == MOST_HANDLES {
            handles.pop_first();
        }
        let mut handle = IpcHandle([0; _]);
        // SAFETY: the result goes to a local.
        (unsafe { (self.driver.cuIpcGetMemHandle)(&raw mut handle, start) } == SUCCESS).then_some(())?;
        handles.insert(id, handle);
        Some(handle)
    }
}
