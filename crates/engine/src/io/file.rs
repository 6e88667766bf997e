//! A file that a group of ranks has open, and the calls that change it as a whole.
//!
//! The futures here take their place among the file's collectives when they are first polled, so they must be awaited
//! at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::View;
use super::agreement::{agree, require_same};
use super::counter::Counter;
use super::hints::{Hints, choose_aggregators, permissions};
use super::storage::{FileSystem, Storage, failure};
use crate::coll::Collective;
use crate::{BiasedLock, Comm, Error, ErrorClass, Result};

/// What a file is opened for.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenMode {
    pub reads: bool,
    pub writes: bool,
    pub creates: bool,
    /// The file must be new.
    pub exclusive: bool,
    pub deletes_on_close: bool,
    /// The pointers start at the end.
    pub appends: bool,
    /// Only the shared pointer may be used.
    pub sequential: bool,
}

impl OpenMode {
    fn bits(self) -> i64 {
        let OpenMode { reads, writes, creates, exclusive, deletes_on_close, appends, sequential } = self;
        let flags = [reads, writes, creates, exclusive, deletes_on_close, appends, sequential];
        flags.into_iter().fold(0, |bits, flag| bits << 1 | i64::from(flag))
    }
}

/// How collective accesses are buffered, which is the same on all ranks.
#[derive(Debug)]
pub(super) struct Tuning {
    pub hints: Hints,
    pub aggregators: Vec<u32>,
    /// `Local` only if all ranks share one page cache.
    pub file_system: FileSystem,
}

pub(super) struct State {
    pub view: View,
    /// The individual pointer, in etypes.
    pub position: u64,
    pub atomic: bool,
    pub tuning: Arc<Tuning>,
}

pub struct File {
    pub(super) comm: Arc<Comm>,
    pub(super) mode: OpenMode,
    pub(super) storage: Storage,
    pub(super) state: BiasedLock<State>,
    /// In etypes.
    pub(super) shared_pointer: Counter,
    pub(super) collective_accesses: AtomicU32,
    /// The path as it was when the file was opened, whatever the working directory has become.
    absolute_path: PathBuf,
}

pub fn delete(path: &Path) -> Result<()> {
    std::fs::remove_file(path).map_err(|error| failure("delete", path, error))
}

impl File {
    /// Opens a file on all ranks of an intracommunicator, unless one rank has an error instead of a mode.
    pub async fn open(comm: &Comm, path: &Path, mode: Result<OpenMode>, info: &[(String, String)]) -> Result<File> {
        let comm = comm.private_dup();
        comm.role.get_or_init(|| crate::hangs::Role::File(path.into()));
        let (collective, rank) = (comm.collective(), comm.rank());
        let mode = agree(collective, mode).await?;
        require_same(collective, "amode", mode.bits()).await.map_err(|error| match error.class() {
            ErrorClass::NotSame => Error::new(ErrorClass::NotSame, "the ranks have passed different access modes")
                .with_cure("pass the same amode on all ranks"),
            _ => error,
        })?;
        let created = (rank == 0 && mode.creates).then(|| Storage::open(path, mode, Some(permissions(info))));
        let created = agree(collective, created.transpose()).await?;
        let opened = created.map_or_else(|| Storage::open(path, mode, None), Ok).and_then(|storage| {
            let absolute_path = std::path::absolute(path).map_err(|error| failure("open", path, error))?;
            Ok((if mode.appends { storage.size()? } else { 0 }, storage, absolute_path))
        });
        let (position, mut storage, absolute_path) = agree(collective, opened).await?;

        let node_of = |process| comm.engine().node_of(process);
        let on_one_node = comm.group().processes().all(|process| node_of(process) == node_of(comm.engine().process()));
        let kinds = [FileSystem::Local, FileSystem::Other, FileSystem::LooselyShared];
        let own_kind = kinds.iter().position(|&kind| kind == storage.file_system).expect("all kinds are listed");
        let worst_kind = collective.allreduce_value(own_kind.max(usize::from(!on_one_node)), usize::max).await?;
        let file_system = kinds[worst_kind];
        storage.always_locks = !on_one_node && storage.file_system == FileSystem::LooselyShared;

        let hints = Hints::defaults(&comm, file_system == FileSystem::Local, storage.block_size);
        let tuning = Self::tune(&comm, collective, hints, file_system, info).await?;
        Ok(File {
            shared_pointer: Counter::new(&comm, position).await?,
            state: BiasedLock::new(State { view: View::default(), position, atomic: false, tuning }),
            collective_accesses: AtomicU32::new(0),
            comm,
            mode,
            storage,
            absolute_path,
        })
    }

    async fn tune(
        comm: &Comm,
        collective: Collective<'_>,
        mut hints: Hints,
        file_system: FileSystem,
        info: &[(String, String)],
    ) -> Result<Arc<Tuning>> {
        hints.update(info, comm.size());
        let hints = collective.bcast_value(hints, 0).await?;
        Ok(Arc::new(Tuning { hints, aggregators: choose_aggregators(comm, hints.aggregators), file_system }))
    }

