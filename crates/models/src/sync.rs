//! Loom's types for a table that is made by a `const fn`. Loom's own cannot be, so these make them on first use.

use std::sync::OnceLock;

pub mod atomic {
    use std::sync::OnceLock;

    pub use loom::sync::atomic::AtomicU32;

    /// It starts as null. Loom takes the first use for its making, so that must come before threads share it.
    pub struct AtomicPtr<T>(OnceLock<loom::sync::atomic::AtomicPtr<T>>);

    impl<T> AtomicPtr<T> {
        pub const fn new(null: *mut T) -> Self {
            assert!(null.is_null());
            AtomicPtr(OnceLock::new())
        }
    }

    impl<T> Default for AtomicPtr<T> {
        fn default() -> Self {
            AtomicPtr(loom::sync::atomic::AtomicPtr::default().into())
        }
    }

    impl<T> std::ops::Deref for AtomicPtr<T> {
        type Target = loom::sync::atomic::AtomicPtr<T>;

        fn deref(&self) -> &Self::Target {
            self.0.get_or_init(Default::default)
        }
    }
}

pub struct Mutex<T> {
    first: std::sync::Mutex<Option<T>>,
    made: OnceLock<loom::sync::Mutex<T>>,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Mutex { first: std::sync::Mutex::new(Some(value)), made: OnceLock::new() }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> loom::sync::MutexGuard<'_, T> {
    let make = || loom::sync::Mutex::new(mutex.first.lock().unwrap().take().expect("it is made once"));
    mutex.made.get_or_init(make).lock().unwrap()
}
