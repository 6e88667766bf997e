//! The functions of the CUDA driver that Volley calls, as `cuda.h` declares them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A context, stream, event, module or function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// `CUresult`.
pub type Code = c_int;
pub const SUCCESS: Code = 0;
pub const NOT_READY: Code = 600;

pub const LEGACY_STREAM: Handle = Handle(1);
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const HOST_ALLOC_DEVICE_MAP: c_uint = 2;
pub const IPC_LAZY_ENABLE_PEER_ACCESS: c_uint = 1;
pub const CAPTURE_MODE_RELAXED: c_uint = 2;
pub const MEMORY_TYPE_DEVICE: u64 = 2;

/// `CUpointer_attribute`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Attribute {
    Context = 1,
    MemoryType = 2,
    SyncMemops = 6,
    BufferId = 7,
    IsManaged = 8,
    DeviceOrdinal = 9,
    IsIpcCapable = 10,
    RangeStart = 11,
    RangeSize = 12,
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct IpcHandle(pub [u8; 64]);

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Rows {
    corner: [usize; 2],
    memory_type: c_uint,
    host: usize,
    address: usize,
    array: usize,
    pitch: usize,
}

impl Rows {
    pub fn at(address: usize, pitch: usize) -> Self {
        const MEMORY_TYPE_UNIFIED: c_uint = 4;
        Rows { corner: [0; 2], memory_type: MEMORY_TYPE_UNIFIED, host: 0, address, array: 0, pitch }
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Rectangle {
    pub from: Rows,
    pub to: Rows,
    pub width: usize,
    pub height: usize,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, reason = "these are the driver's names")]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Code,)*
            /// Drivers before CUDA 12 lack it.
            pub cuCtxGetId: Option<unsafe extern "C" fn(Handle, *mut u64) -> Code>,
        }

        impl Driver {
            #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
            pub fn bind(library: *mut c_void) -> Self {
                // SAFETY: the library is the driver, whose functions have these types.
                unsafe {
                    let find = |name: &str| libc::dlsym(library, format!("{name}\0").as_ptr().cast());
                    let require = |name| match find(name) {
                        function if function.is_null() => fail(&format!("the CUDA driver has no {name}"), TOO_OLD),
                        function => function,
                    };
                    Driver {
                        $($name: std::mem::transmute(require(stringify!($name))),)*
                        cuCtxGetId: std::mem::transmute(find("cuCtxGetId")),
                    }
                }
            }
        }
    };
}

functions! {
    cuGetErrorString(Code, *mut *const c_char);
    cuPointerGetAttributes(c_uint, *const Attribute, *const *mut u64, usize);
    cuPointerSetAttribute(*const c_uint, Attribute, usize);
    cuDeviceGet(*mut c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuThreadExchangeStreamCaptureMode(*mut c_uint);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventDestroy_v2(Handle);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut usize, usize);
    cuMemFree_v2(usize);
    cuMemHostAlloc(*mut usize, usize, c_uint);
    cuMemFreeHost(usize);
    cuMemcpyAsync(usize, usize, usize, Handle);
    cuMemcpy2DAsync_v2(*const Rectangle, Handle);
    cuIpcGetMemHandle(*mut IpcHandle, usize);
    cuIpcOpenMemHandle_v2(*mut usize, IpcHandle, c_uint);
    cuIpcCloseMemHandle(usize);
    cuModuleLoadData(*mut Handle, *const c_char);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u64, usize);
}

const TOO_OLD: &str = "install a driver for CUDA 11.1 or later, or set VOLLEY_CUDA=false if no buffer is on a GPU";

/// Calls a function that has no reason to fail unless the program or the device has.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(stringify!($name), ($driver.$name)($($argument),*))
    };
}
pub(crate) use call;

impl Driver {
    pub fn check(&self, function: &str, code: Code) {
        if code != SUCCESS {
            self.explain(function.trim_end_matches("_v2"), code);
        }
    }

    #[cold]
    fn explain(&self, function: &str, code: Code) -> ! {
        let mut text = std::ptr::null();
        // SAFETY: the driver points `text` at a static string, or says that it has none.
        let text = unsafe {
            if (self.cuGetErrorString)(code, &raw mut text) == SUCCESS { CStr::from_ptr(text) } else { c"unknown" }
        };
        fail(
            &format!("{function} gave CUDA error {code}: {}", text.to_string_lossy()),
            "check that each device buffer is allocated and holds its count of items, and that no earlier kernel has \
             failed; compute-sanitizer finds both",
        )
    }
}

type Handler = Box<dyn Fn(&str) + Send + Sync>;
static HANDLER: OnceLock<Handler> = OnceLock::new();

/// Sets what ends the job when the driver fails. A copy may be under way for any call, on any thread, and most such
/// failures leave the context unusable, so there is no call to return an error from.
pub fn on_failure(end_job: impl Fn(&str) + Send + Sync + 'static) {
    HANDLER.get_or_init(|| Box::new(end_job));
}

pub fn fail(cause: &str, cure: &str) -> ! {
    let message = format!("work on the GPU failed\n  cause: {cause}.\n  cure:  {cure}.");
    HANDLER.get().inspect(|end_job| end_job(&message));
    panic!("{message}")
}
