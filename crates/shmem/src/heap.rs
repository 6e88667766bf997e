//! The symmetric heap. All PEs run one allocator on the same requests, so a block has one offset everywhere.
//!
//! The allocator's records lie outside the heap, where no stray put can reach them.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use volley_engine::rma::{Extents, Storage, Window};
use volley_engine::{Comm, Result};
use volley_transport::shm::LINE;

use crate::call::{Call, bad};
use crate::locked;
use crate::pe::{IS_RUNNING, PE, Pe};

/// The heap starts at a multiple of this on every PE, so no block can be given a larger alignment.
const LARGEST_ALIGNMENT: usize = 16 << 20;

pub struct Heap {
    pub window: Window,
    pub start: usize,
    pub size: usize,
    blocks: Mutex<Blocks>,
}

/// By offset.
#[derive(Default)]
struct Blocks {
    free: Extents,
    lengths: HashMap<usize, usize>,
}

impl Blocks {
    fn allocate(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let (len, alignment) = (size.checked_next_multiple_of(LINE)?, alignment.max(LINE));
        let offset = self.free.take(len, len.checked_add(alignment - LINE)?, alignment, 0)?;
        self.lengths.insert(offset, len);
        Some(offset)
    }

    /// Gives a block a new length, in its place if there is room. Without room anywhere, it stays as it is.
    fn resize(&mut self, block: Range<usize>, size: usize) -> Option<usize> {
        let len = size.checked_next_multiple_of(LINE)?;
        let around = self.release(block.clone());
        let fits = len <= around.end - block.start;
        if !fits && let Some(offset) = self.allocate(len, LINE) {
            return Some(offset);
        }
        let kept = if fits { len } else { block.len() };
        self.free.take_from(around, block.start..block.start + kept);
        self.lengths.insert(block.start, kept);
        fits.then_some(block.start)
    }

    /// Returns the free stretch that the block has become part of.
    fn release(&mut self, block: Range<usize>) -> Range<usize> {
        self.lengths.remove(&block.start);
        self.free.give(block)
    }
}

impl Heap {
    /// Called by all PEs together. Each gets the most that any of them wishes for.
    pub async fn create(world: &Comm, wish: usize) -> Result<Self> {
        let size = world.collective().allreduce_value(wish, usize::max).await?;
        let size = size.checked_next_multiple_of(LINE).unwrap_or(size);
        // SAFETY: the window allocates its own memory.
        let window =
            unsafe { Window::create_unpinned(world, Storage::Allocated { size, alignment: LARGEST_ALIGNMENT }, 1) };
        let window = window.await.map_err(|error| {
            bad!(
                "there is no room for a symmetric heap of {size} bytes: {error}",
                "lower SHMEM_SYMMETRIC_SIZE, or raise the limit on address space (ulimit -v)"
            )
        })?;
        window.lock_all(false).await?;
        let start = window.part(world.rank() as i32)?.address.expect("a rank can address its own part");
        let mut blocks = Blocks::default();
        blocks.free.give(0..size);
        Ok(Heap { window, start, size, blocks: Mutex::new(blocks) })
    }

    #[inline(always)]
    pub fn offset_of(&self, address: usize, len: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && len <= self.size - offset).then_some(offset)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start + offset)
    }

    fn block_at(&self, address: *mut u8) -> Result<Range<usize>> {
        let offset = address.addr().wrapping_sub(self.start);
        locked(&self.blocks).lengths.get(&offset).map(|len| offset..offset + len).ok_or_else(|| {
            bad!(
                "ptr ({address:p}) did not come from shmem_malloc, or is already freed",
                "free each symmetric block once, by its first byte"
            )
        })
    }
}

/// A barrier that also gives the largest of the PEs' sizes, so that the heaps stay alike even if the sizes are not.
fn agree_on_size(me: &Pe, size: usize) -> Result<usize> {
    me.complete()?;
    me.teams.world().largest(size)
}

/// Also checks that all PEs name the same block.
fn meet_at_block(me: &Pe, address: *mut u8) -> Result<Range<usize>> {
    let block = me.heap.block_at(address)?;
    let (own, highest) = (block.start, agree_on_size(me, block.start)?);
    if own != highest {
        return Err(bad!(
            "this PE passes the block {own} bytes into the heap, and another the one {highest} bytes into it",
            "pass the same symmetric block on all PEs"
        ));
    }
    Ok(block)
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_allocate(call: &'static Call, size: usize, alignment: usize) -> *mut u8 {
    call.run(|me| {
        if size == 0 {
            return Ok(ptr::null_mut());
        }
        let size = agree_on_size(me, size)?;
        let can_align = alignment.is_power_of_two() && alignment <= LARGEST_ALIGNMENT;
        let offset = can_align.then(|| locked(&me.heap.blocks).allocate(size, alignment)).flatten();
        let Some(block) = offset.map(|offset| me.heap.at(offset)) else { return Ok(ptr::null_mut()) };
        if call.zeroes {
            // SAFETY: the block is new and has this size, and no other PE returns it before the barrier.
            unsafe { block.write_bytes(0, size) };
            me.teams.world().barrier()?;
        }
        Ok(block)
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_resize(call: &'static Call, address: *mut u8, size: usize) -> *mut u8 {
    if address.is_null() {
        return volley_shmem_allocate(call, size, 1);
    } else if size == 0 {
        volley_shmem_free(call, address);
        return ptr::null_mut();
    }
    call.run(|me| {
        let (block, size) = (meet_at_block(me, address)?, agree_on_size(me, size)?);
        let offset = locked(&me.heap.blocks).resize(block.clone(), size);
        if let Some(offset) = offset.filter(|&offset| offset != block.start) {
            // SAFETY: both blocks are in the heap and hold so many bytes, and all PEs are between the two barriers.
            unsafe { me.heap.at(offset).copy_from(address, block.len().min(size)) };
            me.teams.world().barrier()?;
        }
        Ok(offset.map_or(ptr::null_mut(), |offset| me.heap.at(offset)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_free(call: &'static Call, address: *mut u8) {
    // The destructors of static objects may run after the PE has been finalized, which has freed everything.
    if !address.is_null() && (IS_RUNNING.load(Relaxed) || PE.get().is_none()) {
        call.run(|me| meet_at_block(me, address).map(|block| _ = locked(&me.heap.blocks).release(block)));
    }
}
