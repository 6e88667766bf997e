//! Handles: 32 bits that name an object, and that reveal when they are stale or of the wrong kind.
//!
//! The top four bits hold the kind. Kind 0 is the predefined handles, with their values in the standard ABI. In
//! the others the rest is a generation and an index into the kind's [`Table`], or belongs to the engine.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::args::Kind;
use crate::consts;
use crate::error::{Error, Result};
use crate::table::Table;

const KIND_SHIFT: u32 = 28;

/// The order keeps each kind's handles apart from MPICH's predefined ones of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum HandleKind {
    Comm = 1,
    Info,
    Datatype,
    Op,
    Group,
    Errhandler,
    /// Attribute keys are `int`s in C, so this kind stays below the sign bit.
    Keyval,
    Win,
    File,
    Session,
    /// A matched message of the engine's.
    Message,
    /// A request of the engine's, which has no object in the binding.
    Transient,
    /// A persistent or generalized request.
    Request,
}

/// What messages and checks need to know about a kind.
struct About {
    kind: HandleKind,
    noun: &'static str,
    error: i32,
}

impl HandleKind {
    /// The predefined handles of this kind. The first is the null handle.
    #[inline(always)]
    const fn predefined(self) -> Range<u32> {
        let (null, count) = match self {
            Self::Comm => (consts::COMM_NULL, 3),
            Self::Group => (consts::GROUP_NULL, 2),
            Self::Datatype => (consts::DATATYPE_NULL, 0x100),
            Self::Op => (consts::OP_NULL, 0x20),
            Self::Info => (consts::INFO_NULL, 2),
            Self::Keyval => (Handle(consts::KEYVAL_INVALID as u32), 1),
            Self::Errhandler => (consts::ERRHANDLER_NULL, 4),
            Self::Win => (consts::WIN_NULL, 1),
            Self::File => (consts::FILE_NULL, 1),
            Self::Session => (consts::SESSION_NULL, 1),
            Self::Message => (consts::MESSAGE_NULL, 2),
            Self::Transient | Self::Request => (consts::REQUEST_NULL, 1),
        };
        null.0..null.0 + count
    }

    fn all() -> [About; 13] {
        let about = |kind, noun, error| About { kind, noun, error };
        [
            about(Self::Comm, "a communicator", consts::ERR_COMM),
            about(Self::Group, "a group", consts::ERR_GROUP),
            about(Self::Datatype, "a datatype", consts::ERR_TYPE),
            about(Self::Op, "an operation", consts::ERR_OP),
            about(Self::Info, "an info object", consts::ERR_INFO),
            about(Self::Keyval, "an attribute key", consts::ERR_KEYVAL),
            about(Self::Errhandler, "an error handler", consts::ERR_ERRHANDLER),
            about(Self::Win, "a window", consts::ERR_WIN),
            about(Self::File, "a file", consts::ERR_FILE),
            about(Self::Session, "a session", consts::ERR_SESSION),
            about(Self::Message, "a message", consts::ERR_REQUEST),
            about(Self::Transient, "a request", consts::ERR_REQUEST),
            about(Self::Request, "a request", consts::ERR_REQUEST),
        ]
    }

    fn about(self) -> About {
        Self::all().into_iter().find(|about| about.kind == self).expect("every kind is listed")
    }
}

/// Something that a handle can name.
pub trait Object: Send + Sync + Sized + 'static {
    const KIND: HandleKind;
    const NULL: Handle = Handle(Self::KIND.predefined().start);

    fn table() -> &'static Table<Self>;

    /// Makes the object behind a predefined handle of this kind, on its first use.
    fn predefined(_handle: Handle) -> Option<Self> {
        None
    }
}

/// Implements [`Object`] with a table of its own: `object!(Comm);`, or `object!(Op { fn predefined... });`.
macro_rules! object {
    ($name:ident $({ $($items:tt)* })?) => {
        impl $crate::handle::Object for $name {
            const KIND: $crate::handle::HandleKind = $crate::handle::HandleKind::$name;

            #[inline(always)]
            fn table() -> &'static $crate::table::Table<Self> {
                static TABLE: $crate::table::Table<$name> = $crate::table::Table::new();
                &TABLE
            }

            $($($items)*)?
        }
    };
}
pub(crate) use object;

