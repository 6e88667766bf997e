//! A process's part of a job: how it starts, what it holds and how it stops.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use volley_bootstrap::{Job, Process};
use volley_params::Settings;
use volley_transport::fabric::Port;
use volley_transport::shm::{Bell, Node, NodePlan};
use volley_transport::tcp::{Directory as _, Watch};
use volley_transport::{Network, Peer};
use zerocopy::IntoBytes;

use crate::directory::{Directory, NodeId, Roster};
use crate::dynamic::Ports;
use crate::monitor::Bookkeeper;
use crate::p2p::Messaging;
use crate::progress::{BiasedLock, Errand, Patience, Service, Tasks};
use crate::tools::Outlet;
use crate::{Comm, Context, Error, ErrorClass, Result, coll, fabric, network};

/// All that changes as messages come and go.
pub(crate) struct State {
    pub messaging: Messaging,
    pub tasks: Tasks,
}

#[derive(Default)]
pub(crate) struct Clients {
    count: usize,
    service: Option<Service>,
}

impl Clients {
    pub fn are_gone(&self) -> bool {
        self.count == 0
    }

    pub fn is_one(&self) -> bool {
        self.count == 1
    }

    /// Has the service thread take up a transport that is new.
    pub fn rouse_service(&mut self, engine: &Arc<Engine>) -> Result<()> {
        match &self.service {
            Some(service) => service.interrupt(),
            None => self.service = Service::start(engine)?,
        }
        Ok(())
    }
}

/// One process's MPI. Any thread may call it at any time.
pub struct Engine {
    pub(crate) state: BiasedLock<State>,
    pub(crate) patience: Patience,
    pub(crate) errand: Errand,
    pub(crate) bookkeeper: Bookkeeper,
    pub(crate) bell: Option<Bell>,
    pub(crate) heap: crate::rma::Heap,
    pub(crate) desks: coll::Pool,
    pub(crate) directory: Arc<Directory>,
    /// Set once the process listens for TCP connections.
    pub(crate) watch: OnceLock<Watch>,
    pub(crate) ports: Ports,
    pub(crate) hangs: crate::hangs::Hangs,
    pub(crate) outlet: Outlet,
    settings: Settings,
    contexts_made: AtomicU64,
    clients: Mutex<Clients>,
    job: Arc<Job>,
    node: Option<Arc<Node>>,
}

impl Engine {
    /// Starts a process's engine, together with the job's other ranks. Each client then calls [`enter`](Self::enter).
    pub fn start(job: Arc<Job>) -> Result<Arc<Engine>> {
        Self::start_with(job, Settings::load().map_err(|error| Error::new(ErrorClass::Other, error.to_string()))?)
    }

    pub fn start_with(job: Arc<Job>, settings: Settings) -> Result<Arc<Engine>> {
        prepare_for_gpus(&job, &settings);
        let me = job.process();
        let is_apart = settings.keeps_ranks_apart();
        let neighbors = if is_apart { &[me.rank] } else { job.local_ranks() };
        let plan = NodePlan {
            job: me.job.0,
            secret: *job.secret(),
            me: Peer(me.rank),
            peers: neighbors.iter().copied().map(Peer).collect(),
            commons: coll::COMMONS_SIZE,
            single_copy: settings.single_copy,
            launcher_pid: job.launcher_pid(),
        };
        job.set_active(true);
        let needs_tcp = neighbors.len() < job.size() as usize;
        let listener = needs_tcp.then(|| network::open_listener(&job, &settings)).transpose()?;
        let port = if needs_tcp { fabric::open(&job, &settings)? } else { None };
        if let Some(listener) = &listener {
            let fabric = port.as_ref().map(Port::record).unwrap_or_default();
            let published = job.publish_address(&[listener.card().as_bytes(), &fabric].concat());
            published.map_err(|error| Error::new(ErrorClass::Other, error.to_string()))?;
        }
        let (node, shm) = Node::join(plan, || job.barrier().map_err(io::Error::other)).map_err(|error| {
            let cure = "allow memfd_create and Unix sockets in the container's filter of system calls (seccomp)";
            Error::of_system("this machine's ranks could not set up their shared memory", &error, cure)
        })?;
        let placement = job.clone();
        let node_of = Box::new(move |rank| if is_apart { rank } else { placement.node_of(rank) });
        let roster = Roster { me, size: job.size(), node_of };
        let engine = Engine::assemble(job, roster, settings, Network::new(Some(shm), None), Some(node));
        listener.map(|listener| engine.adopt_listener(listener, port)).transpose()?;
        engine.open_report()?;
        engine.prepare_tools()?;
        Ok(engine)
    }

