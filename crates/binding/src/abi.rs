//! What differs between the binary interfaces of MPI.

use crate::args::{Encode, Kind};
use crate::consts;
use crate::handle::Handle;

/// An argument as a register holds it: an integer with its sign extended, a handle or an address.
pub type Word = i64;

/// What an `MPI_Status` says about a transfer. Its error field is apart, since few calls may write that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

impl Status {
    /// The standard's empty status.
    pub const EMPTY: Self = Self { source: consts::ANY_SOURCE, tag: consts::ANY_TAG, bytes: 0, cancelled: false };
}

impl From<volley_engine::Status> for Status {
    #[inline(always)]
    fn from(volley_engine::Status { source, tag, bytes, cancelled }: volley_engine::Status) -> Self {
        let tag = if tag == volley_engine::ANY_TAG { consts::ANY_TAG } else { tag };
        Self { source, tag, bytes: bytes as u64, cancelled }
    }
}

const _: () = assert!(volley_engine::ANY_SOURCE == consts::ANY_SOURCE && volley_engine::PROC_NULL == consts::PROC_NULL);

/// The `MPI_MAX_` constants, from which programs size their string buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    DatarepString,
    ErrorString,
    InfoKey,
    InfoVal,
    LibraryVersionString,
    ObjectName,
    PortName,
    ProcessorName,
    PsetNameLen,
    StringtagLen,
}

/// One binary interface. Inside the binding every constant has its value in the standard ABI ([`consts`]), so the
/// provided methods are that ABI's, and other ABIs translate.
///
/// The binding calls these through `dyn`, so its code exists once. In the entry points of `#[inline]` procedures the
/// ABI is a constant, and the compiler inlines them.
pub trait Abi: Sync {
    /// The version of the standard ABI, if this is it.
    fn version(&self) -> Option<(i32, i32)>;

    /// Whether this is an ABI's face to Fortran, whose strings, attributes and callbacks differ from C's.
    #[inline(always)]
    fn is_fortran(&self) -> bool {
        false
    }

    /// The version of MPI whose constants this ABI has.
    fn mpi_version(&self) -> (i32, i32) {
        (consts::VERSION, consts::SUBVERSION)
    }

    /// The name of an error class that this ABI has beyond the standard's. Volley never raises it.
    fn extra_error_class(&self, _code: i32) -> Option<&'static str> {
        None
    }

    /// Whether a handle of this kind takes 64 bits in memory, and not 32.
    fn handle_is_wide(&self, kind: Kind) -> bool;
    fn import_handle(&self, kind: Kind, handle: Word) -> Handle;
    fn export_handle(&self, kind: Kind, handle: Handle) -> Word;

    /// Translates a handle as Fortran and `MPI_Comm_fromint` know it.
    #[inline(always)]
    fn import_integer(&self, _kind: Kind, integer: i32) -> Handle {
        Handle::from_bits(integer.cast_unsigned())
    }

    #[inline(always)]
    fn export_integer(&self, _kind: Kind, handle: Handle) -> i32 {
        handle.bits().cast_signed()
    }

    /// Translates an integer that may be a named constant, such as a rank or an error code.
    #[inline(always)]
    fn import_code(&self, _kind: Kind, code: i32) -> i32 {
        code
    }

    #[inline(always)]
    fn export_code(&self, _kind: Kind, code: i32) -> i32 {
        code
    }

    /// Translates an attribute's key as Fortran knows it.
    fn import_fortran_key(&self, key: i32) -> i32 {
        self.import_code(Kind::Keyval, key)
    }

    /// Translates an address that may be a sentinel, such as `MPI_IN_PLACE`, `MPI_STATUS_IGNORE` or a predefined
    /// callback. Any other address stays as it is. Offsets have one sentinel too, `MPI_DISPLACEMENT_CURRENT`.
    #[inline(always)]
    fn import_address(&self, _kind: Kind, address: Word) -> Word {
        address
    }

    #[inline(always)]
    fn export_address(&self, _kind: Kind, address: Word) -> Word {
        address
    }

    /// The size of the caller's buffer for such a string, with the terminator.
    fn limit(&self, limit: Limit) -> usize {
        (match limit {
            Limit::DatarepString => consts::MAX_DATAREP_STRING,
            Limit::ErrorString => consts::MAX_ERROR_STRING,
            Limit::InfoKey => consts::MAX_INFO_KEY,
            Limit::InfoVal => consts::MAX_INFO_VAL,
            Limit::LibraryVersionString => consts::MAX_LIBRARY_VERSION_STRING,
            Limit::ObjectName => consts::MAX_OBJECT_NAME,
            Limit::PortName => consts::MAX_PORT_NAME,
            Limit::ProcessorName => consts::MAX_PROCESSOR_NAME,
            Limit::PsetNameLen => consts::MAX_PSET_NAME_LEN,
            Limit::StringtagLen => consts::MAX_STRINGTAG_LEN,
        }) as usize
    }

    /// The size of a status, which is at most 32 bytes.
    fn status_size(&self) -> usize;
    /// Where a status keeps its error code, an `int`.
    fn status_error_offset(&self) -> usize;

    /// # Safety
    /// `address` must point to a status of this ABI.
    unsafe fn read_status(&self, address: *const u8) -> Status;

    /// Writes everything but the error field.
    ///
    /// # Safety
    /// `address` must point to a writable status of this ABI.
    unsafe fn write_status(&self, address: *mut u8, status: Status);
}

