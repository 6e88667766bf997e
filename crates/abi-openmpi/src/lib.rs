//! The ABI of Open MPI 4 and 5. Handles are pointers, and the predefined ones point to exported objects.

mod objects;

use volley_binding::{Abi, CAbi, Handle, Kind, Limit, Status, Word, consts};

pub use objects::define;

#[allow(dead_code, unreachable_patterns, clippy::all)]
mod peer {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/peer.rs"));
}

/// The face behind `libmpi.so.40`.
pub struct OpenMpi;

/// The upper half of a handle that Volley made. The loader puts no object that high.
const MADE: Word = 1 << 16;

/// Fortran aligns it to four bytes only.
#[repr(C, packed(4))]
struct CStatus {
    source: i32,
    tag: i32,
    error: i32,
    cancelled: i32,
    bytes: u64,
}

impl CAbi for OpenMpi {
    type Handle = Word;
    const INSTANCE: &'static dyn Abi = &Self;

    #[inline(always)]
    fn narrow(handle: Word) -> Word {
        handle
    }
}

impl Abi for OpenMpi {
    fn version(&self) -> Option<(i32, i32)> {
        None
    }

    /// The later procedures are all there, but a program that saw a higher version would use constants that it lacks.
    fn mpi_version(&self) -> (i32, i32) {
        (4, 0)
    }

    fn extra_error_class(&self, code: i32) -> Option<&'static str> {
        match code {
            75 => Some("MPI_ERR_PROC_FAILED"),
            76 => Some("MPI_ERR_PROC_FAILED_PENDING"),
            77 => Some("MPI_ERR_REVOKED"),
            _ => None,
        }
    }

    #[inline(always)]
    fn handle_is_wide(&self, _: Kind) -> bool {
        true
    }

    #[inline(always)]
    fn import_handle(&self, _: Kind, handle: Word) -> Handle {
        if handle >> 32 == MADE { Handle::from_bits(handle as u32) } else { objects::handle_at(handle) }
    }

    #[inline(always)]
    fn export_handle(&self, _: Kind, handle: Handle) -> Word {
        objects::address_of(handle).unwrap_or(MADE << 32 | Word::from(handle.bits()))
    }

    #[inline(always)]
    fn import_integer(&self, kind: Kind, integer: i32) -> Handle {
        let handle = Handle::from_bits(integer.cast_unsigned());
        if handle.is_made_as(kind) {
            return handle;
        }
        peer::import_predefined(kind, handle.bits()).unwrap_or(Handle::from_bits(0))
    }

    #[inline(always)]
    fn export_integer(&self, kind: Kind, handle: Handle) -> i32 {
        if handle.is_made_as(kind) {
            return handle.bits().cast_signed();
        }
        peer::export_predefined(kind, handle).map_or(-1, u32::cast_signed)
    }

    #[inline(always)]
    fn import_code(&self, kind: Kind, code: i32) -> i32 {
        peer::import_code(kind, code)
    }

    #[inline(always)]
    fn export_code(&self, kind: Kind, code: i32) -> i32 {
        peer::export_code(kind, code)
    }

    #[inline(always)]
    fn import_address(&self, kind: Kind, address: Word) -> Word {
        match (kind, address) {
            (Kind::Weight, peer::UNWEIGHTED) => consts::UNWEIGHTED,
            (Kind::Weight, peer::WEIGHTS_EMPTY) => consts::WEIGHTS_EMPTY,
            (Kind::Pvar, peer::T_PVAR_ALL_HANDLES) => consts::T_PVAR_ALL_HANDLES,
            (Kind::Offset, peer::DISPLACEMENT_CURRENT) => consts::DISPLACEMENT_CURRENT,
            (Kind::Offset, consts::DISPLACEMENT_CURRENT) => peer::DISPLACEMENT_CURRENT,
            _ => address,
        }
    }

    fn limit(&self, limit: Limit) -> usize {
        peer::limit(limit)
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
