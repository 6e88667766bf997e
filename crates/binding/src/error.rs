//! An error on its way to an error handler.

use volley_datatype::TypeError;

use crate::consts;
use crate::handle::Handle;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// One word, so that a `Result` comes back in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    /// One of `consts::ERR_*`, or a code of the program's.
    pub code: i32,
    pub cause: String,
    pub cure: Option<String>,
    /// The object whose handler gets the error, where the call's arguments do not tell.
    pub owner: Option<Handle>,
    /// The program asked for its handler to be called, so the call succeeds if that returns.
    pub requested: bool,
}

impl Error {
    #[cold]
    pub fn new(code: i32, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { code, cause: cause.into(), cure: None, owner: None, requested: false }))
    }

    #[cold]
    pub fn cure(mut self, cure: impl Into<String>) -> Self {
        self.0.cure = Some(cure.into());
        self
    }

    pub fn on_request(mut self) -> Self {
        self.0.requested = true;
        self
    }

    /// The error in other words, with its cure and its owner.
    pub fn recast(mut self, code: i32, cause: String) -> Self {
        (self.0.code, self.0.cause) = (code, cause);
        self
    }

    /// Sends the error to the handler of this communicator, window, file or session.
    #[cold]
    pub fn on(mut self, owner: Handle) -> Self {
        self.0.owner = Some(owner);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl From<volley_engine::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: volley_engine::Error) -> Self {
        Self(Box::new(Details {
            code: error.class() as i32,
            cause: error.cause().into(),
            cure: error.cure().map(String::from),
            owner: Some(Handle::from_bits(error.owner())),
            requested: false,
        }))
    }
}

impl From<TypeError> for Error {
    #[cold]
    fn from(error: TypeError) -> Self {
        let class = match error {
            TypeError::BufferOverflow { .. } | TypeError::NegativeCount(_) => consts::ERR_COUNT,
            TypeError::RankOutsideGrid { .. } => consts::ERR_RANK,
            TypeError::TooDeep => consts::ERR_TYPE,
            _ => consts::ERR_ARG,
        };
        Self::new(class, error.to_string())
    }
}

/// Runs `build` out of line, which keeps the formatting of messages off the paths that succeed.
#[cold]
#[inline(never)]
pub fn cold(build: impl FnOnce() -> Error) -> Error {
    build()
}

/// `error!(ERR_ARG, "cause {x}")` or `error!(ERR_ARG, "cause {}", x; "cure")`: sentences without their full stop.
macro_rules! error {
    ($class:ident, $($cause:expr),+ $(; $($cure:expr),+)? $(,)?) => {
        $crate::error::cold(|| {
            $crate::error::Error::new($crate::consts::$class, format!($($cause),+)) $(.cure(format!($($cure),+)))?
        })
    };
}
pub(crate) use error;

/// `ensure!(condition, ...)` returns `error!(...)` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}
pub(crate) use ensure;
