//! Errors.

use std::fmt;

use crate::ErrorClass;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as the cause and, where there is one, the cure.
///
/// The other ranks of a collective call may be left waiting for a rank on which it failed. To return the error from
/// [`run`](crate::run) ends them too.
///
/// ```
/// volley::run(|world| {
///     let error = world.send(&1.0, world.size(), 0).unwrap_err();
///     assert_eq!(error.class(), volley::ErrorClass::Rank);
///     Ok(())
/// })
/// ```
#[derive(Clone)]
pub struct Error(volley_engine::Error);

impl Error {
    /// An error of the program's own, to leave a [`scope`](crate::scope) or an [`Epoch`](crate::Epoch) with.
    pub fn other(cause: impl fmt::Display) -> Self {
        Error(volley_engine::Error::new(ErrorClass::Other, cause.to_string()))
    }

    #[cold]
    pub(crate) fn new(class: ErrorClass, cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Error(volley_engine::Error::new(class, cause).with_cure(cure))
    }

    /// The standard's class of the error.
    pub fn class(&self) -> ErrorClass {
        self.0.class()
    }
}

#[doc(hidden)]
impl From<volley_engine::Error> for Error {
    #[inline]
    fn from(error: volley_engine::Error) -> Self {
        Error(error)
    }
}

impl From<Error> for volley_engine::Error {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.cause())?;
        self.0.cure().map_or(Ok(()), |cure| write!(f, "; {cure}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.class())
    }
}

impl std::error::Error for Error {}
