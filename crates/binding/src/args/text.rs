//! Strings from and for the caller.

use std::ffi::CStr;

use super::{Arg, InOut, Take, source};
use crate::abi::Limit;
use crate::error::Result;
use crate::fortran::Chars;

/// The caller's bytes, valid during the call. Paths and names need not be UTF-8.
impl Take<source::String> for &[u8] {
    fn take(source: source::String) -> Result<Self> {
        // SAFETY: the argument is a C string, and is not null.
        Ok(unsafe { CStr::from_ptr(source.0.not_null()?.pointer()) }.to_bytes())
    }
}

impl Take<source::String> for String {
    fn take(source: source::String) -> Result<Self> {
        Ok(Self::from_utf8_lossy(Take::take(source)?).into_owned())
    }
}

/// The caller's room for a string.
pub struct Text(Arg, Option<Limit>);

impl Take<source::Text> for Text {
    fn take(source::Text(arg, limit): source::Text) -> Result<Self> {
        Ok(Self(if limit.is_some() { arg.not_null()? } else { arg }, limit))
    }
}

impl Text {
    pub fn is_null(&self) -> bool {
        self.0.word == 0
    }

    /// Writes a string that an `MPI_MAX_` constant bounds, cut to fit, and returns the length written.
    pub fn set(&self, text: impl AsRef<[u8]>) -> Result<usize> {
        let limit = self.1.expect("no constant bounds this string, so it needs set_within");
        self.set_within(self.0.form.abi().limit(limit), text)
    }

    /// Writes as much as `room` allows, and sets that to the size that the whole string needs, with its terminator.
    pub fn set_sized(&self, room: &InOut<usize>, text: impl AsRef<[u8]>) -> Result {
        // Fortran's sizes count no terminator.
        let uncounted = usize::from(self.0.form.abi().is_fortran());
        let given = room.get()?;
        self.set_within(if given == 0 { 0 } else { given + uncounted }, &text)?;
        room.set(text.as_ref().len() + 1 - uncounted)
    }

    /// Writes at most `room` bytes with the terminator, and returns the length written.
    pub fn set_within(&self, room: usize, text: impl AsRef<[u8]>) -> Result<usize> {
        let Some(longest) = room.checked_sub(1) else { return Ok(0) };
        let (text, destination) = (text.as_ref(), self.0.not_null()?.pointer::<u8>());
        let len = text.len().min(longest);
        if self.0.form.abi().is_fortran() {
            // SAFETY: this is what Fortran's entry points pass for an output string.
            return Ok(unsafe { self.0.pointer::<Chars>().read() }.assign(&text[..len]));
        }
        // SAFETY: the caller has `room` bytes there, and `len` is less.
        unsafe {
            destination.copy_from(text.as_ptr(), len);
            destination.add(len).write(0);
        }
        Ok(len)
    }
}
