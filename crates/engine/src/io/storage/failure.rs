//! The system's errors, as the standard's classes and in the user's terms.

use std::io;
use std::path::Path;

use crate::{Error, ErrorClass};

/// `action` completes "could not ... PATH".
#[cold]
pub fn failure(action: &str, path: &Path, error: impl Into<io::Error>) -> Error {
    let error = error.into();
    let (class, cure) = match error.raw_os_error().unwrap_or(0) {
        libc::ENOENT => (
            ErrorClass::NoSuchFile,
            "check that every host sees this path; a new file needs MPI_MODE_CREATE and an existing folder",
        ),
        libc::EEXIST => (ErrorClass::FileExists, "delete the file first, or leave out MPI_MODE_EXCL"),
        libc::EACCES | libc::EPERM => (ErrorClass::Access, "check the permissions of the file and of its folders"),
        libc::EROFS => (ErrorClass::ReadOnly, "use a file system that is mounted for writing"),
        libc::ENOSPC => (ErrorClass::NoSpace, "free some space, or use another file system"),
        libc::EDQUOT => (ErrorClass::Quota, "delete some files, or have the quota raised"),
        libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP => {
            (ErrorClass::BadFile, "pass the path of a regular file")
        }
        libc::ETXTBSY | libc::EBUSY => (ErrorClass::FileInUse, "wait until the other program has finished with it"),
        libc::ENOMEM => (ErrorClass::NoMem, volley_bootstrap::limits::MORE_MEMORY),
        libc::EFAULT => (ErrorClass::Buffer, "check the buffer's address, the count and the datatype"),
        libc::EMFILE => (ErrorClass::Io, "close some files, or raise the limit (ulimit -n)"),
        libc::EFBIG => (ErrorClass::Io, "check the offset, and the limit on the size of files (ulimit -f)"),
        libc::ENOLCK | libc::ENOSYS => (ErrorClass::Io, "mount the file system with support for locks"),
        _ => return Error::new(ErrorClass::Io, describe(action, path, &error)),
    };
    Error::new(class, describe(action, path, &error)).with_cure(cure)
}

fn describe(action: &str, path: &Path, error: &io::Error) -> String {
    format!("could not {action} \"{}\": {error}", path.display())
}
