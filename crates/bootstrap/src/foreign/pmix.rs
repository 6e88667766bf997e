//! PMIx, which Open MPI's `mpirun` and `srun --mpi=pmix` offer through a library that is loaded only then.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::{Facts, Service};
use crate::{Error, Result};

const LIBRARY: &str = "libpmix.so.2";
/// Stands for the whole job.
const WILDCARD: u32 = u32::MAX - 1;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
const BYTES: u16 = 27;

/// `pmix_proc_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

/// `pmix_value_t`. Its union is seen as the members that are used here, all of which start at its start.
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    string: *const c_char,
    bytes: Bytes,
    whole: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes(*const u8, usize);

/// `pmix_info_t`.
#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

/// `pmix_pdata_t`.
#[repr(C)]
struct Published {
    publisher: Proc,
    key: [u8; 512],
    value: Value,
}

const _: () = assert!(size_of::<Value>() == 32 && size_of::<Info>() == 552 && size_of::<Published>() == 808);

struct Pmix {
    own: Proc,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    publish: unsafe extern "C" fn(*const Info, usize) -> c_int,
    unpublish: unsafe extern "C" fn(*const *const c_char, *const Info, usize) -> c_int,
    lookup: unsafe extern "C" fn(*mut Published, usize, *const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
}

pub(super) fn connect() -> Result<(Box<dyn Service>, Facts)> {
    let (mut pmix, init) = load().map_err(|error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        Error::Foreign(format!(
            "it speaks PMIx (PMIX_NAMESPACE is set), and {cause}; add the folder of {LIBRARY} to LD_LIBRARY_PATH, or use \
             srun --mpi=pmi2 or Volley's mpirun"
        ))
    })?;
    // SAFETY: it fills in `own`, and takes no directives. Its thread must not get the program's signals.
    check("Init", crate::stdio::without_signals(|| unsafe { init(&mut pmix.own, null(), 0) }))?;
    let number = |rank, key| Some(u32::from_ne_bytes(pmix.fetch(rank, key).ok()?.try_into().ok()?));
    let (rank, size) = (pmix.own.rank, number(WILDCARD, "pmix.job.size"));
    let size = size.ok_or_else(|| Error::Foreign("PMIx does not know the job's size".into()))?;
    let facts = Facts {
        rank,
        size,
        appnum: number(rank, "pmix.appnum"),
        universe_size: number(WILDCARD, "pmix.univ.size"),
        hosts: (0..size).map(|rank| number(rank, "pmix.nodeid")).collect(),
    };
    Ok((Box::new(pmix), facts))
}

type Init = unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int;

fn load() -> Result<(Pmix, Init), libloading::Error> {
    // SAFETY: the types are those of pmix.h for this version of the library, which is never unloaded. Its plug-ins
    // need its symbols to be global.
    unsafe {
        let library = libloading::os::unix::Library::open(Some(LIBRARY), libc::RTLD_LAZY | libc::RTLD_GLOBAL)?;
        let library = std::mem::ManuallyDrop::new(Library::from(library));
        let pmix = Pmix {
            own: Proc { namespace: [0; 256], rank: 0 },
            put: *library.get("PMIx_Put")?,
            commit: *library.get("PMIx_Commit")?,
            fence: *library.get("PMIx_Fence")?,
            get: *library.get("PMIx_Get")?,
            publish: *library.get("PMIx_Publish")?,
            unpublish: *library.get("PMIx_Unpublish")?,
            lookup: *library.get("PMIx_Lookup")?,
            abort: *library.get("PMIx_Abort")?,
            finalize: *library.get("PMIx_Finalize")?,
        };
        Ok((pmix, *library.get("PMIx_Init")?))
    }
}

fn check(call: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::Foreign(format!("PMIx_{call} failed with status {status}"))) }
}

fn check_name(call: &str, service: &str, status: c_int) -> Result<()> {
    check(call, status).map_err(|_| Error::Declined(format!("the launcher's PMIx_{call} of '{service}' gave {status}")))
}

