//! A whole job in one thread, on the simulated network, for tests that can be replayed from a seed.

use std::sync::Arc;

use volley_bootstrap::Job;
use volley_datatype::Buffer;
use volley_params::Settings;
use volley_transport::shm::Mapping;
use volley_transport::sim::Fabric;
pub use volley_transport::sim::{Conditions, Traffic};
use volley_transport::{Network, Peer};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::coll::COMMONS_SIZE;
use crate::directory::Roster;
use crate::progress::poll_once;
use crate::{Comm, Engine, JobId, Process};

pub struct Sim {
    pub seed: u64,
    pub conditions: Conditions,
    pub settings: Settings,
    /// The node of each rank.
    pub nodes: Vec<u32>,
    /// Whether all ranks take what has arrived before any goes on, as on a network where each frame takes equally long.
    pub is_in_lockstep: bool,
    /// Whether the ranks of a node have desks for their collectives.
    pub shares_memory: bool,
    /// Now and then a rank stands still for up to this many rounds, as if it had lost its core.
    pub longest_stall: u32,
    /// The job counts as stuck after this many rounds in which no rank saw an event.
    pub patience: u32,
}

impl Sim {
    /// Each rank on a node of its own, on a network that is as bad as the seed says.
    pub fn new(ranks: u32, seed: u64) -> Self {
        let (conditions, nodes) = (Conditions::hostile(seed), (0..ranks).collect());
        Sim {
            seed,
            conditions,
            settings: Settings::default(),
            nodes,
            is_in_lockstep: false,
            shares_memory: false,
            longest_stall: 0,
            patience: 2000,
        }
    }

    /// Runs `program` on each rank's world, in a random interleaving, and returns the results by rank.
    /// The program must await, never block.
    pub fn run<T>(&self, program: impl AsyncFn(Arc<Comm>) -> T) -> Vec<T> {
        self.run_counting(program).into_iter().map(|(result, _)| result).collect()
    }

    /// Like `run`, with what each rank sent.
    pub fn run_counting<T>(&self, program: impl AsyncFn(Arc<Comm>) -> T) -> Vec<(T, Traffic)> {
        let fabric = Fabric::new(self.nodes.len(), self.conditions, self.seed);
        let commons = self.shares_memory.then(|| Mapping::create(self.nodes.len() * COMMONS_SIZE).expect("memory").0);
        let engines = self.engines(&fabric);
        for (engine, commons) in engines.iter().zip(commons.iter().cycle()) {
            // SAFETY: the mapping outlives the programs, and with them the desks.
            engine.desks.simulated.get_or_init(|| unsafe { commons.region() });
        }
        let mut programs: Vec<_> = engines.iter().map(|engine| Box::pin(program(Comm::world(engine)))).collect();
        let mut results: Vec<Option<T>> = engines.iter().map(|_| None).collect();
        let mut random = fastrand::Rng::with_seed(self.seed);
        let (mut quiet_rounds, mut last_events) = (0, 0);
        let mut stalls = vec![0; engines.len()];
        while results.iter().any(Option::is_none) {
            for stall in stalls.iter_mut().filter(|_| self.longest_stall > 0) {
                *stall = match *stall {
                    0 if random.u32(..self.longest_stall) == 0 => random.u32(..=self.longest_stall),
                    rounds => rounds.saturating_sub(1),
                };
            }
            for engine in engines.iter().filter(|_| self.is_in_lockstep) {
                while engine.advance(crate::Runner::ProgramThread) {}
            }
            for rank in (0..engines.len()).filter(|&rank| stalls[rank] == 0 && (self.is_in_lockstep || random.bool())) {
                if !self.is_in_lockstep {
                    engines[rank].advance(crate::Runner::ProgramThread);
                }
                if results[rank].is_none() {
                    results[rank] = poll_once(programs[rank].as_mut());
                }
            }
            let events: u64 = engines.iter().map(|engine| engine.state.lock().messaging.events()).sum();
            quiet_rounds = if events == std::mem::replace(&mut last_events, events) { quiet_rounds + 1 } else { 0 };
            if quiet_rounds == self.patience {
                let stuck: Vec<_> = (0..results.len()).filter(|&rank| results[rank].is_none()).collect();
                panic!("seed {}: ranks {stuck:?} are stuck", self.seed);
            }
        }
        results.into_iter().flatten().zip(0..).map(|(result, rank)| (result, fabric.traffic(Peer(rank)))).collect()
    }

    fn engines(&self, fabric: &Fabric) -> Vec<Arc<Engine>> {
        let job = Arc::new(Job::alone().expect("a job of one rank needs nothing"));
        let (nodes, size) = (Arc::<[u32]>::from(&self.nodes[..]), self.nodes.len() as u32);
        let engine = |rank| {
            let (me, nodes) = (Process { job: JobId(1), rank }, nodes.clone());
            let roster = Roster { me, size, node_of: Box::new(move |rank| nodes[rank as usize]) };
            let network = Network::new(None, Some(fabric.port(Peer(rank))));
            Engine::assemble(job.clone(), roster, self.settings.clone(), network, None)
        };
        (0..size).map(engine).collect()
    }
}

/// A test's values as a buffer. They must outlive the operation.
pub fn buffer<T: FromBytes + IntoBytes + Immutable>(values: &mut [T]) -> Buffer {
    // SAFETY: any bytes are valid values, and tests await their operations before they drop them.
    unsafe { Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// Lets the other ranks run for `rounds` turns.
pub async fn dawdle(mut rounds: u32) {
    std::future::poll_fn(|_| {
        rounds = rounds.saturating_sub(1);
        if rounds == 0 { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    })
    .await;
}
