//! How a wait describes itself at no cost: its condition is tried once more, and what that finds unfinished is noted.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Context, Engine};

/// Ranks are those of the context's communicator.
pub(crate) enum Clue {
    /// By its slot.
    Request(u32),
    Message {
        context: Context,
        source: i32,
        tag: i32,
    },
    /// At the desk of this address.
    Collective {
        context: Context,
        member: Option<u32>,
        desk: usize,
    },
    Lock {
        context: Context,
        target: u32,
    },
    Answer {
        context: Context,
        target: u32,
    },
    Words(String),
}

thread_local! {
    static CLUES: RefCell<Option<Vec<Clue>>> = const { RefCell::new(None) };
}

struct Listening<'a>(&'a Engine);

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.hangs.listeners.fetch_sub(1, Relaxed);
    }
}

impl Engine {
    /// For the condition of a wait to call when it is false. The words complete "waits for".
    #[inline(always)]
    pub fn note_wait(&self, words: impl FnOnce() -> String) {
        self.note(|| Clue::Words(words()));
    }

    /// The engine's lock may be held.
    #[inline(always)]
    pub(crate) fn note(&self, clue: impl FnOnce() -> Clue) {
        if self.hangs.listeners.load(Relaxed) != 0 {
            keep(clue);
        }
    }

    /// Gives what this thread notes during `action`.
    pub(super) fn listen_to<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<Clue>) {
        self.hangs.listeners.fetch_add(1, Relaxed);
        let _listening = Listening(self);
        // A thread that is exiting may have lost its variables already, and then has no clues.
        let replace = |clues| CLUES.try_with(|kept| kept.replace(clues)).ok().flatten();
        replace(Some(Vec::new()));
        (action(), replace(None).unwrap_or_default())
    }
}

#[cold]
#[inline(never)]
fn keep(clue: impl FnOnce() -> Clue) {
    let _ = CLUES.try_with(|clues| clues.borrow_mut().as_mut().map(|clues| clues.push(clue())));
}
