//! The thread that waits in the engine on behalf of futures, and wakes their tasks.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, Thread};

use hashbrown::HashMap;
use volley_engine::Request;

use crate::runtime::{abort, engine, require_running, without_unwinding};

/// Wakers are the program's code, so they are cloned, called and dropped only while this is unlocked.
static WATCHED: LazyLock<Mutex<HashMap<Request, Waker>>> = LazyLock::new(Mutex::default);

static WATCHER: LazyLock<Thread> = LazyLock::new(|| {
    let builder = thread::Builder::new().name("volley-futures".into());
    let started = volley_bootstrap::without_signals(|| builder.spawn(|| without_unwinding(serve)));
    started.unwrap_or_else(|error| abort(1, format_args!("a thread could not start: {error}"))).thread().clone()
});

fn watched() -> MutexGuard<'static, HashMap<Request, Waker>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `waker` called once the request has ended, even if that was just now.
pub fn watch(request: Request, waker: &Waker) {
    let waker = waker.clone();
    let _replaced = watched().insert(request, waker);
    WATCHER.unpark();
    engine().wake_waiters();
}

pub fn forget(request: Request) {
    let mut watched = watched();
    let (removed, is_idle) = (watched.remove(&request), watched.is_empty());
    drop(watched);
    if removed.is_some() && is_idle {
        // A thread that waits in the engine for nothing would wake up for every message.
        engine().wake_waiters();
    }
}

fn serve() {
    loop {
        // While this thread waits, the program may well be computing.
        let work = engine().outside_work("futures that wait");
        let ended = engine().wait_until(|| {
            let mut watched = watched();
            let is_over = |request| require_running().is_err() || !matches!(engine().peek(request), Ok(None));
            let ended: Vec<_> = watched.extract_if(|&request, _| is_over(request)).collect();
            (!ended.is_empty() || watched.is_empty()).then_some(ended)
        });
        drop(work);
        if ended.is_empty() {
            thread::park();
        }
        ended.into_iter().for_each(|(_, waker)| waker.wake());
    }
}
