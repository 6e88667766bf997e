//! The rank's side of a sheet.

use std::io;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{Ordering::Release, compiler_fence};

use rustix::fs::{self, MemfdFlags};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use zerocopy::{FromBytes, IntoBytes};

use crate::records::{Header, Label, Record};

const FIRST_LEN: usize = 16 << 10;
/// Keeps a rank's figures within one message to `mpirun`. It is room for 60,000 peers.
pub(crate) const MOST_LEN: usize = 8 << 20;

/// The place of a record.
#[derive(Clone, Copy)]
pub struct At<T>(usize, PhantomData<T>);

impl<T> At<T> {
    pub fn offset(self) -> u64 {
        self.0 as u64
    }
}

/// A `memfd` of records, which grows as they are added. Only its owner writes it, and the launcher only reads.
pub struct Sheet {
    file: OwnedFd,
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping belongs to the value, as a `Vec`'s memory does.
unsafe impl Send for Sheet {}

impl Sheet {
    pub fn new(started: u64) -> io::Result<Self> {
        let file = fs::memfd_create("volley-figures", MemfdFlags::CLOEXEC)?;
        fs::ftruncate(&file, FIRST_LEN as u64)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses an address that is not in use.
        let start = unsafe { mm::mmap(std::ptr::null_mut(), FIRST_LEN, access, MapFlags::SHARED, &file, 0) }?;
        let mut sheet = Sheet { file, start: start.cast(), len: FIRST_LEN };
        let header = sheet.header();
        (header.started, header.used) = (started, size_of::<Header>() as u64);
        Ok(sheet)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: so much is mapped, and nobody else writes it.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; the launcher reads through the file, and checks what it finds.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }

    #[inline]
    pub fn header(&mut self) -> &mut Header {
        Header::mut_from_prefix(self.bytes_mut()).expect("a sheet starts with its header").0
    }

    /// Adds a record, unless the sheet is full.
    pub fn add<T: Record>(&mut self, body: T, name: &str, members: &[Range<u32>]) -> Option<At<T>> {
        let members: Vec<_> = members.iter().map(|run| [run.start, run.end]).collect();
        let parts = [body.as_bytes(), name.as_bytes(), members.as_bytes()];
        let [body, name, members] = parts.map(|part| part.len() as u32);
        let (label, start) = (Label { kind: T::KIND, body, name, members }, self.header().used as usize);
        let end = start + label.record_len();
        if end > MOST_LEN || end > self.len && self.grow(end.next_power_of_two()).is_err() {
            return self.omit();
        }
        let record = [label.as_bytes(), &parts.concat()].concat();
        self.bytes_mut()[start..][..record.len()].copy_from_slice(&record);
        // A process that is killed here must leave no half of a record.
        compiler_fence(Release);
        self.header().used = end as u64;
        Some(At(start + size_of::<Label>(), PhantomData))
    }

    /// Notes that a record is left out.
    pub fn omit<T>(&mut self) -> Option<At<T>> {
        self.header().omitted += 1;
        None
    }

    fn grow(&mut self, len: usize) -> io::Result<()> {
        fs::ftruncate(&self.file, len as u64)?;
        // SAFETY: it is this value's mapping, and `&mut self` proves that nothing borrows from it.
        self.start = unsafe { mm::mremap(self.start.cast(), self.len, len, MremapFlags::MAYMOVE) }?.cast();
        self.len = len;
        Ok(())
    }
}

impl<T: Record> Index<At<T>> for Sheet {
    type Output = T;

    #[inline]
    fn index(&self, at: At<T>) -> &T {
        T::ref_from_prefix(&self.bytes()[at.0..]).expect("the record is on this sheet").0
    }
}

impl<T: Record> IndexMut<At<T>> for Sheet {
    #[inline]
    fn index_mut(&mut self, at: At<T>) -> &mut T {
        T::mut_from_prefix(&mut self.bytes_mut()[at.0..]).expect("the record is on this sheet").0
    }
}

impl AsFd for Sheet {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Sheet {
    fn drop(&mut self) {
        // SAFETY: it is this value's mapping.
        _ = unsafe { mm::munmap(self.start.cast(), self.len) };
    }
}
