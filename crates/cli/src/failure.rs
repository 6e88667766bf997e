//! How a tool ends when it does not succeed: one message and an exit status.

use std::any::Any;
use std::fmt::Display;
use std::io::Write;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

// These three are Open MPI's, for the scripts that test for them.
pub const NO_PROGRAM: u8 = 183;
pub const BAD_USAGE: u8 = 213;
pub const TIMED_OUT: u8 = 241;

pub const DEADLOCKED: u8 = 242;

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub status: u8,
    /// Printed as it is. It may be empty.
    pub message: String,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::with_status(1, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::with_status(BAD_USAGE, message)
    }

    pub fn with_status(status: u8, message: impl Display) -> Self {
        Self { status, message: format!("volley: {message}") }
    }

    /// Ends as a shell reports a death by `signal`, without a word.
    pub fn by_signal(signal: i32) -> Self {
        Self { status: 128 + signal as u8, message: String::new() }
    }

    /// The message without the name that starts it, to be put into another.
    pub fn reason(&self) -> &str {
        self.message.strip_prefix("volley: ").unwrap_or(&self.message)
    }

    /// Prints the message, and gives the status.
    pub fn report(self) -> u8 {
        if !self.message.is_empty() {
            // If this fails there is nobody left to tell.
            let _ = std::io::stderr().write_all(format!("{}\n", self.message.trim_end()).as_bytes());
        }
        self.status
    }
}

impl From<volley_params::Error> for Failure {
    fn from(error: volley_params::Error) -> Self {
        Self::new(error)
    }
}

pub trait Context<T> {
    /// Turns an error into a failure that says what was being done.
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display + Any> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| {
            let any: &dyn Any = &error;
            let errno = any.downcast_ref::<rustix::io::Errno>().map(|&errno| errno.into());
            match any.downcast_ref().or(errno.as_ref()).and_then(volley_bootstrap::limits::cure) {
                Some(cure) => Failure::new(format_args!("{doing}: {error}; {cure}")),
                None => Failure::new(format_args!("{doing}: {error}")),
            }
        })
    }
}
