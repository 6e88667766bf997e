//! The engine's errors: a class of the standard, a cause and perhaps a cure, in the user's terms.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The standard's error classes, numbered as in its ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ErrorClass {
    Buffer = 1,
    Count = 2,
    Type = 3,
    Tag = 4,
    Comm = 5,
    Rank = 6,
    Request = 7,
    Root = 8,
    Group = 9,
    Op = 10,
    Topology = 11,
    Dims = 12,
    Arg = 13,
    Unknown = 14,
    Truncate = 15,
    Other = 16,
    Intern = 17,
    Pending = 18,
    InStatus = 19,
    Access = 20,
    Amode = 21,
    Assert = 22,
    BadFile = 23,
    Base = 24,
    Conversion = 25,
    Disp = 26,
    DupDatarep = 27,
    FileExists = 28,
    FileInUse = 29,
    File = 30,
    InfoKey = 31,
    InfoNokey = 32,
    InfoValue = 33,
    Info = 34,
    Io = 35,
    Keyval = 36,
    Locktype = 37,
    Name = 38,
    NoMem = 39,
    NotSame = 40,
    NoSpace = 41,
    NoSuchFile = 42,
    Port = 43,
    Quota = 44,
    ReadOnly = 45,
    RmaAttach = 46,
    RmaConflict = 47,
    RmaRange = 48,
    RmaShared = 49,
    RmaSync = 50,
    Service = 51,
    Size = 52,
    Spawn = 53,
    UnsupportedDatarep = 54,
    UnsupportedOperation = 55,
    Win = 56,
    RmaFlavor = 57,
    ProcAborted = 58,
    ValueTooLarge = 59,
    Session = 60,
    Errhandler = 61,
    Abi = 62,
}

impl ErrorClass {
    /// The class that has this number.
    pub fn from_number(number: i32) -> Option<Self> {
        // SAFETY: the classes have every number from the first's to the last's.
        (Self::Buffer as i32..=Self::Abi as i32).contains(&number).then(|| unsafe { std::mem::transmute(number as u8) })
    }
}

#[derive(Clone, Debug)]
struct Details {
    class: ErrorClass,
    cause: String,
    cure: Option<String>,
    owner: u32,
}

/// One word wide, so that results stay in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(class: ErrorClass, cause: impl Into<String>) -> Self {
        Error(Box::new(Details { class, cause: cause.into(), cure: None, owner: 0 }))
    }

    /// Adds what the user can do about it.
    #[cold]
    pub fn with_cure(mut self, cure: impl Into<String>) -> Self {
        self.0.cure = Some(cure.into());
        self
    }

    /// A failure of the system. Its cure is the limit to raise, if one is behind it, and otherwise `cure`.
    #[cold]
    pub(crate) fn of_system(what: &str, error: &std::io::Error, cure: &str) -> Self {
        let cure = volley_bootstrap::limits::cure(error).unwrap_or(cure);
        Error::new(ErrorClass::Other, format!("{what}: {error}")).with_cure(cure)
    }

    pub(crate) fn owned_by(mut self, owner: u32) -> Self {
        self.0.owner = owner;
        self
    }

    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    pub fn cure(&self) -> Option<&str> {
        self.0.cure.as_deref()
    }

    /// For the error of a request: the caller's label of the object that the request belongs to. Otherwise 0.
    pub fn owner(&self) -> u32 {
        self.0.owner
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause())
    }
}

impl std::error::Error for Error {}
