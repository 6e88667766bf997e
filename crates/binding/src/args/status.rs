//! The caller's statuses, which it may choose to ignore.

use super::{Arg, Kind, Take, source};
use crate::abi::{Form, Status};
use crate::consts;
use crate::error::{Result, error};

/// A status of the caller's. Writing to `MPI_STATUS_IGNORE` does nothing.
#[derive(Clone, Copy)]
pub struct StatusRef {
    address: *mut u8,
    form: Form,
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
#[derive(Clone, Copy)]
pub struct Statuses(StatusRef);

impl StatusRef {
    #[inline(always)]
    pub fn ignored(form: Form) -> Self {
        Self { address: std::ptr::null_mut(), form }
    }

    #[inline(always)]
    fn of(arg: Arg) -> Self {
        if arg.address() == consts::STATUS_IGNORE {
            Self::ignored(arg.form)
        } else {
            Self { address: arg.pointer(), form: arg.form }
        }
    }

    /// Lends a status in the layout of `form` to a callback, and returns what that left in it.
    pub fn lend<T>(form: Form, initial: Status, call: impl FnOnce(*mut u8) -> T) -> (Status, T) {
        let mut storage = [0u64; 4];
        let status = Self { address: storage.as_mut_ptr().cast(), form };
        status.set(initial);
        let result = call(status.address);
        (status.get().unwrap_or(initial), result)
    }

    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.address.is_null()
    }

    fn required(self) -> Result<Self> {
        match self.is_ignored() {
            true => Err(error!(ERR_ARG, "status is MPI_STATUS_IGNORE"; "pass the address of a status")),
            false => Ok(self),
        }
    }

    pub fn get(self) -> Result<Status> {
        let abi = self.form.abi();
        // SAFETY: a status that is not ignored is one of this ABI.
        let status = unsafe { abi.read_status(self.required()?.address) };
        Ok(Status {
            source: abi.import_code(Kind::Rank, status.source),
            tag: abi.import_code(Kind::Tag, status.tag),
            ..status
        })
    }

    /// Writes everything but the error field.
    #[inline(always)]
    pub fn set(self, status: Status) {
        if !self.is_ignored() {
            let abi = self.form.abi();
            let (source, tag) = (abi.export_code(Kind::Rank, status.source), abi.export_code(Kind::Tag, status.tag));
            // SAFETY: a status that is not ignored is one of this ABI.
            unsafe { abi.write_status(self.address, Status { source, tag, ..status }) };
        }
    }

    #[inline(always)]
    fn error_field(self) -> *mut i32 {
        self.address.wrapping_add(self.form.abi().status_error_offset()).cast()
    }

    pub fn error(self) -> Result<i32> {
        // SAFETY: a status that is not ignored is one of this ABI.
        Ok(self.form.abi().import_code(Kind::Error, unsafe { self.required()?.error_field().read() }))
    }

    #[inline(always)]
    pub fn set_error(self, code: i32) {
        if !self.is_ignored() {
            // SAFETY: a status that is not ignored is one of this ABI.
            unsafe { self.error_field().write(self.form.abi().export_code(Kind::Error, code)) };
        }
    }
}

impl Statuses {
    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.0.is_ignored()
    }

    /// The status at `index`, which must be below the number of requests.
    #[inline(always)]
    pub fn at(self, index: usize) -> StatusRef {
        let offset = if self.is_ignored() { 0 } else { index * self.0.form.abi().status_size() };
        StatusRef { address: self.0.address.wrapping_add(offset), ..self.0 }
    }
}

impl Take<source::Status> for StatusRef {
    #[inline(always)]
    fn take(source: source::Status) -> Result<Self> {
        Ok(Self::of(source.0))
    }
}

impl Take<source::Status> for Status {
    fn take(source: source::Status) -> Result<Self> {
        StatusRef::of(source.0).get()
    }
}

impl Take<source::Statuses> for Statuses {
    #[inline(always)]
    fn take(source: source::Statuses) -> Result<Self> {
        Ok(Self(StatusRef::of(source.0)))
    }
}
