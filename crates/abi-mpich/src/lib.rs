//! The ABI of MPICH and its derivatives. Handles are 32-bit integers, so those that Volley makes pass unchanged.

use std::ffi::c_int;

use volley_binding::{Abi, CAbi, Handle, Kind, Limit, Status, Word, consts};

#[allow(dead_code, unreachable_patterns, clippy::all)]
mod peer {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/peer.rs"));
}

/// The face behind `libmpi.so.12`.
pub struct Mpich;

#[repr(C)]
struct CStatus {
    count_low: u32,
    /// The lowest bit says whether the request was cancelled.
    count_high: u32,
    source: i32,
    tag: i32,
    error: i32,
}

/// `MPIX_C_FLOAT16`, which is `MPI_REAL2` to Volley. Far more programs know it by this handle, so it is the one reported.
const FLOAT16: u32 = 0x4c00_0246;

/// Tells the predefined datatypes apart.
const fn datatype_slot(integer: u32) -> usize {
    (integer & 0x7f | integer >> 24 & 0x80) as usize
}

/// By slot, MPICH's integer and the binding's. An empty slot leaves the invalid handle 0 as it is.
const DATATYPES: [(u32, u32); 256] = {
    let (mut table, mut index) = ([(0, 0); 256], 0);
    while index < peer::HANDLES.len() {
        let (kind, theirs, ours) = peer::HANDLES[index];
        assert!(!Handle::from_bits(theirs).is_made_as(kind), "no handle that Volley makes may equal one of MPICH's");
        if matches!(kind, Kind::Datatype) {
            assert!(table[datatype_slot(theirs)].0 == 0);
            table[datatype_slot(theirs)] = (theirs, ours);
        }
        index += 1;
    }
    table[datatype_slot(FLOAT16)] = (FLOAT16, consts::REAL2.bits());
    table
};

/// Translates a handle of the wrong kind, so that the error can say what it is.
#[cold]
#[inline(never)]
fn import_misplaced(integer: u32) -> Handle {
    let predefined = peer::HANDLES.iter().find(|&&(_, theirs, _)| theirs == integer && integer != 0);
    Handle::from_bits(predefined.map_or(integer, |&(_, _, ours)| ours))
}

impl CAbi for Mpich {
    type Handle = c_int;
    const INSTANCE: &'static dyn Abi = &Self;
    const FORTRAN_SENTINEL_SETS: usize = 2;

    #[inline(always)]
    fn narrow(handle: Word) -> c_int {
        handle as c_int
    }
}

impl Abi for Mpich {
    fn version(&self) -> Option<(i32, i32)> {
        None
    }

    #[inline(always)]
    fn handle_is_wide(&self, kind: Kind) -> bool {
        kind == Kind::File
    }

    #[inline(always)]
    fn import_handle(&self, kind: Kind, handle: Word) -> Handle {
        let integer = handle as u32;
        let predefined = match kind {
            Kind::Datatype => {
                let (theirs, ours) = const { &DATATYPES }[datatype_slot(integer)];
                (theirs == integer).then_some(Handle::from_bits(ours))
            }
            _ => peer::import_predefined(kind, integer),
        };
        match predefined {
            Some(handle) => handle,
            None if Handle::from_bits(integer).is_made_as(kind) => Handle::from_bits(integer),
            None => import_misplaced(integer),
        }
    }

    #[inline(always)]
    fn export_handle(&self, kind: Kind, handle: Handle) -> Word {
        match (kind, handle) {
            (Kind::Datatype, consts::REAL2) => FLOAT16.into(),
            _ => peer::export_predefined(kind, handle).unwrap_or(handle.bits()).into(),
        }
    }

    #[inline(always)]
    fn import_integer(&self, kind: Kind, integer: i32) -> Handle {
        self.import_handle(kind, integer.into())
    }

    #[inline(always)]
    fn export_integer(&self, kind: Kind, handle: Handle) -> i32 {
        self.export_handle(kind, handle) as i32
    }

    #[inline(always)]
    fn import_code(&self, kind: Kind, code: i32) -> i32 {
        peer::import_code(kind, code)
    }

    #[inline(always)]
    fn export_code(&self, kind: Kind, code: i32) -> i32 {
        peer::export_code(kind, code)
    }

    /// A predefined key is one higher in Fortran.
    fn import_fortran_key(&self, key: i32) -> i32 {
        match self.import_code(Kind::Keyval, key.wrapping_sub(1)) {
            predefined @ consts::TAG_UB..=consts::WIN_MODEL => predefined,
            _ => self.import_code(Kind::Keyval, key),
        }
    }

    #[inline(always)]
    fn import_address(&self, kind: Kind, address: Word) -> Word {
        match (kind, address) {
            (Kind::Buffer, peer::BUFFER_AUTOMATIC..=consts::BUFFER_AUTOMATIC) => match address {
                peer::IN_PLACE => consts::IN_PLACE,
                peer::BUFFER_AUTOMATIC => consts::BUFFER_AUTOMATIC,
                // Rust's empty slices lie at addresses such as 1, which is no sentinel here.
                _ => consts::BOTTOM,
            },
            (Kind::Status, peer::STATUS_IGNORE) => consts::STATUS_IGNORE,
            (Kind::Offset, peer::DISPLACEMENT_CURRENT) => consts::DISPLACEMENT_CURRENT,
            (Kind::Offset, consts::DISPLACEMENT_CURRENT) => peer::DISPLACEMENT_CURRENT,
            _ => address,
        }
    }

    fn export_address(&self, kind: Kind, address: Word) -> Word {
        match (kind, address) {
            (Kind::Buffer, consts::BUFFER_AUTOMATIC) => peer::BUFFER_AUTOMATIC,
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
        let bytes = u64::from(status.count_high >> 1) << 32 | u64::from(status.count_low);
        Status { source: status.source, tag: status.tag, bytes, cancelled: status.count_high & 1 != 0 }
    }

    #[inline(always)]
    unsafe fn write_status(&self, address: *mut u8, Status { source, tag, bytes, cancelled }: Status) {
        // SAFETY: the caller vouches for an MPI_Status there.
        let status = unsafe { &mut *address.cast::<CStatus>() };
        (status.count_low, status.count_high) = (bytes as u32, ((bytes >> 32) as u32) << 1 | u32::from(cancelled));
        (status.source, status.tag) = (source, tag);
    }

    #[inline(always)]
    fn status_error_offset(&self) -> usize {
        std::mem::offset_of!(CStatus, error)
    }
}