/// An ABI that C programs call.
pub trait CAbi {
    /// A handle passed by value.
    type Handle: Into<Word>;
    const INSTANCE: &'static dyn Abi;
    /// Two if `mpi_f08` has other variables than `mpif.h` for `MPI_IN_PLACE` and its kin.
    const FORTRAN_SENTINEL_SETS: usize = 1;

    fn narrow(handle: Word) -> Self::Handle;
}

struct Variant {
    abi: &'static dyn Abi,
    large: bool,
}

/// How a procedure was called: through which ABI, and in its plain or its `_c` form.
#[derive(Clone, Copy)]
pub struct Form(&'static Variant);

impl Form {
    pub(crate) const fn c<A: CAbi>(large: bool) -> Self {
        if large {
            Self(const { &Variant { abi: A::INSTANCE, large: true } })
        } else {
            Self(const { &Variant { abi: A::INSTANCE, large: false } })
        }
    }

    #[inline(always)]
    pub fn abi(self) -> &'static dyn Abi {
        self.0.abi
    }

    /// Whether this is the `_c` form.
    #[inline(always)]
    pub fn is_large(self) -> bool {
        self.0.large
    }

    /// Whether a value of this kind takes 64 bits in the caller's memory, and not 32.
    #[inline(always)]
    pub fn is_wide(self, kind: Kind) -> bool {
        match (kind.is_handle(), self.is_large()) {
            (true, _) => self.abi().handle_is_wide(kind),
            (false, true) => kind.is_wide_in_large_form(),
            (false, false) => kind.is_wide_in_plain_form(),
        }
    }

    /// A value as the caller must see it. A callback takes the word by value, or by address for either width.
    #[inline(always)]
    pub fn export(self, kind: Kind, value: impl Encode) -> Word {
        let word = value.encode();
        if kind.is_handle() {
            self.abi().export_handle(kind, Handle::from_bits(word as u32))
        } else if kind.is_coded() {
            self.abi().export_code(kind, word as i32).into()
        } else {
            word
        }
    }

    /// An integer from the caller, such as the error code that a callback returned, in the binding's numbering.
    #[inline(always)]
    pub fn import(self, kind: Kind, word: Word) -> Word {
        if kind.is_coded() { self.abi().import_code(kind, word as i32).into() } else { word }
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "the address of a word must be that of its low half");
