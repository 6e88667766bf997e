//! This processing element: its symmetric memory, and where each other PE's is.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::sync::{Arc, OnceLock};

use volley_engine::rma::{Reach, Window};
use volley_engine::{Engine, Error, Result};
use volley_transport::shm::Bell;

use crate::call::{Call, bad};
use crate::heap::Heap;
use crate::image::Image;
use crate::team::Teams;

/// A program that reads one value again and again is waiting for it, so it serves its peers and yields after this
/// many such reads, and after `READS_BETWEEN_POLLS` of any kind.
const REPEATS_BETWEEN_POLLS: usize = 16;
const READS_BETWEEN_POLLS: usize = 4096;

pub static PE: OnceLock<Pe> = OnceLock::new();
pub static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// What this PE knows of one PE, which may be itself.
pub struct Peer {
    /// Where its heap is in this process, if the window may be bypassed.
    pub heap: Option<usize>,
    pub bell: Option<Bell>,
    /// Whether all operations on it arrive in the order of their calls, so that a fence has nothing to do.
    pub keeps_order: bool,
}

pub struct Pe {
    pub engine: Arc<Engine>,
    pub number: u32,
    pub thread_level: c_int,
    pub process_id: u32,
    pub peers: Box<[Peer]>,
    pub heap: Heap,
    pub image: Image,
    pub teams: Teams,
    /// Whether others may need this PE's core, or its answer to a message, while the program polls.
    pub is_needed: bool,
    pub traffic: Traffic,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Traffic {
    /// How many operations have been given to the windows, and how many of them are known to be complete.
    issued: AtomicU64,
    completed: AtomicU64,
    /// The number of the last one that a later one could overtake.
    last_unordered: AtomicU64,
    /// Threads may lose updates of these two between them, which only moves a poll.
    last_read: AtomicUsize,
    reads: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

/// Some symmetric bytes on one PE.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub window: &'a Window,
    pub pe: u32,
    pub offset: usize,
    /// Their address in this process, if the window may be bypassed.
    pub mapped: Option<*mut u8>,
}

impl Pe {
    #[inline(always)]
    pub fn running() -> Result<&'static Pe> {
        PE.get().filter(|_| IS_RUNNING.load(Relaxed)).ok_or_else(not_running)
    }

    /// Finds on `pe` what `len` bytes at `address` are here. `name` is the argument that gave the address.
    #[inline(always)]
    pub fn locate(&self, name: &str, address: *const u8, len: usize, pe: u32, usage: Use) -> Result<Spot<'_>> {
        match self.heap.offset_of(address.addr(), len) {
            Some(offset) => {
                let mapped =
                    self.peers[pe as usize].heap.map(|heap| std::ptr::with_exposed_provenance_mut(heap + offset));
                Ok(Spot { window: &self.heap.window, pe, offset, mapped })
            }
            None => {
                let offset = self.offset_in_image(name, address, len, pe, usage)?;
                Ok(Spot { window: &self.image.window, pe, offset, mapped: None })
            }
        }
    }

    #[inline(never)]
    fn offset_in_image(&self, name: &str, address: *const u8, len: usize, pe: u32, usage: Use) -> Result<usize> {
        let find = |len, usage| self.image.offset_of(address.addr(), len, usage);
        match find(len, usage) {
            Some(offset) if self.image.is_shared_with(pe) => Ok(offset),
            Some(_) => Err(bad!(
                "{name} ({address:p}) is a global variable, and PE {pe} runs another executable",
                "take memory that different programs share from shmem_malloc"
            )),
            None if find(len, Use::Read).is_some() => {
                Err(bad!("{name} ({address:p}) is read-only", "pass a variable that is not const"))
            }
            None if find(1, Use::Read).or(self.heap.offset_of(address.addr(), 1)).is_some() => Err(bad!(
                "the {len} bytes from {name} ({address:p}) run past the end of symmetric memory",
                "check the number of elements, and the strides"
            )),
            None => Err(bad!(
                "{name} ({address:p}) is not a symmetric address",
                "pass memory from shmem_malloc, or a global or static variable of the executable; the stack, malloc's \
                 memory, a shared library's variables and the results of shmem_ptr are not symmetric"
            )),
        }
    }

    /// Checks a buffer of this PE's that the specification wants to be symmetric.
    #[inline(always)]
    pub fn require_symmetric(&self, name: &str, address: *const u8, len: usize, usage: Use) -> Result<()> {
        if len == 0 { Ok(()) } else { self.locate(name, address, len, self.number, usage).map(drop) }
    }

    /// Notes an operation that `spot`'s window has been given. A blocking routine waits until its buffers are free.
    pub fn note_issued(&self, spot: Spot, is_blocking: bool) -> Result<()> {
        // ORDERING(issued): pairs with the Acquire in `complete`, whose flushes then cover the operation.
        let number = self.traffic.issued.fetch_add(1, Release) + 1;
        if !self.peers[spot.pe as usize].keeps_order {
            self.traffic.last_unordered.fetch_max(number, Relaxed);
        }
        if is_blocking { spot.window.flush(spot.pe as i32, Reach::Origin) } else { Ok(()) }
    }

    /// Waits until all that the windows have been given has taken effect.
    #[inline(always)]
    pub fn complete(&self) -> Result<()> {
        // ORDERING(issued): pairs with the Release in `note_issued`.
        let issued = self.traffic.issued.load(Acquire);
        // ORDERING(completed): pairs with the Release in `flush_windows`, so we see what the flushes fetched.
        if self.traffic.completed.load(Acquire) >= issued { Ok(()) } else { self.flush_windows(issued) }
    }

    #[inline(never)]
    fn flush_windows(&self, issued: u64) -> Result<()> {
        [&self.heap.window, &self.image.window].into_iter().try_for_each(|window| window.flush_all(Reach::Target))?;
        self.traffic.completed.fetch_max(issued, Release);
        Ok(())
    }

    /// Notes a read that has bypassed the windows. Reads that may be repeats of each other have one `key`.
    #[inline(always)]
    pub fn note_read(&self, key: usize) {
        if self.is_needed {
            let Traffic { last_read, reads, .. } = &self.traffic;
            let weight = if last_read.load(Relaxed) == key { READS_BETWEEN_POLLS / REPEATS_BETWEEN_POLLS } else { 1 };
            let count = reads.load(Relaxed) + weight;
            last_read.store(key, Relaxed);
            reads.store(count % READS_BETWEEN_POLLS, Relaxed);
            if count >= READS_BETWEEN_POLLS {
                self.engine.progress();
            }
        }
    }

    /// Shows an operation that has bypassed the windows to the monitor.
    #[inline(always)]
    pub fn count(&self, spot: Spot, sent: usize, fetched: Option<usize>) {
        self.engine.count_one_sided(spot.pe, sent, fetched);
    }

    /// One byte on a PE, if both exist.
    fn probe(&self, address: *const u8, pe: c_int) -> Option<Spot<'_>> {
        self.peers.get(pe as usize)?;
        self.locate("", address, 1, pe as u32, Use::Read).ok()
    }
}

