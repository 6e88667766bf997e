//! The executable's global and static variables.
//!
//! A variable lies at the same offset into the image on each PE that runs the same executable, wherever the loader
//! has put that. The pages stay private, so neighbours reach them as they do any window on the program's memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use libc::{PF_R, PF_W, PT_GNU_RELRO, PT_LOAD, PT_NOTE};
use volley_engine::rma::{Storage, Window};
use volley_engine::{Comm, Result};

use crate::pe::Use;

/// The executable's segments, as addresses in this process.
#[derive(Default)]
struct Segments {
    readable: Vec<Range<usize>>,
    writable: Vec<Range<usize>>,
    /// The start of a writable segment that the loader protects once it has relocated it.
    protected: Range<usize>,
    /// Of the program headers and the notes, among which is the build id.
    fingerprint: u64,
}

pub struct Image {
    pub window: Window,
    start: usize,
    segments: Segments,
    /// By PE.
    fingerprints: Vec<u64>,
}

impl Segments {
    fn of_executable() -> Self {
        let mut found = Segments::default();
        // The loader lists the executable first.
        volley_bootstrap::for_each_library(|executable| {
            // SAFETY: this is the loader's own description.
            found = unsafe { Segments::of(executable) };
            false
        });
        found
    }

    /// # Safety
    /// `object` is the loader's description of something that it has loaded.
    unsafe fn of(object: &libc::dl_phdr_info) -> Self {
        let (mut segments, mut hasher) = (Segments::default(), DefaultHasher::new());
        // SAFETY: the caller's promise.
        for header in unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) } {
            (header.p_type, header.p_vaddr, header.p_memsz).hash(&mut hasher);
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let range = start..start + header.p_memsz as usize;
            match header.p_type {
                PT_LOAD if header.p_flags & PF_R != 0 => {
                    segments.writable.extend((header.p_flags & PF_W != 0).then(|| range.clone()));
                    segments.readable.push(range);
                }
                PT_GNU_RELRO => segments.protected = range,
                PT_NOTE if segments.readable.iter().any(|loaded| covers(loaded, &range)) => {
                    // SAFETY: the bytes are in a readable segment, and nothing writes notes.
                    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<u8>(start), range.len()) }
                        .hash(&mut hasher);
                }
                _ => {}
            }
        }
        Segments { fingerprint: hasher.finish(), ..segments }
    }
}

fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Image {
    /// Called by all PEs together.
    pub async fn expose(world: &Comm) -> Result<Self> {
        let segments = Segments::of_executable();
        // ELF lists loaded segments in ascending order.
        let (start, end) = (segments.readable[0].start, segments.readable[segments.readable.len() - 1].end);
        // SAFETY: the executable is never unloaded, and `offset_of` keeps every access to what is mapped for it.
        let window =
            unsafe { Window::create_unpinned(world, Storage::Program { base: start, size: end - start }, 1) }.await?;
        window.lock_all(false).await?;
        let fingerprints = world.collective().allgather_value(segments.fingerprint).await?;
        Ok(Image { window, start, segments, fingerprints })
    }

    /// Where some bytes are in the window, if they are the executable's and allow this use.
    pub fn offset_of(&self, address: usize, len: usize, usage: Use) -> Option<usize> {
        let (Segments { readable, writable, protected, .. }, bytes) =
            (&self.segments, address..address.checked_add(len)?);
        let is_in = |segments: &[Range<usize>]| segments.iter().rev().any(|segment| covers(segment, &bytes));
        let is_allowed = match usage {
            Use::Read => is_in(readable),
            Use::Write => is_in(writable) && (bytes.start >= protected.end || bytes.end <= protected.start),
        };
        is_allowed.then(|| address - self.start)
    }

    /// Whether a PE runs this executable.
    pub fn is_shared_with(&self, pe: u32) -> bool {
        self.fingerprints[pe as usize] == self.segments.fingerprint
    }
}
