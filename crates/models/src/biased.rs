//! The engine's biased lock.

#[path = "../../engine/src/progress/lock.rs"]
mod lock;

pub use lock::BiasedLock;

mod primitives {
    use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

    pub use loom::sync::atomic::AtomicPtr;
    use loom::sync::atomic::fence;

    use super::lock::Seat;

    /// A thread takes its first turn plainly, gets the bias in its second, and uses it in its third.
    pub const TURNS_FOR_A_BIAS: u32 = 2;
    /// Making way only passes time.
    pub static YIELDS_TO_A_BUSY_THREAD: u32 = 0;

    loom::lazy_static! {
        pub static ref NOBODY: Seat = Seat { thread: 0, inside: AtomicBool::new(false) };
    }

    pub struct AtomicBool(loom::sync::atomic::AtomicBool);

    impl AtomicBool {
        pub fn new(value: bool) -> Self {
            AtomicBool(value.into())
        }

        /// A swap that changes nothing writes nothing. Loom would let its value outlast a later store for ever.
        pub fn swap(&self, new: bool, order: Ordering) -> bool {
            self.0.compare_exchange(!new, new, order, Relaxed).unwrap_or_else(|old| old)
        }
    }

    impl std::ops::Deref for AtomicBool {
        type Target = loom::sync::atomic::AtomicBool;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    /// Each use counts as a write.
    #[derive(Default)]
    pub struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            UnsafeCell(loom::cell::UnsafeCell::new(value))
        }

        pub fn get(&self) -> *mut T {
            self.0.with_mut(|value| value)
        }
    }

    pub fn has_heavy_fence() -> bool {
        true
    }

    /// `membarrier` promises that the pair acts like two full fences.
    pub fn light_fence() {
        fence(SeqCst);
    }

    pub fn heavy_fence() {
        fence(SeqCst);
    }

    pub fn spin_until(mut done: impl FnMut() -> bool) {
        crate::spin_until(|| done().then_some(()));
    }

    pub fn this_thread() -> usize {
        static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(1);
        loom::thread_local!(static NUMBER: usize = NEXT.fetch_add(1, SeqCst));
        NUMBER.with(|number| *number)
    }
}