    pub(crate) fn assemble(
        job: Arc<Job>,
        roster: Roster,
        settings: Settings,
        network: Network,
        node: Option<Arc<Node>>,
    ) -> Arc<Engine> {
        let messaging = Messaging::new(network, &settings, roster.size, job.crowded());
        Arc::new(Engine {
            state: BiasedLock::new(State { messaging, tasks: Tasks::default() }),
            patience: Patience::new(&settings, &job),
            errand: Errand::default(),
            bookkeeper: Bookkeeper::new(&settings),
            bell: node.as_ref().map(|node| node.bell(node.own_seat())),
            heap: Default::default(),
            desks: coll::Pool::default(),
            directory: Arc::new(Directory::new(roster, job.clone())),
            watch: OnceLock::new(),
            ports: Ports::default(),
            hangs: Default::default(),
            outlet: Outlet::new(&settings),
            settings,
            contexts_made: AtomicU64::new(0),
            clients: Mutex::default(),
            job,
            node,
        })
    }

    /// Adds a client: the world model or an MPI Session. A process that exits while it has one fails the job.
    pub fn enter(self: &Arc<Self>) -> Result<()> {
        let mut clients = self.clients();
        if clients.count == 0 {
            self.job.set_active(true);
            self.note_use(true);
            self.set_parting(false);
            clients.service = Service::start(self)?;
        }
        clients.count += 1;
        Ok(())
    }

    /// Ends an MPI Session's use, once all that this process sends has been taken.
    pub fn leave(self: &Arc<Self>) {
        self.write_final_counts();
        self.await_sends(|messaging| messaging.is_settled(Peer(0)));
        self.drop_client();
    }

    /// Ends the world model's use, together with the other ranks of `world`.
    pub fn leave_with(self: &Arc<Self>, world: &Comm) -> Result<()> {
        self.write_final_counts();
        crate::tools::write_matrices(world)?;
        // After the barrier every receive has completed, so sends that nobody matched need not hold us up.
        self.await_sends(|messaging| messaging.has_announced_all());
        self.wait_until(|| self.state.lock().messaging.far().is_none_or(|far| far.is_drained()).then_some(()));
        self.block_on(world.barrier())?;
        // Other jobs take no part in the barrier, and may yet receive what was sent with a request that is freed.
        self.await_sends(|messaging| messaging.is_settled(Peer(self.job_size())));
        self.drop_client();
        Ok(())
    }

    fn await_sends(&self, are_done: impl Fn(&Messaging) -> bool) {
        self.wait_until(|| {
            self.note_wait(|| "its sends to be received".into());
            are_done(&self.state.lock().messaging).then_some(())
        });
    }

    pub(crate) fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_parting(&self, is_parting: bool) {
        self.state.lock().messaging.far().into_iter().for_each(|far| far.set_parting(is_parting));
    }

    fn drop_client(self: &Arc<Self>) {
        let mut clients = self.clients();
        clients.count -= 1;
        if clients.count == 0 {
            let _parting = self.outside_work("connections to close");
            self.set_parting(true);
            self.wait_until(|| self.state.lock().messaging.far().is_none_or(|far| far.has_parted()).then_some(()));
            clients.service = None;
            volley_gpu::release_all();
            self.note_use(false);
            let sent =
                self.state.lock().messaging.far_traffic().0.iter().take(self.job_size() as usize).copied().collect();
            self.job.bequeath(sent);
            self.job.set_active(false);
            self.close_fabric_at_exit();
        }
    }

    /// This process.
    #[inline]
    pub fn process(&self) -> Process {
        self.directory.roster.me
    }

    /// How many ranks this process's job has.
    pub fn job_size(&self) -> u32 {
        self.directory.roster.size
    }

    /// The way to the launcher.
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The node that a process runs on. Every process gets the same answer.
    pub fn node_of(&self, process: Process) -> NodeId {
        self.directory.node_of(process)
    }

    /// The memory that this node's ranks share. A simulated rank has none.
    #[inline]
    pub fn node(&self) -> Option<&Arc<Node>> {
        self.node.as_ref()
    }

    /// A process's seat on [`node`](Self::node), if it has one.
    pub fn seat_of(&self, process: Process) -> Option<usize> {
        self.node().filter(|_| self.directory.is_own(process))?.seat_of(Peer(process.rank))
    }

    pub(crate) fn peer(&self, process: Process) -> Peer {
        self.directory.peer(process)
    }

    /// A context that no process has used or will use again.
    pub fn new_context(&self) -> Context {
        Context::made_by(self.process(), self.contexts_made.fetch_add(1, Ordering::Relaxed))
    }
}

fn prepare_for_gpus(job: &Arc<Job>, settings: &Settings) {
    if !settings.cuda {
        volley_gpu::disable();
    }
    let job = job.clone();
    volley_gpu::on_failure(move |message| abort(&job, ErrorClass::Other as i32, message));
}

/// Ends the job, with a message that starts by saying who speaks.
pub fn abort(job: &Job, code: i32, message: &str) -> ! {
    let place = format!("({}, pid {})", rustix::system::uname().nodename().to_string_lossy(), std::process::id());
    job.abort(code, &format!("volley: rank {} of {} {place}: {message}", job.process().rank, job.size()))
}
