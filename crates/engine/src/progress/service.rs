//! The service thread. It sleeps until a peer needs this rank while the program computes.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use volley_transport::shm::{Node, Visit};

use super::Runner;
use crate::{Engine, Error, ErrorClass, Result};

/// How long the thread goes on looking after the last event: enough for a peer to wake up and answer.
const LINGER: Duration = Duration::from_micros(200);

/// The running thread, which ends when this is dropped.
pub(crate) struct Service {
    node: Arc<Node>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Service {
    /// A rank that is alone on its node needs no thread.
    pub fn start(engine: &Arc<Engine>) -> Result<Option<Service>> {
        let Some(node) = engine.node().filter(|node| node.peers().len() > 1) else { return Ok(None) };
        let stop = Arc::new(AtomicBool::new(false));
        let body = {
            let (engine, node, stop) = (engine.clone(), node.clone(), stop.clone());
            move || serve(&engine, &node, &stop)
        };
        let thread =
            with_signals_blocked(|| thread::Builder::new().name("volley".into()).spawn(body)).map_err(|error| {
                Error::new(ErrorClass::Other, format!("the service thread could not start: {error}"))
                    .with_cure("raise the limit on processes (ulimit -u, or the cgroup's pids.max)")
            })?;
        Ok(Some(Service { node: node.clone(), stop, thread: Some(thread) }))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::SeqCst);
        self.node.interrupt_service();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has already ended the job.
            let _ = thread.join();
        }
    }
}

fn serve(engine: &Engine, node: &Node, stop: &AtomicBool) {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        while !stop.load(Ordering::SeqCst) {
            if node.await_visit()? == Visit::Urged {
                advance_until_quiet(engine);
            }
        }
        Ok(())
    }));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(std::io::Error::other("internal error"))) {
        let message = format!("volley: rank {}: the service thread failed: {error}", engine.process().rank);
        engine.job().abort(ErrorClass::Intern as i32, &message);
    }
}

fn advance_until_quiet(engine: &Engine) {
    let mut last_event = None;
    loop {
        if engine.advance(Runner::AnyThread) {
            last_event = Some(Instant::now());
        } else if last_event.is_some_and(|time| time.elapsed() < LINGER) {
            // To yield would give the computing program a whole time slice, during which no call could wake us.
            if engine.patience.yields_at_once() { thread::yield_now() } else { std::hint::spin_loop() }
        } else {
            return;
        }
    }
}

/// A new thread inherits its creator's mask, and the program's signals must not go to ours.
fn with_signals_blocked<R>(action: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read, and these calls cannot fail on valid arguments.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}