/// `pmix_key_t`.
fn key(text: &str) -> Result<[u8; 512]> {
    let mut key = [0; 512];
    let room =
        key[..511].get_mut(..text.len()).ok_or_else(|| Error::Declined("the name is too long for PMIx".into()))?;
    room.copy_from_slice(text.as_bytes());
    Ok(key)
}

impl Value {
    /// Copies a value that the library made, and frees what it points to. Only some versions export a call for that.
    ///
    /// # Safety
    /// `kind` must tell the member that is set, and a pointer must be from `malloc`.
    unsafe fn into_bytes(self) -> Vec<u8> {
        // SAFETY: by this function's contract.
        unsafe {
            let (pointer, bytes) = match (self.kind, self.data) {
                (UINT32, Data { number }) => return number.to_ne_bytes().into(),
                (STRING, Data { string }) if !string.is_null() => (string.cast(), CStr::from_ptr(string).to_bytes()),
                (BYTES, Data { bytes: Bytes(start, len) }) if !start.is_null() => {
                    (start, std::slice::from_raw_parts(start, len))
                }
                _ => return Vec::new(),
            };
            let bytes = bytes.to_vec();
            libc::free(pointer as *mut c_void);
            bytes
        }
    }
}

impl Pmix {
    fn fetch(&self, rank: u32, name: &str) -> Result<Vec<u8>> {
        let mut value = null_mut();
        // SAFETY: the key ends in a zero. On success the value is from `malloc`, and is ours.
        unsafe {
            check("Get", (self.get)(&Proc { rank, ..self.own }, key(name)?.as_ptr().cast(), null(), 0, &mut value))?;
            let bytes = value.read().into_bytes();
            libc::free(value.cast());
            Ok(bytes)
        }
    }
}

impl Service for Pmix {
    fn put(&self, name: &str, value: &[u8]) -> Result<()> {
        let value = Value { kind: BYTES, data: Data { bytes: Bytes(value.as_ptr(), value.len()) } };
        // SAFETY: the library copies the key and the value.
        check("Put", unsafe { (self.put)(GLOBAL_SCOPE, key(name)?.as_ptr().cast(), &value) })
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        self.fetch(rank, key)
    }

    fn barrier(&self) -> Result<()> {
        let collect =
            Info { key: key("pmix.collect")?, flags: 0, value: Value { kind: BOOL, data: Data { flag: true } } };
        // SAFETY: no list of processes means the whole job, and there is one directive.
        unsafe { check("Commit", (self.commit)()).and_then(|()| check("Fence", (self.fence)(null(), 0, &collect, 1))) }
    }

    fn publish_name(&self, service: &str, port: &str) -> Result<()> {
        let port = CString::new(port).map_err(|_| Error::Declined("the port's name holds a zero byte".into()))?;
        let info =
            Info { key: key(service)?, flags: 0, value: Value { kind: STRING, data: Data { string: port.as_ptr() } } };
        // SAFETY: the library copies the one entry.
        check_name("Publish", service, unsafe { (self.publish)(&info, 1) })
    }

    fn unpublish_name(&self, service: &str) -> Result<()> {
        let key = key(service)?;
        // SAFETY: the list of keys ends in a null pointer.
        check_name("Unpublish", service, unsafe { (self.unpublish)([key.as_ptr().cast(), null()].as_ptr(), null(), 0) })
    }

    fn lookup_name(&self, service: &str) -> Result<String> {
        let mut found = Published {
            publisher: self.own,
            key: key(service)?,
            value: Value { kind: 0, data: Data { whole: [0; 3] } },
        };
        // SAFETY: the library fills in the one entry, whose value is then ours.
        unsafe {
            check_name("Lookup", service, (self.lookup)(&mut found, 1, null(), 0))?;
            Ok(String::from_utf8_lossy(&found.value.into_bytes()).into())
        }
    }

    fn abort(&self, status: u8) {
        // SAFETY: no list of processes means the whole job.
        unsafe { (self.abort)(status.into(), c"".as_ptr(), null(), 0) };
    }

    fn finalize(&self) {
        // SAFETY: it takes no directives.
        unsafe { (self.finalize)(null(), 0) };
    }
}
