//! Dynamic processes: joining groups that have no communicator in common.
//!
//! Each group gathers its members' contacts at its leader. The leaders swap them over a socket, which comes from a
//! port or from the program, and broadcast what they got. From then on the members dial each other on first use, like
//! the ranks of one job. A spawned job connects to a port that its parent opened for the purpose.

mod letter;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;
use letter::{Blocking, Letter};
use volley_bootstrap::protocol::SpawnCommand;
use volley_transport::tcp::{Card, Port};
use zerocopy::FromZeros;

use crate::coll::Collective;
use crate::directory::Contact;
use crate::{Comm, Context, Engine, Error, ErrorClass, Group, Result};

/// The ports that this process has open, by name.
#[derive(Default)]
pub(crate) struct Ports(Mutex<HashMap<String, Arc<Port>>>);

impl Ports {
    pub fn are_any_open(&self) -> bool {
        !self.all().is_empty()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Arc<Port>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn not_open() -> Error {
    Error::new(ErrorClass::Port, "this process has no open port of that name")
        .with_cure("pass the name that MPI_Open_port gave this very process, and close the port only once")
}

impl Engine {
    /// Returns the port's name.
    pub fn open_port(&self) -> Result<String> {
        let port = Arc::new(self.new_port()?);
        self.ports.all().insert(port.name().into(), port.clone());
        Ok(port.name().into())
    }

    pub fn close_port(&self, name: &str) -> Result<()> {
        self.ports.all().remove(name).map(drop).ok_or_else(not_open)
    }

    fn new_port(&self) -> Result<Port> {
        Port::open(&crate::network::options(self.settings())?).map_err(crate::network::cannot_listen)
    }

    /// Makes an intercommunicator with the process at the other end of a socket, which it leaves quiet and open.
    pub fn join_by_socket(self: &Arc<Self>, socket: BorrowedFd<'_>) -> Result<Arc<Comm>> {
        let alone = Comm::new(self.clone(), self.new_context(), Group::consecutive(self.process(), 1), 0, None);
        alone.meet(0, ErrorClass::Other, |own| Ok(speak_first(socket, own).map_err(|e| format!("cannot join: {e}"))?))
    }
}

/// One side speaks first, because two long letters would fill the socket in both directions.
fn speak_first(socket: BorrowedFd<'_>, own: &Letter) -> io::Result<Letter> {
    own.write(&mut Blocking(socket))?;
    Letter::read(&mut Blocking(socket))
}

/// Passes over callers that hang up.
fn answer_next_caller(port: &Port, own: &Letter) -> Outcome {
    loop {
        let socket = port.accept().map_err(|error| format!("cannot accept a connection: {error}"))?;
        let line = &mut Blocking(socket.as_fd());
        if let Ok(letter) = Letter::read(line).and_then(|letter| own.write(line).map(|()| letter)) {
            return Ok(letter);
        }
    }
}

/// The other side's letter, or a cause that every member then reports.
type Outcome = Result<Letter, Failure>;

struct Failure(String);

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Failure(cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure(error.cure().map_or(error.cause().into(), |cure| format!("{error}; {cure}")))
    }
}

/// These block, and are collective. Names and commands matter only at the root.
impl Comm {
    pub fn accept(&self, root: u32, port: &str) -> Result<Arc<Comm>> {
        self.meet(root, ErrorClass::Port, |own| {
            let port = self.engine().ports.all().get(port).cloned().ok_or_else(not_open)?;
            answer_next_caller(&port, own)
        })
    }

    pub fn connect(&self, root: u32, port: &str) -> Result<Arc<Comm>> {
        self.meet(root, ErrorClass::Port, |own| {
            let socket = Port::connect(port, crate::network::options(self.engine().settings())?.timeout);
            let letter = socket.and_then(|socket| speak_first(socket.as_fd(), own));
            Ok(letter.map_err(|error| format!("cannot connect to the port: {error}"))?)
        })
    }

    /// Starts a job, and returns the intercommunicator with its world once that has initialized.
    pub fn spawn(&self, root: u32, commands: &[SpawnCommand]) -> Result<Arc<Comm>> {
        self.meet(root, ErrorClass::Spawn, |own| {
            let port = self.engine().new_port()?;
            self.engine().job().spawn(commands, port.name()).map_err(|error| error.to_string())?;
            answer_next_caller(&port, own)
        })
    }

    /// For the world of a job that has just started: the intercommunicator with those who spawned it, if any did.
    pub fn meet_parents(&self) -> Result<Option<Arc<Comm>>> {
        self.engine().job().parent_port().map(|port| self.connect(0, port)).transpose()
    }

    /// `swap` runs at the root, on a thread of its own, and may block.
    fn meet(&self, root: u32, class: ErrorClass, swap: impl FnOnce(&Letter) -> Outcome + Send) -> Result<Arc<Comm>> {
        self.require_intra()?;
        let (engine, collective) = (self.engine(), self.collective());
        let (members, listening) = engine.block_on(self.gather_contacts(collective, root))?;
        let (mut context, mut remote, mut cause) = (Context::default(), Vec::new(), String::new());
        if self.rank() == root {
            let own = Letter { context: engine.new_context(), members };
            let ready = listening.clone().and_then(|()| require_listening(&own.members));
            match ready.and_then(|()| engine.while_progressing(|| swap(&own))).unwrap_or_else(|e| Err(e.into())) {
                Ok(other) => (context, remote) = (own.context.min(other.context), other.members),
                Err(Failure(text)) => cause = text,
            }
        }
        engine.block_on(async {
            let remote = collective.bcast_vec(remote, root).await?;
            if remote.is_empty() {
                let cause = collective.bcast_vec(cause.into_bytes(), root).await?;
                return listening.and(Err(Error::new(class, String::from_utf8_lossy(&cause))));
            }
            let context = collective.bcast_value(context, root).await?;
            let remote = engine.directory.learn(&remote);
            Ok(Comm::new(engine.clone(), context, self.group().clone(), self.rank(), Some(remote)))
        })
    }

    /// Makes each member listen. Returns their contacts at the root, and whether this member could.
    /// One that cannot still takes part, so that nobody waits for it.
    pub(crate) async fn gather_contacts(
        &self,
        collective: Collective<'_>,
        root: u32,
    ) -> Result<(Vec<Contact>, Result<()>)> {
        let card = self.engine().listen();
        let contact = self.engine().directory.own_contact(card.clone().unwrap_or(Card::new_zeroed()));
        Ok((collective.gather_value(contact, root).await?, card.map(drop)))
    }
}

fn require_listening(members: &[Contact]) -> Result<()> {
    match members.iter().position(|member| member.card.port() == 0) {
        Some(rank) => Err(Error::new(ErrorClass::Other, format!("rank {rank} could not open a network port"))),
        None => Ok(()),
    }
}
