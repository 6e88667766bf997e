//! The memory of `MPI_Alloc_mem` and `MPI_Win_allocate`, which the node's other ranks can map.
//!
//! It is carved from a few sparse `memfd`s, each at least as large as all earlier ones together. They last as long
//! as the process, so a neighbour maps each once; the pages of free stretches go back to the kernel.

mod extents;

use std::alloc::{self, Layout};
use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use extents::Extents;
use hashbrown::HashMap;
use volley_transport::shm::{LINE, Mapping, Node, ShareKey};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Engine, Error, ErrorClass, Result};

/// The first segment keeps its pages, so that small blocks come and go without system calls.
const FIRST_SEGMENT: usize = 4 << 20;
/// The other segments give free memory back in aligned stretches of this size.
const RETURNED: usize = 1 << 20;
/// Long blocks start a little way into a page. `malloc`'s start at its very beginning, and a copy between two arrays
/// whose page offsets nearly agree is slowed by loads that seem to depend on stores.
const SHORTEST_SKEWED: usize = 8 * PAGE;
const SKEW: usize = 4 * LINE;
const PAGE: usize = 4096;
const OFFSET_BITS: u32 = 48;

/// Names a byte of a rank's heap to its neighbours: a segment's key and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct Place(pub u64);

impl Place {
    /// Of memory that cannot be mapped.
    pub const NOWHERE: Place = Place(u64::MAX);

    pub fn is_somewhere(self) -> bool {
        self != Place::NOWHERE
    }

    fn new(key: ShareKey, offset: usize) -> Self {
        let fits = key.0 < u64::MAX >> OFFSET_BITS && offset >> OFFSET_BITS == 0;
        if fits { Place(key.0 << OFFSET_BITS | offset as u64) } else { Place::NOWHERE }
    }
}

fn addresses(mapping: &Mapping) -> Range<usize> {
    // SAFETY: the region is not kept.
    let region = unsafe { mapping.region() };
    let start = region.address(0, 0).expose_provenance();
    start..start + region.size()
}

/// UCX and libfabric keep pages registered until they see them go, and they watch the C library's `madvise`. After a
/// bare system call, a network card would go on using the old pages.
///
/// # Safety
/// The advice loses nothing that is needed.
unsafe fn release_pages(pages: Range<usize>, advice: libc::c_int) {
    // SAFETY: the caller vouches for it.
    unsafe { libc::madvise(ptr::with_exposed_provenance_mut(pages.start), pages.len(), advice) };
}

struct Segment {
    key: ShareKey,
    mapping: Mapping,
    free: Extents,
}

enum Origin {
    Shared { segment: usize, len: usize },
    Private(Layout),
}

#[derive(Default)]
struct Own {
    segments: Vec<Segment>,
    blocks: HashMap<usize, Origin>,
}

#[derive(Default)]
pub(crate) struct Heap {
    own: Mutex<Own>,
    /// By seat and key.
    neighbours: Mutex<HashMap<(usize, u64), Mapping>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Own {
    fn carve(&mut self, layout: Layout, node: &Node) -> Option<(usize, Origin)> {
        let len = layout.size();
        let (alignment, skew) =
            if len >= SHORTEST_SKEWED && layout.align() <= SKEW { (PAGE, SKEW) } else { (layout.align(), 0) };
        let room = len + alignment - LINE;
        let take = |segments: &mut [Segment]| {
            segments.iter_mut().enumerate().find_map(|(segment, Segment { free, .. })| {
                Some((free.take(len, room, alignment, skew)?, Origin::Shared { segment, len }))
            })
        };
        take(&mut self.segments).or_else(|| self.grow(room, node).and_then(|()| take(&mut self.segments)))
    }

    fn grow(&mut self, room: usize, node: &Node) -> Option<()> {
        // The kernel accepts a sparse file of any size, and would kill the program once it used the memory.
        let machine = rustix::system::sysinfo();
        if room as u64 > (machine.totalram + machine.totalswap) * u64::from(machine.mem_unit) {
            return None;
        }
        let so_far: usize = self.segments.iter().map(|segment| addresses(&segment.mapping).len()).sum();
        let generous = room.next_power_of_two().max(so_far).max(FIRST_SEGMENT);
        let (mapping, file) = Mapping::create(generous).ok()?;
        let mut free = Extents::default();
        free.give(addresses(&mapping));
        self.segments.push(Segment { key: node.offer(file), mapping, free });
        Some(())
    }

    fn give_back(&mut self, segment: usize, block: Range<usize>) {
        let Segment { mapping, free, .. } = &mut self.segments[segment];
        let free = free.give(block.clone());
        let round_down = |address: usize| address - address % RETURNED;
        let start = free.start.next_multiple_of(RETURNED).max(round_down(block.start));
        let end = round_down(free.end).min(block.end.next_multiple_of(RETURNED));
        if start < end && (segment > 0 || addresses(mapping).len() > FIRST_SEGMENT) {
            // SAFETY: no block lies in these pages. If the call fails they only stay in use.
            unsafe { release_pages(start..end, libc::MADV_REMOVE) };
        }
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|(&address, origin)| origin.free_if_private(address));
    }
}