/// The objects behind predefined handles, each from `Arc::into_raw` and of the type whose range holds its index.
static PREDEFINED: [AtomicPtr<()>; HandleKind::Datatype.predefined().end as usize] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Holds a count of a predefined object until exit, where leak checkers can see it.
fn keep_for_ever<T: Object>(object: Arc<T>) -> *const T {
    static KEPT: std::sync::Mutex<Vec<Arc<dyn Send + Sync>>> = std::sync::Mutex::new(Vec::new());
    crate::prelude::lock(&KEPT).push(object.clone());
    Arc::into_raw(object)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(u32);

impl Handle {
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// Whether Volley makes handles like this one for parameters of this kind. It does not make predefined ones.
    #[inline(always)]
    pub const fn is_made_as(self, kind: Kind) -> bool {
        let (first, last) = match kind {
            Kind::Comm => (HandleKind::Comm, HandleKind::Comm),
            Kind::Datatype => (HandleKind::Datatype, HandleKind::Datatype),
            Kind::Errhandler => (HandleKind::Errhandler, HandleKind::Errhandler),
            Kind::File => (HandleKind::File, HandleKind::File),
            Kind::Group => (HandleKind::Group, HandleKind::Group),
            Kind::Info => (HandleKind::Info, HandleKind::Info),
            Kind::Message => (HandleKind::Message, HandleKind::Message),
            Kind::Op => (HandleKind::Op, HandleKind::Op),
            Kind::Request => (HandleKind::Transient, HandleKind::Request),
            Kind::Session => (HandleKind::Session, HandleKind::Session),
            Kind::Win => (HandleKind::Win, HandleKind::Win),
            _ => return false,
        };
        first as u32 <= self.0 >> KIND_SHIFT && self.0 >> KIND_SHIFT <= last as u32
    }

    /// A handle of this kind around 28 bits.
    #[inline(always)]
    pub(crate) const fn pack(kind: HandleKind, payload: u32) -> Self {
        Self((kind as u32) << KIND_SHIFT | payload)
    }

    /// The 28 bits of a handle of this kind.
    #[inline(always)]
    pub(crate) fn payload(self, kind: HandleKind) -> Option<u32> {
        let payload = self.0 ^ (kind as u32) << KIND_SHIFT;
        (payload >> KIND_SHIFT == 0).then_some(payload)
    }

    #[inline(always)]
    pub(crate) fn is_predefined(self) -> bool {
        self.0 >> KIND_SHIFT == 0
    }

    /// The name in `mpi.h` of a predefined handle.
    pub(crate) fn name(self) -> Option<&'static str> {
        consts::name_in(consts::HANDLE_NAMES, self.0.into())
    }

    /// Gives an object a new handle.
    pub(crate) fn insert<T: Object>(object: impl Into<Arc<T>>) -> Result<Self> {
        Self::insert_with(|_| object.into())
    }

    /// Gives a new handle to an object that must know it.
    pub(crate) fn insert_with<T: Object>(make: impl FnOnce(Self) -> Arc<T>) -> Result<Self> {
        T::table().insert(make).ok_or_else(|| {
            let cause = format!("all {} handles for {} are in use", crate::table::CAPACITY, T::KIND.about().noun);
            Error::new(consts::ERR_NO_MEM, cause).cure("free those that are no longer needed")
        })
    }

    /// The object, for the time of the call. Use [`Self::share`] to keep it, or across a callback of the program's.
    #[inline(always)]
    pub(crate) fn get<T: Object>(self) -> Result<&'static T> {
        self.find().ok_or_else(|| self.invalid(T::KIND, "the handle"))
    }

    /// The object, which stays alive even if the program frees the handle.
    pub(crate) fn share<T: Object>(self) -> Result<Arc<T>> {
        self.find_shared().ok_or_else(|| self.invalid(T::KIND, "the handle"))
    }

    #[inline(always)]
    pub(crate) fn find<T: Object>(self) -> Option<&'static T> {
        // SAFETY: the object lives until its handle is freed, which MPI forbids while a call uses it.
        self.address::<T>().map(|object| unsafe { object.as_ref() })
    }

    pub(crate) fn find_shared<T: Object>(self) -> Option<Arc<T>> {
        let object = self.address::<T>()?.as_ptr();
        // SAFETY: both tables hold a count of the `Arc` that this address came from.
        unsafe {
            Arc::increment_strong_count(object);
            Some(Arc::from_raw(object))
        }
    }

    #[inline(always)]
    fn address<T: Object>(self) -> Option<ptr::NonNull<T>> {
        if !T::KIND.predefined().contains(&self.0) {
            return T::table().get(self);
        }
        // ORDERING(predefined): pairs with the stores in `define` and `make_predefined`.
        ptr::NonNull::new(PREDEFINED[self.0 as usize].load(Acquire).cast()).or_else(|| self.make_predefined())
    }

    #[cold]
    #[inline(never)]
    fn make_predefined<T: Object>(self) -> Option<ptr::NonNull<T>> {
        let made = keep_for_ever(Arc::new(T::predefined(self)?)).cast_mut().cast();
        // ORDERING(predefined): pairs with the load in `address`.
        let first = PREDEFINED[self.0 as usize].compare_exchange(ptr::null_mut(), made, AcqRel, Acquire).err();
        ptr::NonNull::new(first.unwrap_or(made).cast())
    }

    /// Puts an object behind this predefined handle, or none. An earlier one is never dropped.
    pub(crate) fn define<T: Object>(self, object: Option<Arc<T>>) {
        assert!(T::KIND.predefined().contains(&self.0));
        let object = object.map_or(ptr::null(), keep_for_ever);
        // ORDERING(predefined): pairs with the load in `address`.
        PREDEFINED[self.0 as usize].store(object.cast_mut().cast(), Release);
    }

    /// Frees the handle, and returns the object. Predefined handles cannot be freed.
    pub(crate) fn remove<T: Object>(self) -> Result<Arc<T>> {
        T::table().remove(self).ok_or_else(|| match self.find::<T>() {
            Some(_) => Error::new(T::KIND.about().error, format!("{self} is predefined, so it cannot be freed")),
            None => self.invalid(T::KIND, "the handle"),
        })
    }

    /// Explains why this handle, the value of `argument`, names no object of the kind.
    #[cold]
    #[inline(never)]
    pub(crate) fn invalid(self, expected: HandleKind, argument: &str) -> Error {
        let About { noun, error, .. } = expected.about();
        let is_of = |about: &About| self.payload(about.kind).is_some() || about.kind.predefined().contains(&self.0);
        let actual =
            HandleKind::all().into_iter().find(is_of).filter(|_| !self.is_predefined() || self.name().is_some());
        let (cause, cure) = match actual {
            _ if self.0 == expected.predefined().start => {
                (format!("{argument} is {self}"), "check that it was created, and has not been freed since")
            }
            Some(actual) if actual.noun != noun => {
                (format!("{argument} is {}, not {noun}", actual.noun), "check the order of the arguments")
            }
            Some(_) if self.is_predefined() => {
                (format!("{argument} is {self}, which does not exist now"), "use it between MPI_Init and MPI_Finalize")
            }
            Some(_) => (
                format!("{argument} is {noun} that no longer exists"),
                "do not use a copy of a handle after it was freed or completed",
            ),
            None => (
                format!("{argument} is not {noun}"),
                "check that the variable is initialized, and that the program was compiled for this MPI",
            ),
        };
        Error::new(error, cause).cure(cure)
    }
}

impl std::fmt::Display for Handle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name() {
            Some(name) => formatter.write_str(name),
            None => write!(formatter, "{:#x}", self.0),
        }
    }
}
