//! A thread that gives back what has not been used lately, even while the program computes: Volley's own memory, and
//! the mappings that keep a peer's memory allocated after the peer has freed it.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Gpu, lock};

const PERIOD: Duration = Duration::from_millis(250);
const MAPPING_LIFE: Duration = Duration::from_secs(1);
/// Peers have unmapped a block by the time that it is freed.
const BLOCK_LIFE: Duration = Duration::from_secs(2);

/// The thread ends when the sender is dropped.
static THREAD: Mutex<Option<(Sender<()>, JoinHandle<()>)>> = Mutex::new(None);

/// If the thread cannot start, the next call tries again.
pub(crate) fn start() {
    let mut thread = lock(&THREAD);
    if thread.is_none() {
        let (sender, receiver) = mpsc::channel();
        let body = move || {
            while receiver.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                sweep(MAPPING_LIFE, BLOCK_LIFE);
            }
        };
        let started = volley_bootstrap::without_signals(|| thread::Builder::new().name("volley".into()).spawn(body));
        *thread = started.ok().map(|handle| (sender, handle));
    }
}

fn sweep(mapping_life: Duration, block_life: Duration) {
    let older_than = |life| move |since: Instant| since.elapsed() >= life;
    for gpu in Gpu::all() {
        gpu.sharing.close(older_than(mapping_life));
        gpu.programs.forget_tables(older_than(block_life));
        gpu.free_blocks(older_than(block_life));
    }
}

/// Ends the thread, and gives back all that is not in use.
pub fn release_all() {
    let Some((sender, thread)) = lock(&THREAD).take() else { return };
    drop(sender);
    _ = thread.join();
    sweep(Duration::ZERO, Duration::ZERO);
}
