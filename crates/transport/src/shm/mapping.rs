//! Anonymous shared memory: it has no name to leave behind, and needs no `/dev/shm`.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use rustix::process::{Resource, getrlimit};

use super::Region;

/// A `memfd`, mapped whole. Its pages are zero, and cost nothing until they are touched.
#[derive(Debug)]
pub struct Mapping(Region);

impl Mapping {
    /// New memory of at least one byte, and the descriptor by which other processes can map it.
    pub fn create(len: usize) -> io::Result<(Mapping, OwnedFd)> {
        // The kernel would answer with SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| len as u64 > limit) {
            return Err(Errno::FBIG.into());
        }
        let file = memfd_create("volley", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, len as u64)?;
        Ok((Mapping::open(&file)?, file))
    }

    /// Maps memory that another process has created.
    pub fn open(file: impl AsFd) -> io::Result<Mapping> {
        let len = fstat(&file)?.st_size as usize;
        // SAFETY: the kernel picks an unused address.
        let base =
            unsafe { mmap(ptr::null_mut(), len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED, file, 0)? };
        // SAFETY: a mapping starts on a page, and this one lasts until `drop`.
        Ok(Mapping(unsafe { Region::new(NonNull::new(base.cast()).expect("mmap succeeded"), len) }))
    }

    /// # Safety
    /// The region must not be used after the mapping is dropped.
    pub unsafe fn region(&self) -> Region {
        self.0
    }

    /// Keeps the memory out of core dumps, which would otherwise fill in every untouched page.
    pub fn leave_out_of_dumps(&self) -> io::Result<()> {
        // SAFETY: the advice changes no contents.
        Ok(unsafe { madvise(self.0.address(0, 0).cast(), self.0.size(), Advice::LinuxDontDump) }?)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: callers of `region` have promised to be done with it.
        unsafe { munmap(self.0.address(0, 0).cast(), self.0.size()) }.expect("the range is mapped");
    }
}

impl Region {
    /// Asks that these whole pages come from the caller's NUMA node, whichever process touches them first.
    pub fn prefer_own_numa_node(self) {
        const WORD: usize = libc::c_ulong::BITS as usize;
        let (mut node, mut nodes) = (0 as libc::c_uint, [0 as libc::c_ulong; 1024 / WORD]);
        // SAFETY: the pointers are valid for the sizes given, and a policy changes no contents. Containers often
        // refuse `mbind`; the pages then go to whoever touches them first, which is only slower.
        unsafe {
            libc::syscall(libc::SYS_getcpu, ptr::null_mut::<libc::c_uint>(), &raw mut node, 0usize);
            nodes[node as usize / WORD] = 1 << (node as usize % WORD);
            let (start, bits) = (self.address(0, 0), nodes.len() * WORD + 1);
            libc::syscall(libc::SYS_mbind, start, self.size(), libc::MPOL_PREFERRED, nodes.as_ptr(), bits, 0);
        }
    }
}
