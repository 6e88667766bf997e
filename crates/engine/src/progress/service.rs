//! The service thread. It sleeps until a peer needs this rank while the program computes, and opens TCP connections.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use volley_transport::Peer;
use volley_transport::Transport;
use volley_transport::shm::{Node, Visit};
use volley_transport::tcp::{Duty, Post, Watch};

use super::Runner;
use crate::{Engine, Error, ErrorClass, Result};

/// How long the thread goes on looking after the last event: enough for a peer to wake up and answer.
const LINGER: Duration = Duration::from_micros(200);
/// The next packet wakes the thread anyway, so it takes from the program only about as long as that wake-up would.
const LINGER_AT_SOCKETS: Duration = Duration::from_micros(10);
/// How long the thread polls for the program before it looks for new connections.
const LONGEST_STINT: Duration = Duration::from_millis(1);

/// The running thread, which ends when this is dropped.
pub(crate) struct Service {
    node: Arc<Node>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Service {
    /// A rank that has neither peers nor an `mpirun` needs no thread.
    pub fn start(engine: &Arc<Engine>) -> Result<Option<Service>> {
        let has_callers = engine.watch.get().is_some() || engine.job().gets_inquiries();
        let Some(node) = engine.node().filter(|node| node.peers().len() > 1 || has_callers) else { return Ok(None) };
        let stop = Arc::new(AtomicBool::new(false));
        let body = {
            let (engine, node, stop) = (engine.clone(), node.clone(), stop.clone());
            move || serve(&engine, &node, &stop)
        };
        let thread = start_thread(|builder| builder.spawn(body))?;
        Ok(Some(Service { node: node.clone(), stop, thread: Some(thread) }))
    }

    pub fn interrupt(&self) {
        self.node.interrupt_service();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::SeqCst);
        self.interrupt();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has already ended the job.
            let _ = thread.join();
        }
    }
}

fn serve(engine: &Engine, node: &Node, stop: &AtomicBool) {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let mut post = None;
        while !stop.load(Ordering::SeqCst) {
            match engine.watch.get() {
                Some(watch) => do_next_duty(engine, node, watch, post.get_or_insert_with(|| watch.take_post()))?,
                None => receive_visitor(engine, node)?,
            }
        }
        Ok(())
    }));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(io::Error::other("internal error"))) {
        let message = match volley_bootstrap::limits::cure(&error) {
            Some(cure) => format!("cannot serve the other ranks\n  cause: {error}.\n  cure:  {cure}."),
            None => format!("the service thread failed: {error}"),
        };
        crate::abort(engine.job(), ErrorClass::Intern as i32, &message);
    }
}

fn receive_visitor(engine: &Engine, node: &Node) -> io::Result<()> {
    if node.await_visit()? == Visit::Urged {
        let start = Instant::now();
        if !advance_until_quiet(engine, LINGER, || start.elapsed() < LONGEST_STINT) {
            // A neighbour may be waiting for memory. Our own call queues behind its request.
            node.urge(node.own_seat());
        }
    } else {
        engine.serve_inquiry();
    }
    if !engine.run_errand(LONGEST_STINT) {
        node.interrupt_service();
    }
    Ok(())
}

fn do_next_duty(engine: &Engine, node: &Node, watch: &Watch, post: &mut Post<'_>) -> io::Result<()> {
    match post.await_duty(node.visitors())? {
        Duty::Visitor => receive_visitor(engine, node)?,
        Duty::Report(loss) => engine.report_loss(loss),
        Duty::Poll => {
            let start = Instant::now();
            if !advance_until_quiet(engine, LINGER_AT_SOCKETS, || watch.is_on_duty() && start.elapsed() < LONGEST_STINT)
            {
                post.poll_again();
            }
        }
    }
    if watch.is_on_duty() {
        engine.state.lock().messaging.far().map(Transport::before_sleep);
    }
    Ok(())
}

/// Returns false if it broke off because it was no longer wanted.
fn advance_until_quiet(engine: &Engine, linger: Duration, is_wanted: impl Fn() -> bool) -> bool {
    let mut last_event = None;
    while is_wanted() {
        if engine.advance_in_background() {
            last_event = Some(Instant::now());
        } else if last_event.is_some_and(|time| time.elapsed() < linger) && engine.expects_more() {
            // To yield would give the computing program a whole time slice, during which no call could wake us.
            if engine.patience.yields_at_once() { thread::yield_now() } else { std::hint::spin_loop() }
        } else {
            return true;
        }
    }
    false
}

impl Engine {
    /// Whether a peer may soon need this process again. If not, to linger would only take time from the program.
    fn expects_more(&self) -> bool {
        let state = &mut *self.state.lock();
        !state.tasks.is_empty() || state.messaging.hosts_windows() || !state.messaging.is_settled(Peer(0))
    }

    /// One turn of the service thread's. Returns whether anything happened, in a collective's desks too.
    pub(super) fn advance_in_background(&self) -> bool {
        let steps = self.desks.steps_made();
        self.advance(Runner::AnyThread) || self.desks.steps_made() != steps
    }

    /// Runs something that may block for long on another thread, while this one goes on serving its peers.
    pub(crate) fn while_progressing<T: Send>(&self, action: impl FnOnce() -> T + Send) -> Result<T> {
        let _work = self.outside_work("a call that waits for another job");
        let (sender, receiver) = mpsc::channel();
        let body = move || {
            let _ = sender.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(action)));
            self.wake_waiters();
        };
        thread::scope(|scope| {
            start_thread(|builder| builder.spawn_scoped(scope, body))?;
            Ok(self.wait_until(|| receiver.try_recv().ok()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

fn start_thread<T>(spawn: impl FnOnce(thread::Builder) -> io::Result<T>) -> Result<T> {
    volley_bootstrap::without_signals(|| spawn(thread::Builder::new().name("volley".into())))
        .map_err(|error| Error::of_system("a thread could not start", &error, "allow threads in the container"))
}
