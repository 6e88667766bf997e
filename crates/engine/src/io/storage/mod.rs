//! One rank's open file, and the system calls on it.

mod failure;
mod lock;
mod mapped;
mod transfer;

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

pub(super) use failure::failure;
use rustix::fs::{FileType, Mode, OFlags, fstat, fstatfs, open};
use rustix::io::{Errno, retry_on_intr};
pub(super) use transfer::BATCH;

use super::OpenMode;
use crate::{Error, Result};

/// What may be assumed of a file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileSystem {
    /// System calls and mappings all go through this kernel's page cache.
    Local,
    /// Each host caches pages and may write them back whole, unless the bytes are locked.
    LooselyShared,
    Other,
}

impl FileSystem {
    fn of(magic: u32) -> Self {
        const EXT4: u32 = 0xef53;
        const XFS: u32 = 0x5846_5342;
        const BTRFS: u32 = 0x9123_683e;
        const F2FS: u32 = 0xf2f5_2010;
        const TMPFS: u32 = 0x0102_1994;
        const OVERLAY: u32 = 0x794c_7630;
        const NFS: u32 = 0x6969;
        const CIFS: u32 = 0xff53_4d42;
        const SMB2: u32 = 0xfe53_4d42;
        match magic {
            EXT4 | XFS | BTRFS | F2FS | TMPFS | OVERLAY => Self::Local,
            NFS | CIFS | SMB2 => Self::LooselyShared,
            _ => Self::Other,
        }
    }
}

pub(super) struct Storage {
    file: fs::File,
    is_readable: bool,
    pub path: PathBuf,
    pub file_system: FileSystem,
    /// The size in which the file system likes to be written.
    pub block_size: usize,
    /// Whether every access takes a lock, to keep the caches of several hosts right.
    pub always_locks: bool,
    /// The threads of a process share its locks on the file, so they take turns.
    lock_holder: Mutex<()>,
    /// `None` where writing through a mapping is not safe or not possible.
    mapped: Option<Mutex<mapped::Writer>>,
}

impl Storage {
    /// Creates the file only if it is given `permissions`.
    pub fn open(path: &Path, mode: OpenMode, permissions: Option<u32>) -> Result<Storage> {
        Self::try_open(path, mode, permissions).map_err(|error| failure("open", path, error))
    }

    fn try_open(path: &Path, mode: OpenMode, permissions: Option<u32>) -> io::Result<Storage> {
        let mut flags = OFlags::CLOEXEC | OFlags::NOCTTY;
        flags.set(OFlags::CREATE, permissions.is_some());
        flags.set(OFlags::EXCL, permissions.is_some() && mode.exclusive);
        let permissions = Mode::from_raw_mode(permissions.unwrap_or(0));
        let open_for = |access| retry_on_intr(|| open(path, flags | access, permissions));
        // A mapping needs the right to read, even if it is only written.
        let (file, is_readable) = match open_for(if mode.writes { OFlags::RDWR } else { OFlags::RDONLY }) {
            Err(Errno::ACCESS) if !mode.reads => (open_for(OFlags::WRONLY)?, false),
            opened => (opened?, true),
        };
        let status = fstat(&file)?;
        let file_system = match FileType::from_raw_mode(status.st_mode) {
            FileType::Directory => return Err(Errno::ISDIR.into()),
            FileType::RegularFile => FileSystem::of(fstatfs(&file)?.f_type as u32),
            _ => FileSystem::Other,
        };
        Ok(Storage {
            file: file.into(),
            is_readable,
            path: path.into(),
            file_system,
            block_size: (status.st_blksize as usize).max(1),
            always_locks: false,
            lock_holder: Mutex::default(),
            mapped: (mode.writes && is_readable && file_system == FileSystem::Local).then(Mutex::default),
        })
    }

    fn failed<E: Into<io::Error>>(&self, action: &'static str) -> impl FnOnce(E) -> Error {
        move |error| failure(action, &self.path, error)
    }

    pub fn size(&self) -> Result<u64> {
        // Taking a lock makes this host ask the server again.
        let _lock = self.lock(&(0..1), !self.is_readable, false)?;
        Ok(self.file.metadata().map_err(self.failed("find the size of"))?.len())
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.file.set_len(size).map_err(self.failed("resize"))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        loop {
            // SAFETY: the call takes no pointer. Unlike the system call, it works on every file system.
            match unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as libc::off_t) } {
                libc::EINTR => {}
                code if code == 0 || size == 0 => return Ok(()),
                code => return Err(self.failed("allocate space for")(io::Error::from_raw_os_error(code))),
            }
        }
    }

    /// Waits until the device has the data, which reveals any write that has failed late.
    pub fn sync(&self) -> Result<()> {
        self.forget_writes();
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to flush.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            result => result.map_err(self.failed("flush")),
        }
    }
}
