//! The interpreter: one rank's part of a program on the engine, checked against the model. A fault is a panic.

mod collectives;
mod comms;
mod messages;
mod room;
mod windows;

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use volley_engine::{ANY_SOURCE, ANY_TAG, Comm, Engine, Pending, Request, SendBuffer, Status, sim};

use crate::model::Dice;
use crate::model::comms::View;
use crate::program::{Action, Machine, Program, Step};
use room::Room;

/// A world rank and one of its threads, of which the first is 0.
type Name = (usize, usize);

/// What each thread of this process is doing, and in which step.
pub static WHEREABOUTS: Mutex<BTreeMap<Name, (&str, usize)>> = Mutex::new(BTreeMap::new());

/// Real ranks make the blocking calls that a program would. Simulated ones share a thread, so they await.
#[derive(Clone)]
struct Waiter {
    engine: Arc<Engine>,
    is_real: bool,
}

impl Waiter {
    async fn drive<T>(&self, future: impl Future<Output = volley_engine::Result<T>>) -> T {
        let future: Pin<&mut dyn Future<Output = _>> = pin!(future);
        if self.is_real { self.engine.block_on(future) } else { future.await }.unwrap()
    }

    async fn until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        self.drive(poll_fn(|_| ready().map_or(Poll::Pending, |value| Poll::Ready(Ok(value))))).await
    }

    async fn wait(&self, request: Request) -> Status {
        let result = if self.is_real {
            self.engine.wait(request).unwrap().into_result()
        } else {
            Pending::new(&self.engine, request).await
        };
        result.unwrap()
    }

    /// The longest is long enough for a real rank's service thread to take over.
    async fn dawdle(&self, turns: u32) {
        if self.is_real { std::thread::sleep(Duration::from_micros(10) * turns) } else { sim::dawdle(turns).await }
    }
}

/// Runs what never awaits, as on a real rank.
pub fn at_once(future: impl Future<Output = ()>) {
    assert!(pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready());
}

#[derive(Clone)]
struct Member {
    comm: Arc<Comm>,
    view: View,
}

/// The end of a step's nonblocking operations, and their checks.
struct Sequel {
    step: usize,
    steps_to_go: usize,
    future: Pin<Box<dyn Future<Output = ()>>>,
}

struct Thread {
    waiter: Waiter,
    seed: u64,
    name: Name,
    /// By the step that made them. `None` if this rank got none.
    comms: HashMap<usize, Option<Member>>,
    sequels: Vec<Sequel>,
    send_buffer: Arc<SendBuffer>,
    /// Of sends whose requests were freed.
    lent: Vec<Room>,
}

pub async fn run(program: &Program, world: Arc<Comm>) {
    let waiter =
        Waiter { engine: world.engine().clone(), is_real: matches!(program.setup.machine, Machine::Real { .. }) };
    let view = View::world(world.rank() as usize, program.setup.ranks);
    run_thread(waiter, program.seed, 0, Member { comm: world, view }, &program.steps).await;
}

async fn run_thread(waiter: Waiter, seed: u64, number: usize, world: Member, steps: &[Step]) {
    let (name, send_buffer) = ((world.view.me, number), Arc::new(SendBuffer::new(waiter.engine.clone(), None)));
    let mut thread =
        Thread { waiter, seed, name, comms: HashMap::new(), sequels: Vec::new(), send_buffer, lent: Vec::new() };
    for step in steps {
        thread.note("in step", step.id);
        match thread.comms.get(&step.comm).map_or(Some(world.clone()), Clone::clone) {
            Some(member) => thread.take_step(step, member).await,
            None if matches!(step.action, Action::Construct(_)) => _ = thread.comms.insert(step.id, None),
            None => {}
        }
        if step.action == Action::Free {
            thread.comms.remove(&step.comm);
        }
        thread.catch_up(1).await;
    }
    thread.catch_up(usize::MAX).await;
    thread.note("past step", steps.last().map_or(0, |step| step.id));
    thread
        .waiter
        .drive(async {
            thread.send_buffer.flush().await;
            world.comm.barrier().await
        })
        .await;
    for member in thread.comms.values().flatten().chain([&world]) {
        assert_eq!(member.comm.peek(ANY_SOURCE, ANY_TAG), None, "a message is left over");
    }
    thread.waiter.drive(world.comm.barrier()).await;
    WHEREABOUTS.lock().unwrap().remove(&name);
}

impl Thread {
    fn note(&self, doing: &'static str, step: usize) {
        WHEREABOUTS.lock().unwrap().insert(self.name, (doing, step));
    }

    fn dice(&self, step: &Step) -> Dice {
        Dice(Dice(self.seed).rng([0, step.id]).u64(..))
    }

    /// For what only this rank need know.
    fn own_rng(&self, step: &Step, purpose: usize) -> fastrand::Rng {
        Dice(self.seed).rng([1, step.id, self.name.0, purpose])
    }

    /// Says where a wrong value turned up.
    fn label(&self, step: &Step) -> String {
        format!("rank {} in step {}", self.name.0, step.id)
    }

    async fn dawdle(&self, step: &Step, purpose: usize) {
        let mut random = self.own_rng(step, purpose);
        if step.dawdle > 0 && random.bool() {
            self.waiter.dawdle(random.u32(..=step.dawdle)).await;
        }
    }

    fn later(&mut self, step: &Step, future: impl Future<Output = ()> + 'static) {
        let steps_to_go = 1 + self.own_rng(step, self.sequels.len()).usize(..=step.lag);
        self.sequels.push(Sequel { step: step.id, steps_to_go, future: Box::pin(future) });
    }

    async fn catch_up(&mut self, steps: usize) {
        self.sequels.iter_mut().for_each(|sequel| sequel.steps_to_go = sequel.steps_to_go.saturating_sub(steps));
        let due: Vec<_> = self.sequels.extract_if(.., |sequel| sequel.steps_to_go == 0).collect();
        for sequel in due {
            self.note("waiting for the requests of step", sequel.step);
            sequel.future.await;
        }
    }

    async fn take_step(&mut self, step: &Step, member: Member) {
        self.dawdle(step, 0).await;
        match &step.action {
            Action::Messages { posters, messages } => self.exchange(step, member, *posters, messages).await,
            Action::Cancel(cancel) => self.cancel(step, &member, cancel).await,
            Action::Partitioned(partitioned) => self.partitioned(step, &member, partitioned).await,
            Action::Collective(collective) => Box::pin(self.collective(step, &member, collective)).await,
            Action::Construct(constructor) => Box::pin(self.construct(step, &member, constructor)).await,
            Action::Free => {}
            Action::Window(window) => Box::pin(self.window(step, &member, window)).await,
            Action::Threads(threads) => self.fork(&member, threads).await,
        }
    }

    async fn fork(&self, member: &Member, threads: &[Vec<Step>]) {
        let starts = threads.iter().zip(1..).map(|(steps, number)| {
            let (waiter, seed, world) =
                (self.waiter.clone(), self.seed, Member { comm: member.comm.dup(), view: member.view.clone() });
            move || Box::pin(run_thread(waiter, seed, number, world, steps)) as Pin<Box<dyn Future<Output = ()>>>
        });
        if self.waiter.is_real {
            return std::thread::scope(|scope| starts.for_each(|start| _ = scope.spawn(|| at_once(start()))));
        }
        let mut running: Vec<_> = starts.map(|start| start()).collect();
        poll_fn(|context| {
            running.retain_mut(|thread| thread.as_mut().poll(context).is_pending());
            if running.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
