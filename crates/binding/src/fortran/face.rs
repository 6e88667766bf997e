//! The Fortran face of an ABI: the C face's constants and statuses, with integer handles and other sentinels.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::{Abi, CAbi};
use crate::prelude::*;

/// A variable or a predefined callback that MPI knows by its address, and its value in the standard C ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sentinel {
    address: Word,
    meaning: Word,
}

/// The Fortran library that the process has loaded.
struct Library {
    /// The plain and the large-count form.
    forms: [Form; 2],
    sentinels: &'static [Sentinel],
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// What the first sentinels of a library mean. Nearly every call looks for them.
const FREQUENT_MEANINGS: [Word; 5] =
    [consts::BOTTOM, consts::IN_PLACE, consts::BUFFER_AUTOMATIC, consts::STATUS_IGNORE, consts::STATUSES_IGNORE];
/// Their addresses, in each set that the ABI has. The dynamic loader orders the stores before any call.
static FREQUENT: [[AtomicI64; 5]; 2] = [const { [const { AtomicI64::new(0) }; _] }; _];

/// Takes note of a Fortran library that is being loaded, and fills its table of entry points.
///
/// # Safety
/// `table` must be that of the generated jumps, and the library must never be unloaded.
pub unsafe fn open_fortran<A: CAbi + 'static>(table: *mut *const (), sentinels: *const Sentinel, count: usize) {
    // SAFETY: the caller's promise.
    let sentinels = unsafe { std::slice::from_raw_parts(sentinels, count) };
    let forms = const { [Form::c::<Fortran<A>>(false), Form::c::<Fortran<A>>(true)] };
    // One library can be loaded under two names, and both copies then see the same variables.
    if LIBRARY.get_or_init(|| Library { forms, sentinels }).sentinels[0].address != sentinels[0].address {
        let message = "the program has loaded the Fortran libraries of two MPIs; build all its parts with one mpifort";
        runtime::abort(consts::ERR_OTHER, message);
    }
    let places = FREQUENT[..A::FORTRAN_SENTINEL_SETS].iter().flat_map(|set| set.iter().zip(FREQUENT_MEANINGS));
    for ((place, meaning), sentinel) in places.zip(sentinels) {
        assert_eq!(sentinel.meaning, meaning);
        place.store(sentinel.address, Relaxed);
    }
    // SAFETY: the caller's promise.
    unsafe { super::generated::fill::<A>(table) };
}

fn library() -> &'static Library {
    LIBRARY.get().expect("only a Fortran library calls Fortran's entry points")
}

#[inline(never)]
pub(super) fn loaded_form(large: bool) -> Form {
    library().forms[usize::from(large)]
}

pub(super) struct Fortran<A>(PhantomData<fn(A)>);

impl<A: CAbi + 'static> CAbi for Fortran<A> {
    type Handle = i32;
    const INSTANCE: &'static dyn Abi = &Self(PhantomData);

    fn narrow(handle: Word) -> i32 {
        handle as i32
    }
}

impl<A: CAbi> Abi for Fortran<A> {
    #[inline(always)]
    fn is_fortran(&self) -> bool {
        true
    }

    fn version(&self) -> Option<(i32, i32)> {
        A::INSTANCE.version()
    }

    #[inline(always)]
    fn handle_is_wide(&self, _: Kind) -> bool {
        false
    }

    #[inline(always)]
    fn import_handle(&self, kind: Kind, handle: Word) -> Handle {
        A::INSTANCE.import_integer(kind, handle as i32)
    }

    #[inline(always)]
    fn export_handle(&self, kind: Kind, handle: Handle) -> Word {
        A::INSTANCE.export_integer(kind, handle).into()
    }

    #[inline(always)]
    fn import_code(&self, kind: Kind, code: i32) -> i32 {
        if kind == Kind::Keyval { A::INSTANCE.import_fortran_key(code) } else { A::INSTANCE.import_code(kind, code) }
    }

    #[inline(always)]
    fn export_code(&self, kind: Kind, code: i32) -> i32 {
        A::INSTANCE.export_code(kind, code)
    }

    #[inline(always)]
    fn import_address(&self, kind: Kind, address: Word) -> Word {
        let is =
            |index: usize| FREQUENT[..A::FORTRAN_SENTINEL_SETS].iter().any(|set| set[index].load(Relaxed) == address);
        match kind {
            // A branch, so that the copying of the data need not wait for the comparisons.
            Kind::Buffer if is(0) || is(1) || is(2) => {
                std::hint::cold_path();
                FREQUENT_MEANINGS[usize::from(is(1)) + 2 * usize::from(is(2))]
            }
            Kind::Status if is(3) || is(4) => consts::STATUS_IGNORE,
            Kind::Buffer | Kind::Status => address,
            Kind::Offset => A::INSTANCE.import_address(kind, address),
            _ => library().sentinels.iter().find(|it| it.address == address).map_or(address, |it| it.meaning),
        }
    }

    fn export_address(&self, _: Kind, address: Word) -> Word {
        if address == consts::BUFFER_AUTOMATIC { FREQUENT[0][2].load(Relaxed) } else { address }
    }

    fn limit(&self, limit: Limit) -> usize {
        A::INSTANCE.limit(limit)
    }

    #[inline(always)]
    fn status_size(&self) -> usize {
        A::INSTANCE.status_size()
    }

    #[inline(always)]
    fn status_error_offset(&self) -> usize {
        A::INSTANCE.status_error_offset()
    }

    #[inline(always)]
    unsafe fn read_status(&self, address: *const u8) -> Status {
        // SAFETY: the caller's promise; in every ABI a status has one layout for C and Fortran.
        unsafe { A::INSTANCE.read_status(address) }
    }

    #[inline(always)]
    unsafe fn write_status(&self, address: *mut u8, status: Status) {
        // SAFETY: as above.
        unsafe { A::INSTANCE.write_status(address, status) }
    }
}