#[cold]
pub fn not_running() -> Error {
    match PE.get() {
        None => bad!("OpenSHMEM is not initialized yet", "call shmem_init first"),
        Some(_) => bad!("OpenSHMEM is already finalized", "move this call before shmem_finalize"),
    }
}

/// Programs still ask for their number after `shmem_finalize`.
fn started(call: &Call) -> &'static Pe {
    PE.get().unwrap_or_else(|| call.fail(&not_running()))
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_my_pe(call: &'static Call) -> c_int {
    started(call).number as c_int
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_n_pes(call: &'static Call) -> c_int {
    started(call).peers.len() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_thread_level(call: &'static Call) -> c_int {
    started(call).thread_level
}

/// Whether a PE exists and runs this executable, so that all symmetric memory can be reached on it.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_is_twin(call: &'static Call, pe: c_int) -> bool {
    let me = started(call);
    (pe as usize) < me.peers.len() && me.image.is_shared_with(pe as u32)
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_is_accessible(call: &'static Call, address: *const u8, pe: c_int) -> bool {
    call.run(|me| Ok(me.probe(address, pe).is_some()))
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_ptr(call: &'static Call, address: *mut u8, pe: c_int) -> *mut c_void {
    let find =
        |me: &Pe| me.probe(address, pe).and_then(|spot| spot.mapped.or((spot.pe == me.number).then_some(address)));
    call.run(|me| Ok(find(me).unwrap_or_default().cast()))
}

/// Routes that need not keep order with each other can only be ordered by completing what they hold.
#[unsafe(no_mangle)]
extern "C" fn volley_shmem_fence(call: &'static Call) {
    call.run(|me| {
        let Traffic { completed, last_unordered, .. } = &me.traffic;
        // ORDERING(completed): as in `complete`.
        if completed.load(Acquire) < last_unordered.load(Relaxed) { me.complete() } else { Ok(()) }
    });
    // ORDERING(delivered): pairs with the Acquire loads in `watch`, and with those of the program's atomics.
    fence(Release);
}

#[unsafe(no_mangle)]
extern "C" fn volley_shmem_quiet(call: &'static Call) {
    call.run(Pe::complete);
    // Stores have taken effect only when this thread's later loads can no longer pass them.
    fence(SeqCst);
}
