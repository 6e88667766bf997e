//! Source files of other crates, compiled on loom's atomics. Those that have unit tests are here, where the tests are
//! left out. The models in `tests/` take in the others themselves.

pub mod biased;
#[path = "../../binding/src/table.rs"]
#[expect(clippy::new_without_default, reason = "it is not public in its own crate")]
pub mod table;

mod sync;

use loom::cell::UnsafeCell;
use sync::lock;

/// Stands in for the binding's handles.
pub mod handle {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Handle(pub u32);

    impl Handle {
        pub fn pack(kind: u32, rest: u32) -> Self {
            Handle(kind << 28 | rest)
        }

        pub fn bits(self) -> u32 {
            self.0
        }
    }

    pub trait Object {
        const KIND: u32 = 1;
    }
}

/// Memory that many may read at once, but only one may write.
#[derive(Default)]
pub struct Guarded(UnsafeCell<()>);

// SAFETY: nothing is accessed through the cell, which only tells loom who would.
unsafe impl Sync for Guarded {}

impl Guarded {
    pub fn touch(&self, is_alone: bool) {
        if is_alone { self.0.with_mut(|_| ()) } else { self.0.with(|_| ()) }
    }
}

impl handle::Object for Guarded {}

/// Runs `part` once for each role, each on a thread of its own, with its number.
/// Tries every schedule with up to so many `preemptions`.
pub fn check<S: Send + Sync + 'static, R: Copy + Send + Sync>(
    preemptions: usize,
    state: fn() -> S,
    roles: &'static [R],
    part: fn(&S, usize, R),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(move || {
        let state = std::sync::Arc::new(state());
        let spawn = |number: usize| {
            let state = state.clone();
            loom::thread::spawn(move || part(&state, number, roles[number]))
        };
        let others: Vec<_> = (1..roles.len()).map(spawn).collect();
        part(&state, 0, roles[0]);
        others.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

pub fn spin_until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let mut spins = 0;
    loop {
        if let Some(value) = ready() {
            return value;
        }
        spins += 1;
        if spins == 4 {
            // Otherwise loom lets two spinning threads take turns for ever, while the third could end their wait.
            loom::skip_branch();
        }
        loom::thread::yield_now();
    }
}
