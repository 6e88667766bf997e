//! The tool interface, `MPI_T_`. It works before `MPI_Init` and after `MPI_Finalize`, from any thread.
//!
//! What it lists comes from `volley_params`, so indexes never change.

pub(crate) mod catalogue;
pub(crate) mod controls;
mod delivery;
pub(crate) mod events;
mod measures;
pub(crate) mod performance;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::args::{Decode, Encode, class};
use crate::consts::ThreadLevel;
use crate::prelude::*;

pub(crate) use delivery::deliver;

/// How many more times the interface has been initialized than finalized.
static USERS: Mutex<u64> = Mutex::new(0);

pub fn t_init_thread(required: ThreadLevel, provided: Out<ThreadLevel>) -> Result {
    controls::open()?;
    *lock(&USERS) += 1;
    provided.set(required)
}

/// The last call frees every handle.
pub fn t_finalize() -> Result {
    deliver();
    let mut users = lock(&USERS);
    *users = users.checked_sub(1).ok_or_else(not_initialized)?;
    if *users == 0 {
        controls::close();
        performance::close();
        delivery::close();
    }
    Ok(())
}

pub(crate) fn require_initialized() -> Result {
    if *lock(&USERS) == 0 { Err(not_initialized()) } else { Ok(()) }
}

fn not_initialized() -> Error {
    error!(T_ERR_NOT_INITIALIZED, "MPI_T_init_thread has not been called")
}

/// A handle of the tool interface. None is used twice, so a stale or wrong one is always caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(u64);

impl Id {
    const NULL: Self = Self(0);
    const ALL_HANDLES: Self = Self(consts::T_PVAR_ALL_HANDLES as u64);

    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0x1000);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    fn invalid(self) -> Error {
        error!(T_ERR_INVALID_HANDLE, "{:#x} is no such handle, or has been freed", self.0)
    }
}

impl Decode for Id {
    type Class = class::Pointer;

    fn decode(arg: Arg) -> Result<Self> {
        Ok(Self(arg.address() as u64))
    }
}

impl Encode for Id {
    type Class = class::Pointer;

    fn encode(self) -> Word {
        self.0 as Word
    }
}

/// An output that the caller may leave out.
type Wanted<T> = Option<Out<T>>;

fn give<T: Encode>(out: Wanted<T>, value: T) -> Result {
    out.map_or(Ok(()), |out| out.set(value))
}

/// The interface's way to return a string: either pointer may be null.
fn give_text(text: &Text, len: Wanted<usize>, value: &str) -> Result {
    match len {
        Some(len) if text.is_null() => len.set(value.len() + 1),
        Some(len) => text.set_sized(&len, value),
        None => Ok(()),
    }
}

fn entry<T>(list: &[T], index: i32) -> Result<&T> {
    let found = usize::try_from(index).ok().and_then(|index| list.get(index));
    found.ok_or_else(|| error!(T_ERR_INVALID_INDEX, "the index is {index}, and there are {} entries", list.len()))
}

fn index_of<T>(list: &[T], name: &str, has_name: impl Fn(&T) -> bool) -> Result<usize> {
    list.iter().position(has_name).ok_or_else(|| error!(T_ERR_INVALID_NAME, "nothing is called '{name}'"))
}

/// The communicator whose address is `obj_handle`.
fn bound_comm(obj_handle: Arg) -> Result<Arc<volley_engine::Comm>> {
    let (form, word) = (obj_handle.not_null()?.form(), obj_handle.word());
    // Programs for Open MPI 4 pass the communicator itself. Handles that no variable's address can equal are taken so.
    let mut handle = form.abi().import_handle(Kind::Comm, word);
    let is_no_address = form.is_wide(Kind::Comm) && (handle.name().is_some() || word >> 32 != 0);
    if !is_no_address || form.export(Kind::Comm, handle) != word {
        // SAFETY: the argument is the address of a communicator's handle.
        handle = unsafe { obj_handle.as_kind(Kind::Comm).load(0) }.handle();
    }
    Ok(handle.share::<Comm>()?.inner.clone())
}

/// Writes values to a buffer that the standard has the caller size for them.
fn give_values<T>(buffer: Arg, values: impl IntoIterator<Item = T>) -> Result {
    let start = buffer.not_null()?.pointer::<T>();
    // SAFETY: the callers pass as many values, of the type, as they have told the program to make room for.
    values.into_iter().enumerate().for_each(|(index, value)| unsafe { start.add(index).write_unaligned(value) });
    Ok(())
}

/// The C string in a buffer of `MPI_CHAR`.
fn take_text(buffer: Arg) -> Result<String> {
    // SAFETY: the standard has such a buffer end in a null character.
    let text = unsafe { CStr::from_ptr(buffer.not_null()?.pointer()) }.to_str();
    text.map(Into::into).map_err(|_| error!(T_ERR_INVALID, "the text is not UTF-8"))
}
