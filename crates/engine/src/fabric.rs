//! Which fast network a process opens, if any, and what it says when it cannot.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};

use volley_bootstrap::protocol::MAX_ADDRESS_BYTES;
use volley_bootstrap::{Job, handshake};
use volley_params::{FabricChoice, Settings};
use volley_transport::Peer;
use volley_transport::fabric::{Facts, Library, Membership, Port, Wishes, best_library};
use volley_transport::tcp::Card;

use crate::{Engine, Error, ErrorClass, Result};

pub(crate) fn cure(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::NotFound => "install the library on this host, or add its folder to LD_LIBRARY_PATH",
        ErrorKind::QuotaExceeded => {
            "allow unlimited locked memory (memlock in limits.conf, or LimitMEMLOCK in systemd)"
        }
        _ => "check the devices (ibv_devinfo, fi_info, ucx_info -d), or use TCP (--mca pml ob1 --mca btl tcp,sm,self)",
    }
}

/// The libraries to try, best first. Unless the user has asked for one, only RDMA hardware is worth loading it for.
fn candidates(choice: &FabricChoice) -> Vec<Library> {
    let best = best_library();
    let mut libraries = vec![(Library::Ucx, choice.ucx), (Library::Ofi, choice.ofi)];
    libraries.retain(|&(_, is_allowed)| is_allowed && (choice.is_asked || best.is_some()));
    libraries.sort_by_key(|&(library, _)| Some(library) != best);
    libraries.into_iter().map(|(library, _)| library).collect()
}

fn open_library(library: Library, wishes: &Wishes) -> io::Result<Port> {
    let port = library.open(wishes)?;
    match port.record().len() + size_of::<Card>() {
        ..=MAX_ADDRESS_BYTES => Ok(port),
        len => Err(io::Error::other(format!("its address takes {len} bytes; give it fewer devices (UCX_NET_DEVICES)"))),
    }
}

fn choice(settings: &Settings) -> (FabricChoice, Wishes) {
    let choice = settings.fabric_choice(std::env::var("FI_PROVIDER").ok().as_deref());
    let (providers, needs_hardware) = (choice.providers.clone(), choice.needs_hardware);
    let device_memory = settings.cuda && settings.cuda_direct;
    (choice, Wishes { providers, needs_hardware, device_memory, ranks: 1, ..Wishes::default() })
}

/// What a job on several hosts would find. A library that such a job would not load is not loaded here either.
pub(crate) fn probe(library: Library, settings: &Settings) -> Result<Facts, String> {
    let (choice, wishes) = choice(settings);
    if !candidates(&choice).contains(&library) {
        let is_allowed = if library == Library::Ucx { choice.ucx } else { choice.ofi };
        return Err(if is_allowed { "no RDMA hardware, and no setting asks for it" } else { "ruled out" }.into());
    }
    let is_apart = settings.keeps_ranks_apart();
    let port = open_library(library, &Wishes { reaches_own_host: is_apart, reaches_other_hosts: !is_apart, ..wishes });
    port.map(|port| port.facts().clone()).map_err(|error| error.to_string())
}

/// For a process that has peers beyond its shared memory. With `None`, TCP serves them.
pub(crate) fn open(job: &Job, settings: &Settings) -> Result<Option<Port>> {
    let (choice, wishes) = choice(settings);
    let (rank, neighbors) = (job.process().rank, job.local_ranks());
    let wishes = Wishes {
        reaches_own_host: settings.keeps_ranks_apart() && neighbors.len() > 1,
        reaches_other_hosts: neighbors.len() < job.size() as usize,
        ranks: job.size() as usize,
        local_rank: neighbors.iter().position(|&neighbor| neighbor == rank).unwrap_or(0),
        ..wishes
    };
    let mut failures = Vec::new();
    for library in candidates(&choice) {
        match open_library(library, &wishes) {
            Ok(port) => return Ok(Some(port)),
            Err(error) => failures.push((library, error)),
        }
    }
    // A library that is there says more about what is wrong than one that is not.
    let Some((_, telling)) = failures.iter().min_by_key(|(_, error)| error.kind() == ErrorKind::NotFound) else {
        return Ok(None);
    };
    let describe = |(library, error): &(Library, _)| format!("cannot use {}: {error}", library.name());
    let cause = failures.iter().map(describe).collect::<Vec<_>>().join("; ");
    if choice.is_required {
        return Err(Error::new(ErrorClass::Other, cause).with_cure(cure(telling)));
    }
    if rank == 0 {
        let (host, cure) = (rustix::system::uname().nodename().to_string_lossy().into_owned(), cure(telling));
        eprintln!("volley: warning: {host} uses TCP, not a fast network\n  cause: {cause}.\n  cure:  {cure}.");
    }
    Ok(None)
}

unsafe extern "C" {
    fn __cxa_atexit(action: extern "C" fn(*mut c_void), argument: *mut c_void, library: *mut c_void) -> c_int;
}

/// The engine, and the process that may close its fabric: a forked child must not.
type Bequest = (Weak<Engine>, u32);

extern "C" fn close_fabric(bequest: *mut c_void) {
    // SAFETY: `close_fabric_at_exit` boxed it for this one call.
    let (engine, owner) = *unsafe { Box::from_raw(bequest.cast::<Bequest>()) };
    if let Some(engine) = engine.upgrade().filter(|engine| owner == std::process::id() && engine.clients().are_gone()) {
        engine.state.lock().messaging.close_far_transport();
    }
}

impl Engine {
    pub(crate) fn membership(&self) -> Membership {
        let job = self.directory.job();
        let password = handshake::derive(job.secret(), b"fabric");
        Membership {
            rank: self.process().rank,
            size: self.job_size(),
            password: u64::from_le_bytes(*password.first_chunk().expect("a secret is longer")),
            record_of: Box::new(move |Peer(rank)| {
                let record = job.address_of(rank).map_err(io::Error::other)?;
                Ok(record.get(size_of::<Card>()..).unwrap_or_default().into())
            }),
        }
    }

    /// Some providers leave files behind unless they are closed, but until the process exits a session may start.
    pub(crate) fn close_fabric_at_exit(self: &Arc<Self>) {
        if self.state.lock().messaging.far().is_some_and(|far| far.carrier().is_some()) {
            let bequest: Box<Bequest> = Box::new((Arc::downgrade(self), std::process::id()));
            // SAFETY: the handler takes this box. It runs before the library's own, which were registered earlier.
            unsafe { __cxa_atexit(close_fabric, Box::into_raw(bequest).cast(), std::ptr::null_mut()) };
        }
    }
}