    /// Ends all ranks' use. The descriptor is closed when the file is dropped.
    pub async fn close(&self) -> Result<()> {
        // A server may report a full disk only when the data reaches it. A local file system has reserved the space.
        let is_flushed = !self.mode.writes || self.storage.file_system == FileSystem::Local;
        let flushed = self.agree(if is_flushed { Ok(()) } else { self.storage.sync() }).await;
        self.shared_pointer.free().await?;
        if self.mode.deletes_on_close {
            // Another group that has the file open in this mode may have been quicker.
            let is_gone = |error: Error| if error.class() == ErrorClass::NoSuchFile { Ok(()) } else { Err(error) };
            self.on_first_rank(|| delete(&self.absolute_path).or_else(is_gone)).await?;
        }
        flushed
    }

    /// Fails on every rank if it has failed on one.
    pub async fn agree<T>(&self, own: Result<T>) -> Result<T> {
        agree(self.comm.collective(), own).await
    }

    async fn on_first_rank(&self, action: impl FnOnce() -> Result<()>) -> Result<()> {
        self.agree(if self.comm.rank() == 0 { action() } else { Ok(()) }).await
    }

    /// The ranks that have the file open.
    pub fn comm(&self) -> &Arc<Comm> {
        &self.comm
    }

    pub fn path(&self) -> &Path {
        &self.storage.path
    }

    pub fn size(&self) -> Result<u64> {
        self.storage.size()
    }

    pub async fn set_size(&self, size: i64) -> Result<()> {
        self.resize(size, Storage::set_size).await
    }

    pub async fn preallocate(&self, size: i64) -> Result<()> {
        self.resize(size, Storage::preallocate).await
    }

    async fn resize(&self, size: i64, resize: fn(&Storage, u64) -> Result<()>) -> Result<()> {
        require_same(self.comm.collective(), "size", size).await?;
        self.require_writable().and(self.require_random_access())?;
        let size = u64::try_from(size).map_err(|_| Error::new(ErrorClass::Arg, format!("size is negative: {size}")))?;
        self.on_first_rank(|| resize(&self.storage, size)).await
    }

    /// Moves all ranks' writes to the storage device. All fail if one is not `ready`.
    pub async fn sync(&self, ready: Result<()>) -> Result<()> {
        self.agree(ready.and_then(|()| if self.mode.writes { self.storage.sync() } else { Ok(()) })).await
    }

    pub fn is_atomic(&self) -> bool {
        self.state.lock().atomic
    }

    pub async fn set_atomic(&self, atomic: bool) -> Result<()> {
        require_same(self.comm.collective(), "flag", atomic.into()).await?;
        self.state.lock().atomic = atomic;
        Ok(())
    }

    /// The hints in effect.
    pub fn hints(&self) -> Vec<(&'static str, String)> {
        self.state.lock().tuning.hints.entries()
    }

    pub async fn set_hints(&self, info: &[(String, String)]) -> Result<()> {
        let old = self.state.lock().tuning.clone();
        let tuning = Self::tune(&self.comm, self.comm.collective(), old.hints, old.file_system, info).await?;
        self.state.lock().tuning = tuning;
        Ok(())
    }

    /// Sets each rank's view and puts the pointers at 0, unless one rank has an error instead of a view.
    pub async fn set_view(&self, view: Result<View>) -> Result<()> {
        let view = view.and_then(|view| match view.displacement {
            None if !self.mode.sequential => Err(Error::new(
                ErrorClass::Arg,
                "MPI_DISPLACEMENT_CURRENT needs a file opened with MPI_MODE_SEQUENTIAL",
            )
            .with_cure("pass a displacement in bytes")),
            _ => Ok(view),
        });
        let mut view = self.agree(view).await?;
        let old_position = self.update_shared(async |pointer| pointer.swap(0).await).await?;
        let state = &mut *self.state.lock();
        view.displacement = Some(view.displacement.map_or_else(|| state.view.byte_offset(old_position), Ok)?);
        (state.view, state.position) = (view, 0);
        Ok(())
    }

    /// The displacement of the view, in bytes.
    pub fn displacement(&self) -> u64 {
        self.state.lock().view.origin()
    }

    #[inline(always)]
    pub(super) fn require_readable(&self) -> Result<()> {
        self.require(self.mode.reads, ErrorClass::Access, "only for writing", "open it with MPI_MODE_RDWR")
    }

    #[inline(always)]
    pub(super) fn require_writable(&self) -> Result<()> {
        self.require(self.mode.writes, ErrorClass::ReadOnly, "only for reading", "open it with MPI_MODE_RDWR")
    }

    #[inline(always)]
    pub(super) fn require_random_access(&self) -> Result<()> {
        let cure = "use only the _shared and _ordered reads and writes, or leave out MPI_MODE_SEQUENTIAL";
        self.require(!self.mode.sequential, ErrorClass::UnsupportedOperation, "only for sequential access", cure)
    }

    #[inline(always)]
    fn require(&self, allowed: bool, class: ErrorClass, purpose: &str, cure: &str) -> Result<()> {
        if allowed { Ok(()) } else { Err(self.wrong_mode(class, purpose, cure)) }
    }

    #[cold]
    fn wrong_mode(&self, class: ErrorClass, purpose: &str, cure: &str) -> Error {
        Error::new(class, format!("\"{}\" is open {purpose}", self.path().display())).with_cure(cure)
    }
}
