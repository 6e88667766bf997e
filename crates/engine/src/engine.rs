//! A process's part of a job: how it starts, what it holds and how it stops.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use volley_bootstrap::{Job, Process};
use volley_params::Settings;
use volley_transport::shm::{Bell, Node, NodePlan};
use volley_transport::{Network, Peer};

use crate::p2p::Messaging;
use crate::progress::{BiasedLock, Patience, Service, Tasks};
use crate::{Comm, Context, Error, ErrorClass, Result, coll};

/// All that changes as messages come and go.
pub(crate) struct State {
    pub messaging: Messaging,
    pub tasks: Tasks,
}

/// Who this process is, and where the others run.
pub(crate) struct Roster {
    pub me: Process,
    pub size: u32,
    pub node_of: Box<dyn Fn(u32) -> u32 + Send + Sync>,
}

#[derive(Default)]
struct Clients {
    count: usize,
    service: Option<Service>,
}

/// One process's MPI. Any thread may call it at any time.
pub struct Engine {
    pub(crate) state: BiasedLock<State>,
    pub(crate) patience: Patience,
    pub(crate) bell: Option<Bell>,
    pub(crate) heap: crate::rma::Heap,
    pub(crate) desks: coll::Pool,
    roster: Roster,
    settings: Settings,
    contexts_made: AtomicU64,
    clients: Mutex<Clients>,
    job: Arc<Job>,
    node: Option<Arc<Node>>,
}

impl Engine {
    /// Starts a process's engine, together with the job's other ranks. Each client then calls [`enter`](Self::enter).
    pub fn start(job: Arc<Job>) -> Result<Arc<Engine>> {
        let settings = Settings::load().map_err(|error| Error::new(ErrorClass::Other, error.to_string()))?;
        let me = job.process();
        let plan = NodePlan {
            job: me.job.0,
            secret: *job.secret(),
            me: Peer(me.rank),
            peers: job.local_ranks().iter().copied().map(Peer).collect(),
            commons: coll::COMMONS_SIZE,
            single_copy: settings.single_copy,
            launcher_pid: job.launcher_pid(),
        };
        job.set_active(true);
        let (node, shm) = Node::join(plan, || job.barrier().map_err(io::Error::other)).map_err(|error| {
            Error::new(ErrorClass::Other, format!("this machine's ranks could not set up their shared memory: {error}"))
                .with_cure("check the limits on open files and address space (ulimit -n and -v)")
        })?;
        let placement = job.clone();
        let roster = Roster { me, size: job.size(), node_of: Box::new(move |rank| placement.node_of(rank)) };
        Ok(Engine::assemble(job, roster, settings, Network::new(Some(shm), None), Some(node)))
    }

    pub(crate) fn assemble(
        job: Arc<Job>,
        roster: Roster,
        settings: Settings,
        network: Network,
        node: Option<Arc<Node>>,
    ) -> Arc<Engine> {
        Arc::new(Engine {
            state: BiasedLock::new(State { messaging: Messaging::new(network, &settings), tasks: Tasks::default() }),
            patience: Patience::new(&settings, job.crowded()),
            bell: node.as_ref().map(|node| node.bell(node.own_seat())),
            heap: Default::default(),
            desks: coll::Pool::default(),
            roster,
            settings,
            contexts_made: AtomicU64::new(0),
            clients: Mutex::default(),
            job,
            node,
        })
    }

    /// Adds a client: the world model or an MPI Session. A process that exits while it has one fails the job.
    pub fn enter(self: &Arc<Self>) -> Result<()> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if clients.count == 0 {
            self.job.set_active(true);
            clients.service = Service::start(self)?;
        }
        clients.count += 1;
        Ok(())
    }

    /// Ends an MPI Session's use, once all that this process sends has been taken.
    pub fn leave(&self) {
        self.wait_until(|| self.state.lock().messaging.is_settled().then_some(()));
        self.drop_client();
    }

    /// Ends the world model's use, together with the other ranks of `world`.
    pub fn leave_with(&self, world: &Comm) -> Result<()> {
        // After the barrier every receive has completed, so sends that nobody matched need not hold us up.
        self.wait_until(|| self.state.lock().messaging.has_announced_all().then_some(()));
        self.block_on(world.barrier())?;
        self.drop_client();
        Ok(())
    }

    fn drop_client(&self) {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.count -= 1;
        if clients.count == 0 {
            clients.service = None;
            self.job.set_active(false);
        }
    }

    /// This process.
    #[inline]
    pub fn process(&self) -> Process {
        self.roster.me
    }

    /// How many ranks this process's job has.
    pub fn job_size(&self) -> u32 {
        self.roster.size
    }

    /// The way to the launcher.
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of the node that a process runs on. Every process gets the same answer.
    pub fn node_of(&self, process: Process) -> u32 {
        (self.roster.node_of)(self.peer(process).0)
    }

    /// The memory that this node's ranks share. A simulated rank has none.
    #[inline]
    pub fn node(&self) -> Option<&Arc<Node>> {
        self.node.as_ref()
    }

    /// A process's seat on [`node`](Self::node), if it has one.
    pub fn seat_of(&self, process: Process) -> Option<usize> {
        self.node()?.seat_of(self.peer(process))
    }

    #[inline(always)]
    pub(crate) fn peer(&self, process: Process) -> Peer {
        debug_assert_eq!(process.job, self.roster.me.job, "only this job's processes can be named");
        Peer(process.rank)
    }

    /// A context that no process has used or will use again.
    pub fn new_context(&self) -> Context {
        Context::made_by(self.process(), self.contexts_made.fetch_add(1, Ordering::Relaxed))
    }
}
