//! Loading a C library at run time, and declaring its interface so that a test can hold it against the headers.

use std::ffi::{CStr, c_char};
use std::{io, mem, ptr};

use libloading::Library;

/// Declares constants and structures under their names in C. A structure may stop short of the real one if only the
/// library allocates it, or if a mask says which of its fields count. Fields whose names start with `_` are padding.
macro_rules! declare {
    (
        $(const $constant:ident: $type:ty = $value:expr;)*
        $(struct $name:ident as $c_type:literal { $($field:ident: $field_type:ty),* $(,)? })*
    ) => {
        $(pub const $constant: $type = $value;)*
        $(
            #[repr(C)]
            pub struct $name { $(pub $field: $field_type),* }
        )*

        /// What the declarations assume, as conditions in C.
        pub fn assumptions() -> Vec<String> {
            let mut all = vec![$(format!("{} == {}", stringify!($constant), $constant)),*];
            $($(if !stringify!($field).starts_with('_') {
                let (name, field) = ($c_type, stringify!($field).trim_start_matches("r#"));
                all.push(format!("offsetof({name}, {field}) == {}", std::mem::offset_of!($name, $field)));
                all.push(format!("sizeof((({name} *)0)->{field}) == {}", size_of::<$field_type>()));
            })*)*
            all
        }
    };
}

/// Declares a table of a library's functions, and how to load it.
macro_rules! functions {
    ($file:literal; $(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Functions { $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?),* }

        impl Functions {
            pub fn load() -> std::io::Result<Self> {
                let library = crate::fabric::foreign::load($file)?;
                let missing = |name| std::io::Error::other(format!("{} is too old: it has no {name}", $file));
                Ok(Functions { $(
                    // SAFETY: the type is the one in the library's header, and the library is never unloaded.
                    $name: *unsafe { library.get(stringify!($name)) }.map_err(|_| missing(stringify!($name)))?
                ),* })
            }
        }
    };
}

pub(super) use {declare, functions};

/// The signals below the real-time ones.
const SIGNALS: std::ops::Range<i32> = 1..32;

pub fn load(file: &str) -> io::Result<&'static Library> {
    // SAFETY: both libraries may be loaded at any time.
    let library = unsafe { Library::new(file) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        io::Error::new(io::ErrorKind::NotFound, cause)
    })?;
    Ok(Box::leak(Box::new(library)))
}

/// The libraries and their drivers install handlers of their own, which would break runtimes such as Java's and
/// Julia's, and start threads, which must not take the program's signals.
pub fn sparing_signals<T>(open: impl FnOnce() -> T) -> T {
    let handlers = SIGNALS.map(|signal| {
        // SAFETY: all zeros is a valid `sigaction`, which the call only writes to.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            (libc::sigaction(signal, ptr::null(), &mut action) == 0).then_some((signal, action))
        }
    });
    let handlers: Vec<_> = handlers.flatten().collect();
    volley_bootstrap::without_signals(|| {
        let opened = open();
        for (signal, action) in handlers {
            // SAFETY: the kernel gave this action, and all zeros is a valid one.
            unsafe {
                let mut now: libc::sigaction = mem::zeroed();
                // To set an action that ignores a signal would discard one that is pending.
                if libc::sigaction(signal, ptr::null(), &mut now) == 0 && now.sa_sigaction != action.sa_sigaction {
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
            }
        }
        opened
    })
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}

/// A structure with nothing set.
///
/// # Safety
/// `T` holds only numbers, raw pointers and optional functions.
pub unsafe fn blank<T>() -> T {
    // SAFETY: all zeros is valid for those.
    unsafe { mem::zeroed() }
}

/// Both libraries report a spent allowance of locked memory only as a lack of memory, or as an I/O error.
pub fn with_lock_limit(error: io::Error) -> io::Error {
    match rustix::process::getrlimit(rustix::process::Resource::Memlock).current {
        Some(limit) => io::Error::new(
            io::ErrorKind::QuotaExceeded,
            format!("{error}, and this process may lock only {} KiB of memory (ulimit -l)", limit >> 10),
        ),
        None => error,
    }
}