impl Origin {
    fn free_if_private(&self, address: usize) {
        if let Origin::Private(layout) = *self {
            // SAFETY: the block was allocated with this layout, and its record is being discarded.
            unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(address), layout) };
        }
    }
}

impl Engine {
    /// Memory that neighbours can map, where that can be had. `alignment` is a power of two.
    pub fn allocate(&self, len: usize, alignment: usize) -> Result<NonNull<u8>> {
        let lines = len.max(1).checked_next_multiple_of(LINE);
        let layout = lines.and_then(|len| Layout::from_size_align(len, alignment.max(LINE)).ok());
        let layout = layout.ok_or_else(|| out_of_memory(len))?;
        let mut own = lock(&self.heap.own);
        let node = self.node().filter(|node| node.peers().len() > 1);
        let (address, origin) = node.and_then(|node| own.carve(layout, node)).unwrap_or_else(|| {
            // SAFETY: the size is not zero.
            (unsafe { alloc::alloc(layout) }.expose_provenance(), Origin::Private(layout))
        });
        let block = NonNull::new(ptr::with_exposed_provenance_mut(address)).ok_or_else(|| out_of_memory(len))?;
        own.blocks.insert(address, origin);
        Ok(block)
    }

    /// Frees a block of [`allocate`](Self::allocate).
    ///
    /// # Safety
    /// Nothing uses the block any more.
    pub unsafe fn deallocate(&self, block: *mut u8) -> Result<()> {
        let (mut own, address) = (lock(&self.heap.own), block.addr());
        match own.blocks.remove(&address) {
            Some(Origin::Shared { segment, len }) => own.give_back(segment, address..address + len),
            Some(private) => private.free_if_private(address),
            None => {
                let cause = format!("the address {block:p} did not come from MPI_Alloc_mem, or is already freed");
                return Err(Error::new(ErrorClass::Base, cause).with_cure("free each block once, by its first byte"));
            }
        }
        Ok(())
    }

    /// How neighbours can find these bytes of this process.
    pub(super) fn place_of(&self, address: usize, len: usize) -> Place {
        let place = |segment: &Segment| {
            let all = addresses(&segment.mapping);
            (all.contains(&address) && len <= all.end - address).then(|| Place::new(segment.key, address - all.start))
        };
        lock(&self.heap.own).segments.iter().find_map(place).unwrap_or(Place::NOWHERE)
    }

    /// Where `len` bytes of a neighbour's heap are in this process. They stay there as long as the engine lives.
    pub(super) fn map_place(&self, seat: usize, place: Place, len: usize) -> io::Result<NonNull<u8>> {
        let node = self.node().filter(|_| place.is_somewhere());
        let node = node.ok_or_else(|| io::Error::other("its owner could not make it shareable"))?;
        let (key, offset) = (place.0 >> OFFSET_BITS, (place.0 % (1 << OFFSET_BITS)) as usize);
        let mut neighbours = lock(&self.heap.neighbours);
        let all = addresses(match neighbours.entry((seat, key)) {
            hashbrown::hash_map::Entry::Occupied(known) => known.into_mut(),
            hashbrown::hash_map::Entry::Vacant(new) => {
                let mapping = node.fetch(seat, ShareKey(key))?;
                mapping.leave_out_of_dumps()?;
                new.insert(mapping)
            }
        });
        assert!(offset <= all.len() && len <= all.len() - offset, "a place lies outside its segment");
        Ok(NonNull::new(ptr::with_exposed_provenance_mut(all.start + offset)).expect("a mapping is not null"))
    }

    /// Ends this process's registrations of some bytes if they are a neighbour's, who may give their pages back unseen.
    pub(super) fn unpin_if_neighbours(&self, address: usize, len: usize) {
        if len > 0 && lock(&self.heap.neighbours).values().any(|mapping| addresses(mapping).contains(&address)) {
            let pages = address - address % rustix::param::page_size()..address + len;
            // SAFETY: they lie in one shared mapping, whose pages keep their contents under this advice.
            unsafe { release_pages(pages, libc::MADV_DONTNEED) };
        }
    }
}

/// A block of the heap that is freed when this is dropped.
pub(super) struct Block {
    engine: Arc<Engine>,
    pub start: NonNull<u8>,
    pub place: Place,
}

// SAFETY: a block hands out only its address.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(engine: &Arc<Engine>, len: usize, alignment: usize) -> Result<Self> {
        let start = engine.allocate(len, alignment)?;
        Ok(Block { engine: engine.clone(), start, place: engine.place_of(start.addr().get(), len) })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block's owner is done with it. It is gone only if the program has passed it to MPI_Free_mem.
        let _ = unsafe { self.engine.deallocate(self.start.as_ptr()) };
    }
}

#[cold]
pub(super) fn out_of_memory(len: usize) -> Error {
    Error::new(ErrorClass::NoMem, format!("{len} bytes of memory cannot be had"))
        .with_cure("ask for less, or raise the limit on address space (ulimit -v)")
}
