//! Opening, closing and deleting.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use volley_engine::io::{self, OpenMode};

use super::{finish, for_engine, hints};
use crate::consts::{
    MODE_APPEND, MODE_CREATE, MODE_DELETE_ON_CLOSE, MODE_EXCL, MODE_RDONLY, MODE_RDWR, MODE_SEQUENTIAL,
    MODE_UNIQUE_OPEN, MODE_WRONLY,
};
use crate::prelude::*;

/// Other MPIs let a name start with the kind of its file system. Volley asks the kernel instead.
const PREFIXES: [&str; 8] = ["ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "beegfs:", "panfs:", "pvfs2:"];

fn path(filename: &[u8]) -> &Path {
    let stripped = PREFIXES.iter().find_map(|prefix| {
        let (start, rest) = filename.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
    });
    OsStr::from_bytes(stripped.unwrap_or(filename)).as_ref()
}

fn open_mode(amode: i32, path: &Path) -> Result<OpenMode> {
    const ACCESS: i32 = MODE_RDONLY | MODE_WRONLY | MODE_RDWR;
    const OPTIONS: i32 =
        MODE_CREATE | MODE_EXCL | MODE_DELETE_ON_CLOSE | MODE_UNIQUE_OPEN | MODE_SEQUENTIAL | MODE_APPEND;
    let has = |flags| amode & flags != 0;
    let faults = [
        (
            has(!(ACCESS | OPTIONS)),
            "has bits that mean nothing for a file",
            "combine only the MPI_MODE_ constants of files",
        ),
        (
            (amode & ACCESS).count_ones() != 1,
            "does not say how the file is accessed",
            "pass exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR",
        ),
        (
            has(MODE_RDONLY) && has(MODE_CREATE | MODE_EXCL),
            "has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL",
            "create a file with MPI_MODE_WRONLY or MPI_MODE_RDWR",
        ),
        (
            has(MODE_RDWR) && has(MODE_SEQUENTIAL),
            "has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL",
            "open a sequential file with MPI_MODE_RDONLY or MPI_MODE_WRONLY",
        ),
    ];
    for (is_faulty, fault, cure) in faults {
        ensure!(!is_faulty, ERR_AMODE, "the amode for \"{}\" {fault}", path.display(); "{cure}");
    }
    Ok(OpenMode {
        reads: !has(MODE_WRONLY),
        writes: !has(MODE_RDONLY),
        creates: has(MODE_CREATE),
        exclusive: has(MODE_EXCL),
        deletes_on_close: has(MODE_DELETE_ON_CLOSE),
        appends: has(MODE_APPEND),
        sequential: has(MODE_SEQUENTIAL),
    })
}

pub fn file_open(comm: &Comm, filename: &[u8], amode: i32, info: Option<&Info>, fh: Out<Handle>) -> Result {
    fh.set(File::NULL)?;
    ensure!(!comm.is_inter(), ERR_COMM, "comm is an intercommunicator"; "open files on an intracommunicator");
    let path = path(filename);
    let inner = finish(io::File::open(&comm.inner, path, open_mode(amode, path).map_err(for_engine), &hints(info)))?;
    fh.set(Handle::insert_with(|handle| Arc::new(File::new(handle, inner, amode, comm.session.clone())))?)
}

pub fn file_close(fh: InOut<Handle>) -> Result {
    let file: Arc<File> = fh.read()?;
    finish(file.inner.agree(file.require_no_split().map_err(for_engine)))?;
    // The file is closed even if its last data could not be stored.
    let closed = finish(file.inner.close());
    fh.free::<File>()?;
    closed
}

pub fn file_delete(filename: &[u8], _info: Option<&Info>) -> Result {
    Ok(io::delete(path(filename))?)
}
