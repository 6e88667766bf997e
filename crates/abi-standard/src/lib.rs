//! The standard ABI of MPI 5.0. The binding's own constants are this ABI's, so only layouts are left to describe.

use volley_binding::{Abi, CAbi, Handle, Kind, Status, Word};

/// The face behind `libmpi_abi.so.1`.
pub struct Standard;

/// `MPI_Status`. C aligns it to four bytes only.
#[repr(C, packed(4))]
struct CStatus {
    source: i32,
    tag: i32,
    error: i32,
    cancelled: i32,
    bytes: u64,
    _unused: [i32; 2],
}

impl CAbi for Standard {
    type Handle = Word;
    const INSTANCE: &'static dyn Abi = &Self;

    #[inline(always)]
    fn narrow(handle: Word) -> Word {
        handle
    }
}

impl Abi for Standard {
    fn version(&self) -> Option<(i32, i32)> {
        Some((volley_binding::consts::ABI_VERSION, volley_binding::consts::ABI_SUBVERSION))
    }

    #[inline(always)]
    fn handle_is_wide(&self, _: Kind) -> bool {
        true
    }

    #[inline(always)]
    fn import_handle(&self, _: Kind, handle: Word) -> Handle {
        Handle::from_bits(handle as u32)
    }

    #[inline(always)]
    fn export_handle(&self, _: Kind, handle: Handle) -> Word {
        handle.bits().into()
    }

    #[inline(always)]
    fn status_size(&self) -> usize {
        size_of::<CStatus>()
    }

    #[inline(always)]
    unsafe fn read_status(&self, address: *const u8) -> Status {
        // SAFETY: the caller vouches for an MPI_Status there.
        let status = unsafe { &*address.cast::<CStatus>() };
        Status { source: status.source, tag: status.tag, bytes: status.bytes, cancelled: status.cancelled != 0 }
    }

    #[inline(always)]
    unsafe fn write_status(&self, address: *mut u8, Status { source, tag, bytes, cancelled }: Status) {
        // SAFETY: the caller vouches for an MPI_Status there.
        let status = unsafe { &mut *address.cast::<CStatus>() };
        (status.source, status.tag, status.bytes, status.cancelled) = (source, tag, bytes, cancelled.into());
    }

    #[inline(always)]
    fn status_error_offset(&self) -> usize {
        std::mem::offset_of!(CStatus, error)
    }
}
