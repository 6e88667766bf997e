//! A process that runs programs: as a whole simulated job, or as one rank of a real one. The first fault ends it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, process, thread};

use volley_bootstrap::Job;
use volley_engine::sim::Sim;
use volley_engine::{Comm, Engine};

use crate::generate::generate;
use crate::program::{Machine, Program};
use crate::run::{WHEREABOUTS, at_once, run};
use crate::shrink::edited;

/// Starts the line that a worker prints before each program.
pub const ANNOUNCEMENT: &str = "running program ";

/// What a worker is to do.
pub struct Order {
    pub is_real: bool,
    pub seeds: Range<u64>,
    pub edits: Vec<usize>,
    /// How often each program runs. On simulated ranks, each run has another schedule.
    pub runs: u64,
    /// A run that takes more seconds than this hangs.
    pub patience: u64,
}

impl Order {
    pub fn program(&self, seed: u64) -> Program {
        edited(generate(seed, self.is_real), &self.edits)
    }

    pub fn to_words(&self) -> Vec<String> {
        let numbers = [self.is_real.into(), self.seeds.start, self.seeds.end, self.runs, self.patience];
        numbers.iter().map(u64::to_string).chain(self.edits.iter().map(usize::to_string)).collect()
    }

    pub fn from_words(words: &[&str]) -> Option<Self> {
        let numbers: Vec<u64> = words.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let (&[is_real, start, end, runs, patience], edits) = numbers.split_first_chunk()?;
        let edits = edits.iter().map(|&edit| edit as usize).collect();
        Some(Order { is_real: is_real == 1, seeds: start..end, edits, runs, patience })
    }

    pub fn carry_out(&self) {
        panic::set_hook(Box::new(|panic| fail(&panic.to_string(), Duration::ZERO)));
        let world = self.is_real.then(join_job);
        let heartbeat = watchdog(Duration::from_secs(self.patience));
        for seed in self.seeds.clone() {
            let program = self.program(seed);
            if world.as_ref().is_none_or(|world| world.rank() == 0) {
                println!("{ANNOUNCEMENT}{seed}");
            }
            for number in 0..self.runs {
                heartbeat.send(()).expect("the watchdog never leaves first");
                match &world {
                    Some(world) => at_once(run(&program, world.clone())),
                    None => simulate(&program, seed ^ number << 40),
                }
            }
        }
        if let Some(world) = world {
            world.engine().leave_with(&world).unwrap();
        }
    }
}

fn join_job() -> Arc<Comm> {
    let engine = Engine::start(Arc::new(Job::join().unwrap_or_else(|error| error.exit()))).unwrap();
    engine.enter().unwrap();
    Comm::world(&engine)
}

fn simulate(program: &Program, schedule: u64) {
    let Machine::Simulated { nodes, has_desks, least_frame } = &program.setup.machine else { unreachable!() };
    let mut sim = Sim::new(nodes.len() as u32, schedule);
    (sim.nodes, sim.shares_memory, sim.patience) = (nodes.clone(), *has_desks, 20_000);
    sim.longest_stall = [0, 10, 100][schedule as usize % 3];
    sim.conditions.max_payload = sim.conditions.max_payload.max(*least_frame);
    (sim.settings.eager_limit, sim.settings.unexpected_limit) =
        (program.setup.eager_limit, program.setup.unexpected_limit);
    sim.run(async |world| run(program, world).await);
}

fn watchdog(patience: Duration) -> Sender<()> {
    let (heartbeat, beats) = mpsc::channel();
    thread::spawn(move || {
        if std::iter::repeat_with(|| beats.recv_timeout(patience)).find_map(Result::err)
            == Some(RecvTimeoutError::Timeout)
        {
            // The other ranks are about to say where they are, too.
            fail(&format!("it hangs: no end after {patience:?}"), Duration::from_millis(300));
        }
    });
    heartbeat
}

fn fail(message: &str, grace: Duration) -> ! {
    let mut report = format!("{message}\n");
    for ((rank, thread), (doing, step)) in WHEREABOUTS.lock().unwrap().iter() {
        report += &format!("  rank {rank}, thread {thread}: {doing} {step}\n");
    }
    eprint!("{report}");
    thread::sleep(grace);
    process::exit(1)
}
