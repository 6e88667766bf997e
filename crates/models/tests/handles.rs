//! The binding's table of handles under loom. Loom reports an object or a chunk that is seen before it is whole.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicU32;
use volley_models::handle::Handle;
use volley_models::table::Table;
use volley_models::{Guarded, check};

struct Shared {
    table: Box<Table<Guarded>>,
}

impl Shared {
    fn new() -> Self {
        // The table is too large for a stack of loom's.
        let table = std::thread::spawn(|| Box::new(Table::new())).join().unwrap();
        assert!(table.get(Handle::pack(1, 0)).is_none());
        Shared { table }
    }

    fn with_an_object() -> Self {
        let shared = Shared::new();
        shared.insert();
        shared
    }

    fn insert(&self) -> Handle {
        let object = Arc::new(Guarded::default());
        object.touch(true);
        self.table.insert(|_| object).unwrap()
    }

    fn read(&self, handle: Handle) -> bool {
        // SAFETY: no model frees an object that another thread reads.
        self.table.get(handle).map(|object| unsafe { object.as_ref() }.touch(false)).is_some()
    }
}

#[test]
fn a_lookup_finds_a_whole_object_or_none() {
    // The first object comes with a new chunk.
    for start in [|| (Shared::new(), 0), || (Shared::with_an_object(), 1)] {
        check(5, start, &[true, false], |(shared, next), _, is_maker| {
            let handle = Handle::pack(1, *next);
            assert!(!is_maker || shared.insert() == handle);
            assert!(shared.read(handle) || !is_maker);
        });
    }
}

#[test]
fn threads_that_make_and_free_objects_leave_each_other_alone() {
    check(5, Shared::with_an_object, &[(); 2], |shared, _, ()| {
        let handle = shared.insert();
        assert!(shared.read(handle) && shared.read(Handle::pack(1, 0)));
        shared.table.remove(handle).unwrap().touch(true);
        assert!(!shared.read(handle) && shared.table.remove(handle).is_none());
    });
}

#[test]
fn of_two_threads_that_free_one_handle_only_one_gets_the_object() {
    let start = || (Shared::with_an_object(), AtomicU32::new(0));
    check(5, start, &[(); 2], |(shared, frees), _, ()| {
        if shared.table.remove(Handle::pack(1, 0)).is_some() {
            assert_eq!(frees.fetch_add(1, Relaxed), 0);
        }
    });
}
